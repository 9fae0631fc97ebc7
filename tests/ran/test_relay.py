import json
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

import pytest

from a2hapd.ran.profile import change_profile
from a2hapd.ran.radio import Radio
from a2hapd.ran.relay import Lane
from a2hapd.ran.settings import Profile


def lane(**uplink):
    return Lane(Radio(change_profile(Profile(), {"uplink": uplink}), "uplink", 0))


def test_a_lane_holds_each_datagram_for_its_delay_to_the_nanosecond():
    delayed = lane(delay_ms=0.25, duplicates=1)
    delayed.offer(b"a", 1_000_100)
    assert delayed.next_due_ns(10**9) == 1_250_100 and delayed.take_due(1_250_099) is None
    assert [delayed.take_due(1_250_100) for _ in range(3)] == [b"a", b"a", None]


def test_a_lane_shares_each_ticks_blocks_among_single_arrivals():
    full = lane(capacity_blocks=2)
    for now_ns in range(0, 200_000_000, 250_000):
        full.offer(b"force", now_ns)
    full.pass_time(999_000_000)
    totals = full.totals()
    assert (totals["packets"], totals["dropped_by_congestion"], totals["blocks_used"]) == (800, 400, 400)


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "a2hapd", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)


def peer(port=0):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", port))
    udp.settimeout(10)
    return udp


def test_the_relay_delays_each_direction_and_follows_a_restarted_peer(tmp_path):
    (tmp_path / "slow.toml").write_text("[uplink]\ndelay_ms = 30\ncapacity_blocks = 5")
    front, back, metrics = free_port(), free_port(), free_port(socket.SOCK_STREAM)
    sides = (
        "--bind-operator",
        f"udp://127.0.0.1:{front}",
        "--connect-teleoperator",
        f"udp://127.0.0.1:{back}",
    )
    options = ("--ran", tmp_path / "slow.toml", "--json", tmp_path / "relay.json", "--metrics", metrics)
    with started("ran", *sides, *options) as relay:
        assert relay.stderr.readline().startswith("ready")
        for _ in range(2):
            with peer() as operator, peer(back) as teleoperator:
                operator.sendto(b"command", ("127.0.0.1", front))
                command, relay_address = teleoperator.recvfrom(100)
                sent_s = time.monotonic()
                teleoperator.sendto(b"force", relay_address)
                assert (command, operator.recv(100)) == (b"command", b"force")
                assert time.monotonic() - sent_s >= 0.03
            time.sleep(0.25)
        with urllib.request.urlopen(f"http://127.0.0.1:{metrics}/metrics") as page:
            assert b"blocks_available" in page.read()
    totals = json.loads((tmp_path / "relay.json").read_text())
    assert relay.returncode == 0 and totals["uplink"]["blocks_used"] == 2
    assert totals["downlink"]["packets"] == 1  # the model starts once both sides have been heard
    assert totals["uplink"]["blocks_available"] >= 5 * 500


@pytest.mark.parametrize("binder", ["operator", "teleoperator"])
def test_two_daemons_keep_lock_step_through_the_relay(a2hapd, tmp_path, binder):
    caller = "teleoperator" if binder == "operator" else "operator"
    front, back = (f"udp://127.0.0.1:{free_port()}" for _ in range(2))
    summary = tmp_path / "operator.json"
    options = {"operator": ("--duration", 1, "--json", summary), "teleoperator": ("--duration", 1)}
    with (
        started("ran", f"--bind-{caller}", front, f"--connect-{binder}", back, "--ran", "midband"),
        started(binder, "--bind", back, *options[binder]) as bound,
    ):
        assert (
            a2hapd(caller, "--connect", front, "--connect-timeout-s", 200, *options[caller]).returncode == 0
        )
        assert bound.wait(30) == 0
    result = json.loads(summary.read_text())
    assert result["ticks"] == 1000 and result["force_packets"] > 10 and result["digest_mismatches"] == 0
