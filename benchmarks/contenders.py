"""The sides that tick.py runs as processes: `python contenders.py NAME ROLE PORT SECONDS [OPTION...]`.

An operator paces itself at 1 kHz, prints "running" at its first tick, and at the end one line of JSON. A
round trip runs from just before a command is packed until the answering force has been decoded.
"""

import asyncio
import gc
import json
import os
import select
import socket
import sys
import warnings
from contextlib import ExitStack, suppress
from time import monotonic_ns

import msgpack
import numpy as np

from a2hapd.daemon.timer import Timer
from a2hapd.host import RealtimeSettings
from a2hapd.units import TICK_NS

COMMAND = [0.123, -0.045, 0.301, 0.02, -0.01, 0.003]
FORCE = [1.25, -0.5, 4.75]


class Stopwatch:
    def __init__(self, seconds):
        self.ticks = round(seconds * 1000)
        self.sent_ns, self.answered_ns, self.lateness_ns = np.zeros((3, self.ticks), np.int64)

    def begin(self):
        print("running", flush=True)
        self.origin_ns = monotonic_ns() + TICK_NS

    def send(self, tick):
        self.sent_ns[tick] = now_ns = monotonic_ns()
        self.lateness_ns[tick] = now_ns - self.origin_ns - tick * TICK_NS

    def answer(self, tick):
        self.answered_ns[tick] = monotonic_ns()

    def report(self, **more):
        round_trips_us = (self.answered_ns - self.sent_ns)[self.answered_ns > 0][200:] / 1000
        quantiles = np.percentile(round_trips_us, [50, 99]).tolist() if len(round_trips_us) else [None] * 2
        late_ticks = int((self.lateness_ns > TICK_NS).sum())
        print(json.dumps({"round_trip_us": quantiles, "late_ticks": late_ticks, **more}), flush=True)


def take_priority():
    """What the daemons give themselves. Threads that start later inherit it."""
    gc.freeze()
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(RealtimeSettings().priority))


def pace(watch, send, source=None, receive=None):
    """On a timerfd, the best pacing there is."""
    timer, waiting = Timer(), select.poll()
    waiting.register(timer.fileno(), select.POLLIN)
    if source:
        waiting.register(source, select.POLLIN)
    watch.begin()
    timer.arm(watch.origin_ns, TICK_NS)
    tick = 0
    while tick < watch.ticks:
        for fd, _ in waiting.poll():
            if fd != timer.fileno():
                receive()
                continue
            for _ in range(min(timer.clear(), watch.ticks - tick)):
                watch.send(tick)
                send(tick)
                tick += 1
    watch.report()


def empty(role, port, watch):
    take_priority()
    if role == "operator":
        pace(watch, lambda tick: None)


def bare_udp(role, port, watch):
    take_priority()
    link = socket.socket(type=socket.SOCK_DGRAM)
    if role == "operator":
        link.connect(("127.0.0.1", port))

        def receive():
            watch.answer(msgpack.unpackb(link.recv(1200))[0])

        pace(watch, lambda tick: link.send(msgpack.packb([tick, *COMMAND])), link, receive)
        return
    link.bind(("127.0.0.1", port))
    print("ready", flush=True)
    while True:
        data, sender = link.recvfrom(1200)
        link.sendto(msgpack.packb([msgpack.unpackb(data)[0], *FORCE]), sender)


def bare_zeromq(role, port, watch):
    """The daemons' own `udp://` socket, and nothing else of them: the limit on that transport."""
    from a2hapd.transport.opening import open_transport

    take_priority()
    link = open_transport(f"udp://127.0.0.1:{port}", bind=role == "teleoperator")

    def receive():
        while data := link.receive():
            tick = msgpack.unpackb(data)[0]
            watch.answer(tick) if role == "operator" else link.reply(msgpack.packb([tick, *FORCE]))

    if role == "operator":
        pace(watch, lambda tick: (link.send(msgpack.packb([tick, *COMMAND])), receive()), link, receive)
        return
    print("ready", flush=True)
    while True:
        receive()
        select.select([link], [], [])


def zenoh_api(role, port, watch):
    """At its fastest: UDP, express samples, and callbacks on its own network thread."""
    import zenoh

    take_priority()
    config, endpoints = zenoh.Config(), json.dumps([f"udp/127.0.0.1:{port}"])
    config.insert_json5("scouting/multicast/enabled", "false")
    config.insert_json5("scouting/gossip/enabled", "false")
    config.insert_json5("listen/endpoints", "[]" if role == "operator" else endpoints)
    config.insert_json5("connect/endpoints", endpoints if role == "operator" else "[]")
    with zenoh.open(config) as session:
        says, hears = ("command", "force") if role == "operator" else ("force", "command")
        put = session.declare_publisher(says, express=True, priority=zenoh.Priority.REAL_TIME).put

        def receive(sample):
            tick = msgpack.unpackb(sample.payload.to_bytes())[0]
            watch.answer(tick) if role == "operator" else put(msgpack.packb([tick, *FORCE]))

        session.declare_subscriber(hears, zenoh.handlers.Callback(receive, indirect=False))
        if role == "operator":
            select.select([], [], [], 0.5)  # for the subscriptions to spread
            pace(watch, lambda tick: put(msgpack.packb([tick, *COMMAND])))
        else:
            print("ready", flush=True)
            select.select([], [], [])


