"""Two keyed daemons on loopback, under datagrams that a stranger with a wiretap could send.

    python benchmarks/flood.py [--datagrams 1000000] [--rate 5000]

First each side of a running link gets that many, at that rate. Then a restarted teleoperator gets them
with no operator there, so that any command it counted would be a forged one. Prints JSON.
"""

import argparse
import itertools
import json
import random
import select
import socket
import tempfile
import time
from collections import deque
from pathlib import Path

from processes import Process, free_address, run_ahead_of_other_programs

from a2hapd.protocol.channel import Channel
from a2hapd.protocol.handshake import HELLO_MARK
from a2hapd.protocol.keys import create_key_file
from a2hapd.protocol.limits import MAX_DATAGRAM_BYTES

ALONE_SPEED_UP = 4


def udp_socket():
    udp = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    udp.bind(("127.0.0.1", 0))
    return udp


def waiting(udp):
    while select.select([udp], [], [], 0)[0]:
        yield udp.recvfrom(2048)


def dropped_by_kernel(address):
    rows = [line.split() for line in Path("/proc/net/udp").read_text().splitlines()]
    return sum(int(row[-1]) for row in rows if row[1] == f"0100007F:{address[1]:04X}")


class Stranger:
    """Sends to one daemon, from a socket of its own, and has seen all that the daemon's peer sent."""

    def __init__(self, target, seed):
        self.target, self.socket, self.random = target, udp_socket(), random.Random(seed)
        self.hellos, self.packets = [], deque(maxlen=4096)
        self.sent = self.tapped_packets = 0
        self.clock_ns = itertools.count(10**9, 10**9)  # so that a hello is always due
        key = self.random.randbytes(32)
        self.caller, self.peer = Channel(key, "operator", True, {}, {}), Channel(key, "other", False, {}, {})
        self.peer.open(self.caller.poll(0), 0)
        self.caller.open(self.peer.reply, 0)

    def tap(self, datagram):
        (self.hellos if datagram[0] == HELLO_MARK else self.packets).append(datagram)
        self.tapped_packets += datagram[0] != HELLO_MARK

    def forge(self):
        pick = self.random
        real = pick.choice(self.hellos if pick.random() < 0.2 else self.packets)
        match self.sent % 8:
            case 0:
                return pick.randbytes(pick.randrange(MAX_DATAGRAM_BYTES + 1))
            case 1:  # a counter ahead of the peer's, which must not move the window
                ahead = int.from_bytes(self.packets[-1][:6]) + pick.choice([1, 100, 10**6])
                return ahead.to_bytes(6) + real[6:]
            case 2:
                return real[: pick.randrange(len(real))]
            case 3:
                return (int.from_bytes(real) ^ 1 << pick.randrange(8 * len(real))).to_bytes(len(real))
            case 4:
                return real + bytes(pick.randint(1, 2 * MAX_DATAGRAM_BYTES))
            case 5:  # under another key
                return (
                    self.caller.poll(next(self.clock_ns)) if pick.random() < 0.5 else self.caller.seal(real)
                )
        return real

    def send_until(self, count):
        for _ in range(min(int(count) - self.sent, 50)):
            self.socket.sendto(self.forge(), self.target)
            self.sent += 1

    def answers(self):
        return sum(1 for _ in waiting(self.socket))


def flood_a_link(folder, datagrams, rate):
    """The link runs through this process, which is the wiretap."""
    address, tap = free_address(), udp_socket()
    strangers = {"teleoperator": Stranger(address, 1), "operator": Stranger(None, 2)}
    at_robot, at_hand = strangers.values()

    def forward():
        select.select([tap], [], [], 0.001)
        for datagram, sender in waiting(tap):
            if sender != address:
                at_hand.target = sender
            receiver = at_hand if sender == address else at_robot
            tap.sendto(datagram, receiver.target)
            receiver.tap(datagram)

    with (
        start(folder, "teleoperator", "--bind", address).wait_ready() as teleoperator,
        start(folder, "operator", "--connect", tap.getsockname()) as operator,
    ):
        daemons = {"teleoperator": teleoperator, "operator": operator}
        while not (operator.count("link up") and at_hand.tapped_packets > 10):
            forward()
        results = {role: {"memory_before_mb": daemon.memory_mb()} for role, daemon in daemons.items()}
        started = time.monotonic()
        while at_hand.sent < datagrams:
            forward()
            due = min((time.monotonic() - started) * rate, datagrams)
            for stranger in strangers.values():
                stranger.send_until(due)
        seconds = time.monotonic() - started
        for role, daemon in daemons.items():
            results[role] |= {
                "memory_after_mb": daemon.memory_mb(),
                "forged_per_s": round(datagrams / seconds),
                "dropped_by_kernel": dropped_by_kernel(strangers[role].target),
                "answers_to_stranger": strangers[role].answers(),
                "link_losses": daemon.count("link down") + daemon.count("too poor"),
            }
        for daemon in operator, teleoperator:
            daemon.popen.terminate()
            while daemon.popen.poll() is None:
                forward()
        for role, accepted in ("teleoperator", "command_packets"), ("operator", "force_packets"):
            summary = daemons[role].summary()
            results[role] |= {"genuine": strangers[role].tapped_packets, "accepted": summary[accepted]}
            for name in "rejected_packets", "reliability", "resyncs", "digest_mismatches", "late_ticks":
                results[role][name] = summary.get(name)
    return results, at_robot


def flood_a_lone_teleoperator(folder, stranger, datagrams, rate):
    stranger.sent = 0
    with start(folder, "teleoperator", "--bind", stranger.target).wait_ready() as teleoperator:
        started = time.monotonic()
        while stranger.sent < datagrams:
            stranger.send_until(min((time.monotonic() - started) * rate, datagrams))
            time.sleep(0.001)
        time.sleep(0.5)
        dropped = dropped_by_kernel(stranger.target)
        teleoperator.popen.terminate()
        summary = teleoperator.summary()
    return {
        "dropped_by_kernel": dropped,
        "rejected_packets": summary["rejected_packets"],
        "answers_to_stranger": stranger.answers(),
        "recorded_hellos": len(stranger.hellos),
        "accepted": summary["command_packets"],
        "ticks": summary["ticks"],
    }


def start(folder, role, side, address):
    options = ["--key-file", folder / "key", "--json", folder / f"{role}.json", "--duration", 86_400]
    return Process(role, side, "udp://{}:{}".format(*address), *options)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--datagrams", type=int, default=1_000_000, help="to each daemon")
    parser.add_argument("--rate", type=int, default=5000, help="a second, to each side of the running link")
    arguments = parser.parse_args()
    run_ahead_of_other_programs()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        create_key_file(folder / "key")
        results, stranger = flood_a_link(folder, arguments.datagrams, arguments.rate)
        results["teleoperator alone"] = flood_a_lone_teleoperator(
            folder, stranger, arguments.datagrams, ALONE_SPEED_UP * arguments.rate
        )
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
