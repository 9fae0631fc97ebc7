import select
import socket
import time
from contextlib import ExitStack, closing

import pytest

from a2hapd.errors import UserError
from a2hapd.protocol.limits import MAX_DATAGRAM_BYTES
from a2hapd.transport.address import is_loopback
from a2hapd.transport.opening import open_transport
from a2hapd.transport.stream import MAX_CONNECTIONS

every_scheme = pytest.mark.parametrize("scheme", ["udp", "rawudp", "tcp", "ipc"])


@pytest.fixture
def url(scheme, tmp_path):
    if scheme == "ipc":
        return f"ipc://{tmp_path}/s"
    with socket.socket(type=socket.SOCK_STREAM if scheme == "tcp" else socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return f"{scheme}://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda url, bind: stack.enter_context(closing(open_transport(url, bind)))


def take(transport, wait_s=5.0):
    """The next real datagram, waiting on the descriptor as a daemon does."""
    while not (data := transport.receive()):
        if data is None and not select.select([transport], [], [], wait_s)[0]:
            return None
    return data


def reach(sender, receiver, data=b"hello"):
    """Repeats a datagram until the connection is up and it arrives."""
    for _ in range(500):
        sender.receive()
        sender.dial(data)
        while got := take(receiver, 0.01):
            if got == data:
                return
    pytest.fail("no connection")


def take_after_hellos(transport):
    while (data := take(transport)) == b"hello":
        pass
    return data


def linked(opened, url):
    binder, connector = opened(url, True), opened(url, False)
    reach(connector, binder)
    binder.trust_sender()
    return binder, connector


def plain_connection(url):
    return socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=5)


@every_scheme
def test_datagrams_pass_whole_and_in_both_directions(opened, url):
    binder, connector = linked(opened, url)
    datagrams = [bytes([size % 251]) * size for size in (1, 2, 255, 256, *[MAX_DATAGRAM_BYTES] * 20)]
    for sender, receiver in (binder, connector), (connector, binder):
        for datagram in datagrams:
            sender.send(datagram)
        assert [take_after_hellos(receiver) for _ in datagrams] == datagrams


@every_scheme
def test_only_a_trusted_sender_becomes_the_peer(opened, url):
    binder, first = linked(opened, url)
    second = opened(url, False)
    reach(second, binder, b"second")
    binder.send(b"to the peer")
    binder.reply(b"to the sender")
    binder.trust_sender()
    binder.send(b"to the new peer")
    assert [take(first), take(first, 0.05)] == [b"to the peer", None]
    assert [take(second), take(second)] == [b"to the sender", b"to the new peer"]


@every_scheme
def test_nothing_is_kept_for_an_absent_peer(opened, url):
    connector = opened(url, False)
    for _ in range(100):
        connector.send(b"stale")
    time.sleep(0.2)
    binder = opened(url, True)
    binder.send(b"stale")
    seen = None
    while seen is None:
        assert not connector.receive()
        connector.send(b"fresh")
        seen = take(binder, 0.01)
    assert seen == b"fresh"


@every_scheme
def test_a_taken_address_is_refused_and_a_freed_one_rebinds(opened, url):
    binder, connector = linked(opened, url)
    with pytest.raises(UserError, match="already in use"):
        open_transport(url, True)
    binder.close()
    reach(connector, opened(url, True))


@every_scheme
def test_an_oversize_datagram_is_dropped(opened, url):
    binder, connector = linked(opened, url)
    connector.send(bytes(MAX_DATAGRAM_BYTES + 1))
    assert take(binder, 0.1) in (None, b"hello")
    reach(connector, binder, b"after")


@every_scheme
def test_sending_to_a_peer_that_never_reads_keeps_little(opened, url):
    binder, connector = linked(opened, url)
    for _ in range(20_000):
        connector.send(bytes(1000))
    assert 0 < sum(1 for _ in iter(lambda: take(binder, 0.1), None)) < 5000


@pytest.mark.parametrize("scheme", ["udp"])
@pytest.mark.parametrize("raw_binds", [True, False])
def test_udp_and_rawudp_interoperate(opened, url, raw_binds):
    binder = opened("raw" * raw_binds + url, True)
    connector = opened("raw" * (not raw_binds) + url, False)
    reach(connector, binder)
    binder.reply(b"answer")
    assert take(connector) == b"answer"


@pytest.mark.parametrize("scheme", ["tcp"])
def test_a_datagram_may_arrive_in_pieces(opened, url):
    binder = opened(url, True)
    with plain_connection(url) as plain:
        for piece in b"\0", b"\3a", b"b":
            plain.sendall(piece)
            assert take(binder, 0.02) is None
        plain.sendall(b"c\0\1d")
        assert [take(binder), take(binder)] == [b"abc", b"d"]


@pytest.mark.parametrize("scheme", ["tcp"])
@pytest.mark.parametrize("junk", [b"GET / HTTP/1.1\r\n\r\n", b"\0\1x" * 1000])
def test_a_stranger_who_sends_junk_is_hung_up_on_in_silence(opened, url, junk):
    binder, connector = linked(opened, url)
    with plain_connection(url) as stranger:
        stranger.sendall(junk)
        while not select.select([stranger], [], [], 0)[0]:
            take(binder, 0.01)
        assert stranger.recv(1) == b""
    binder.send(b"still linked")
    assert take(connector) == b"still linked"


@pytest.mark.parametrize("scheme", ["tcp"])
def test_idle_strangers_displace_each_other_and_not_the_peer(opened, url):
    binder, connector = linked(opened, url)
    with ExitStack() as stack:
        strangers = [stack.enter_context(plain_connection(url)) for _ in range(3 * MAX_CONNECTIONS)]
        while len(select.select(strangers, [], [], 0)[0]) <= 2 * MAX_CONNECTIONS:
            take(binder, 0.01)
        binder.send(b"still linked")
        assert take(connector) == b"still linked"
        reach(opened(url, False), binder, b"newcomer")


def test_ipc_replaces_a_dead_socket_removes_its_own_and_spares_other_files(tmp_path):
    path = tmp_path / "s"
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    open_transport(f"ipc://{path}", True).close()
    assert not path.exists()
    path.write_text("notes")
    with pytest.raises(UserError, match="not a socket"):
        open_transport(f"ipc://{path}", True)
    assert path.read_text() == "notes"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("127.0.0.1:5555", "write udp://HOST:PORT"),
        ("http://127.0.0.1:5555", "write udp://HOST:PORT"),
        ("udp://127.0.0.1", "write udp://HOST:PORT"),
        ("ipc://", "write udp://HOST:PORT"),
        ("udp://127.0.0.1:0", "port must be"),
        ("tcp://127.0.0.1:65536", "port must be"),
        ("udp://[::1]:5555", "no IPv6"),
        ("ipc://" + "x" * 200, "too long"),
    ],
)
@pytest.mark.parametrize("bind", [True, False])
def test_a_bad_url_is_named(bad, cause, bind):
    with pytest.raises(UserError, match=cause):
        open_transport(bad, bind)


def test_an_unknown_host_is_named(monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    with pytest.raises(UserError, match=r"cannot resolve .*robot"):
        open_transport("udp://robot:5555", False)


def test_loopback_is_told_from_the_rest():
    assert all(map(is_loopback, ["ipc://s", "udp://localhost:1", "tcp://127.0.0.2:1", "tcp://[::1]:1"]))
    assert not any(map(is_loopback, ["udp://*:1", "udp://0.0.0.0:1", "tcp://192.0.2.1:1", "tcp://[::]:1"]))