def float_estimator():
    """A float TorchScript step with VarxHAP's layers and sizes, frozen and warm."""
    import torch
    from torch import nn

    from a2hapd.codec import network as sizes

    class Step(nn.Module):
        def __init__(self):
            super().__init__()
            self.force, self.motion = (nn.GRUCell(sizes.BRANCH_INPUTS, sizes.UNITS) for _ in range(2))
            self.query, self.key_value = (
                nn.Linear(sizes.UNITS, sizes.KEY),
                nn.Linear(sizes.UNITS, 2 * sizes.KEY),
            )
            self.embedding = nn.Embedding(sizes.STEPS, sizes.EMBEDDING)
            self.fusion, self.heads = (
                nn.Linear(sizes.JOINED, sizes.FUSED),
                nn.Linear(sizes.FUSED, sizes.SHAPES + 1),
            )
            self.branch_inputs = sizes.BRANCH_INPUTS

        def forward(self, inputs, force, motion, ring):
            force = self.force(inputs[:, : self.branch_inputs], force)
            motion = self.motion(inputs[:, -self.branch_inputs :], motion)
            ring = torch.cat([self.key_value(motion), ring[:-1]])
            keys, values = ring.chunk(2, 1)
            attended = torch.softmax(self.query(force) @ keys.T, 1) @ values
            joined = torch.cat([inputs, self.embedding.weight[:1], force, motion, attended], 1)
            return self.heads(torch.relu(self.fusion(joined))), force, motion, ring

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    with warnings.catch_warnings(action="ignore"):
        module = torch.jit.freeze(torch.jit.script(Step().eval()))
    state = [torch.zeros(1, sizes.UNITS)] * 2 + [torch.zeros(len(sizes.ATTENDED_LAGS), 2 * sizes.KEY)]
    padding = [0.0] * (sizes.INPUTS - len(COMMAND) - len(FORCE))

    def step(command, force):
        outputs, *state[:] = module(torch.tensor([command + force + padding]), *state)
        return outputs[0].tolist()

    for _ in range(50):
        step(COMMAND, FORCE)
    return step


def obvious(role, port, watch):
    """zmq.asyncio on uvloop, msgpack, and the float step on each side."""
    import uvloop
    import zmq.asyncio

    step = float_estimator()
    take_priority()

    async def teleoperator(link):
        link.bind(f"tcp://127.0.0.1:{port}")
        print("ready", flush=True)
        while True:
            tick, *command = msgpack.unpackb(await link.recv())
            step(command, FORCE)
            await link.send(msgpack.packb([tick, *FORCE]))

    async def listen(link):
        while True:
            tick, *force = msgpack.unpackb(await link.recv())
            watch.answer(tick)
            step(COMMAND, force)

    async def operator(link):
        link.connect(f"tcp://127.0.0.1:{port}")
        listener = asyncio.create_task(listen(link))
        await asyncio.sleep(0.2)
        watch.begin()
        for tick in range(watch.ticks):
            await asyncio.sleep((watch.origin_ns + tick * TICK_NS - monotonic_ns()) / 1e9)
            watch.send(tick)
            await link.send(msgpack.packb([tick, *COMMAND]))
        listener.cancel()
        watch.report()

    uvloop.run((operator if role == "operator" else teleoperator)(zmq.asyncio.Context().socket(zmq.PAIR)))


def daemon(role, port, watch, transport, engine, heartbeat_ms):
    """The real daemon on the built-in scene, with encryption, safety and metrics on."""
    from a2hapd.config import Config
    from a2hapd.daemon.run import open_daemon

    url = f"ipc://@a2hapd-bench-{port}" if transport == "ipc" else f"{transport}://127.0.0.1:{port}"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        metrics = str(probe.getsockname()[1])
    side = {"connect": url, "connect_timeout_s": 0} if role == "operator" else {"bind": url}
    # Protection would send some updates twice, which no other contender does.
    forced = {"protection": "off"} if heartbeat_ms == "1" else {}
    options = {"engine": engine, "max_silence_ms": heartbeat_ms, "metrics": metrics, **side, **forced}
    with ExitStack() as resources:
        running = open_daemon(role, Config(duration=watch.ticks / 1000, **options), resources)
        if role == "operator":
            time_link(running.link, watch, forced)
        else:
            print("ready", flush=True)
        running.run()
    if role == "operator":
        watch.report(late_ticks=int(running.stats.late_ticks), **running.observer.timing())


def time_link(link, watch, forced):
    """A packet has been decoded and handed to the endpoint by the time the next one is asked for."""
    from a2hapd.protocol import wire

    send, receive, taken = link.send, link.receive, []

    def timed_send(words, copies):
        tick = words[wire.COMMAND_HEADER]
        if tick == 0:
            watch.begin()
            link.send, link.receive = (timed_send, timed_receive) if forced else (send, receive)
        if tick >= 0 and not watch.sent_ns[tick]:
            watch.send(tick)
        send(words, copies)

    def timed_receive(now_ns):
        if taken and 0 <= (tick := taken.pop()) < watch.ticks:
            watch.answer(tick)
        if (words := receive(now_ns)) is not None:
            taken.append(words[wire.FORCE_TICK])
        return words

    link.send = timed_send


if __name__ == "__main__":
    name, role, port, seconds, *options = sys.argv[1:]
    contenders = {"empty": empty, "udp": bare_udp, "zeromq": bare_zeromq}
    contenders |= {"zenoh": zenoh_api, "obvious": obvious, "a2hapd": daemon}
    contenders[name](role, int(port), Stopwatch(float(seconds)), *options)
