"""An interface that goes down and comes back, in a network namespace of its own."""

import select
import subprocess
import sys
import time

import pytest

from a2hapd.transport.opening import open_transport


def answers(binder, connector, ticks):
    count = 0
    for _ in range(ticks):
        connector.send(b"command")
        binder.send(b"heartbeat")
        time.sleep(0.001)
        while (data := binder.receive()) is not None:
            if data:
                binder.trust_sender()
                binder.send(b"answer")
        count += list(iter(connector.receive, None)).count(b"answer")
    return count


def play_outage(scheme):
    def ip(words):
        subprocess.run(["ip", *words.split()], check=True)

    ip("link set lo up")
    ip("address add 10.0.0.1/32 dev lo")
    ends = [open_transport(f"{scheme}://10.0.0.1:7000", bind) for bind in (True, False)]
    descriptor = ends[0].fileno()
    assert any(answers(*ends, 20) for _ in range(200))
    ip("address del 10.0.0.1/32 dev lo")
    answers(*ends, 100)
    assert not answers(*ends, 20)
    ip("address add 10.0.0.1/32 dev lo")
    assert any(answers(*ends, 20) for _ in range(200))
    while ends[0].receive() is not None:
        pass
    ends[1].send(b"command")
    assert select.select([descriptor], [], [], 5)[0]  # the one that the caller was given at first
    for end in ends:
        end.close()


@pytest.mark.parametrize("scheme", ["udp", "rawudp", "tcp"])
def test_the_link_returns_with_the_bound_address(scheme, request):
    if subprocess.run("unshare -rn ip link", shell=True, capture_output=True).returncode:
        pytest.skip("cannot make a network namespace here")
    script = f"import runpy; runpy.run_path({__file__!r})['play_outage']({scheme!r})"
    subprocess.run(["unshare", "-rn", sys.executable, "-c", script], check=True, cwd=request.config.rootpath)
