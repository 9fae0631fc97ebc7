"""What `a2hapd doctor` checks, and what it advises."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from a2hapd.compiled import cache_root
from a2hapd.config import Config
from a2hapd.daemon.link import key_for
from a2hapd.daemon.realtime import enter_realtime
from a2hapd.errors import UserError
from a2hapd.metrics.address import listen, parse_address
from a2hapd.transport.address import is_loopback
from a2hapd.transport.opening import open_transport

_TICKS = 2000
# At the 99th percentile. The rest of a tick is for the device and the network.
_MAX_LATENESS_US = 250
_MAX_STEP_US = 250


class Finding(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    topic: str
    fact: str
    advice: str = ""


def check_up(config: Config) -> Iterator[Finding]:
    checks: dict[str, Callable[[Config], Iterator[Finding]]] = {
        "configuration": _configuration,
        "address": _address,
        "key": _key,
        "metrics": _metrics,
        "processor": _processor,
        "model": _model_and_timing,
    }
    for topic, check in checks.items():
        try:
            yield from check(config)
        except UserError as error:
            yield Finding("FAIL", topic, str(error))


def _configuration(config: Config) -> Iterator[Finding]:
    config.safety.check_heartbeat(config.max_silence_ms)
    yield Finding("ok", "configuration", f"policy {config.policy}, weber {config.weber:g}")


def _address(config: Config) -> Iterator[Finding]:
    if config.bind:
        open_transport(config.url, bind=True).close()
        yield Finding("ok", "address", f"{config.bind} is free")
    elif config.connect:
        where = "this host" if is_loopback(config.connect) else "another host"
        yield Finding("ok", "address", f"{config.connect} is on {where}; nothing was sent to it")


def _key(config: Config) -> Iterator[Finding]:
    if key := (key_for(config) if config.key_file or config.bind or config.connect else None):
        fingerprint = hashlib.sha256(b"a2hapd fingerprint" + key).hexdigest()[:8]
        yield Finding("ok", "key", f"fingerprint {fingerprint}, which must be the same on both hosts")
    else:
        yield Finding("ok", "key", "none, so only loopback addresses are allowed")


def _metrics(config: Config) -> Iterator[Finding]:
    if config.metrics:
        with listen(config.metrics) as listener:
            private = listener.getsockname()[0].startswith(("127.", "::1"))
        if private:
            yield Finding("ok", "metrics", f"{config.metrics} is free")
        else:
            advice = f"Unless that network is trusted, use 127.0.0.1:{parse_address(config.metrics)[1]}."
            yield Finding("warn", "metrics", f"other hosts can read {config.metrics}", advice)


def _processor(_: Config) -> Iterator[Finding]:
    cpus = os.sched_getaffinity(0)
    files = (Path(f"/sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_governor") for cpu in cpus)
    governors = {file.read_text().strip() for file in files if file.exists()} - {"performance"}
    if len(cpus) < 2:
        advice = "Use two or more: the tick shares this one with the device, the record and the metrics."
        yield Finding("warn", "processor", "one CPU", advice)
    elif governors:
        fact = f"the {governors.pop()} governor slows a CPU that idles between ticks"
        yield Finding("warn", "processor", fact, "Run 'sudo cpupower frequency-set -g performance'.")
    else:
        yield Finding("ok", "processor", f"{len(cpus)} CPUs")


def _model_and_timing(config: Config) -> Iterator[Finding]:
    try:
        cache_root().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_root()).close()
    except OSError as error:
        advice = "Set XDG_CACHE_HOME to a folder that this user may write."
        yield Finding("FAIL", "compile cache", f"cannot write {cache_root()}: {error.strerror}", advice)
        return
    yield Finding("ok", "compile cache", str(cache_root()))

    # Declaring a kernel needs that cache.
    from a2hapd.codec.model import load_model
    from a2hapd.daemon.probe import Probe

    models, fingerprint = load_model(config.model, config.estimator_in_use, config.engine, config.weber)
    yield Finding("ok", "model", f"{config.estimator_in_use}, weights {fingerprint}")
    probe = Probe(models)
    missing = enter_realtime(config.realtime)
    for fact in missing:
        yield Finding("warn", "real-time", fact)
    if not missing:
        yield Finding("ok", "real-time", f"priority {config.realtime.priority}")

    lateness_us, step_us = probe.run(_TICKS)
    quieter = "Stop other heavy programs, or give the daemon a CPU of its own with realtime.cpus."
    quieter = "Grant real-time priority, as above." if missing and not os.sched_getparam(0)[0] else quieter
    faster = "Use --engine compiled." if config.engine != "compiled" else quieter
    for topic, verb, times_us, limit_us, advice in (
        ("timer", "late by", lateness_us, _MAX_LATENESS_US, quieter),
        ("step", f"the {config.engine} engine takes", step_us, _MAX_STEP_US, faster),
    ):
        median, p99, worst = np.quantile(times_us, [0.5, 0.99, 1])
        fact = f"{verb} {median:.0f} µs (p99 {p99:.0f}, worst {worst:.0f}) over {_TICKS} ticks"
        yield Finding("ok", topic, fact) if p99 <= limit_us else Finding("warn", topic, fact, advice)
