"""Every real-time habit, in one place: priority, affinity, locked memory, garbage collection."""

import ctypes
import gc
import os
import resource
import signal
import threading
from contextlib import suppress
from pathlib import Path

from a2hapd.host import RealtimeSettings

_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4
_PR_SET_TIMERSLACK = 29

# A real-time thread that never sleeps would take its CPU from everything else. After the first of
# these it gets ordinary scheduling for a while; stuck where Python cannot do that, the second ends it.
_DEMOTE_AFTER_US = 300_000
_KILL_AFTER_US = 5_000_000
_DEMOTED_FOR_S = 1

_libc = ctypes.CDLL(None)


def enter_realtime(settings: RealtimeSettings) -> list[str]:
    """Call once from the main thread, after warm-up and once the observer and the socket exist.

    Returns a line for each thing that could not be had, with what that costs.
    """
    # Frozen objects are never scanned. The collector stays on: a steady tick keeps no new objects,
    # so never triggers it, and a device plug-in that makes cycles does not leak.
    gc.freeze()
    _libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1), 0, 0, 0)
    threads = [threading.get_native_id(), *_zeromq_threads()]
    missing = []
    if settings.cpus and not _pin(threads, settings.cpus):
        missing.append(
            f"realtime.cpus = {list(settings.cpus)} names no CPU that this process may use, so the tick "
            f"runs on any of {sorted(os.sched_getaffinity(0))}"
        )
    if settings.priority and not _raise_priority(threads, settings.priority):
        missing.append(
            "no real-time priority, so other programs can delay a tick by milliseconds "
            f"(needs 'ulimit -r' of {settings.priority} or more)"
        )
    if settings.lock_memory and not _lock_memory():
        missing.append(
            "memory is not locked, so a tick can stall when the host runs short of it "
            "(needs 'ulimit -l' unlimited)"
        )
    return missing


def _zeromq_threads() -> list[int]:
    threads = []
    for task in Path("/proc/self/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # a thread that has just ended
            if (task / "comm").read_bytes().startswith(b"ZMQbg/IO"):
                threads.append(int(task.name))
    return threads


def _pin(threads: list[int], cpus: tuple[int, ...]) -> bool:
    try:
        for thread in threads:
            os.sched_setaffinity(thread, [cpu for cpu in cpus if cpu < os.sysconf("SC_NPROCESSORS_CONF")])
    except OSError:
        return False
    return True


def _raise_priority(threads: list[int], priority: int) -> bool:
    levels = dict.fromkeys(threads, priority)
    if len(threads) > 1 and len(os.sched_getaffinity(0)) == 1:
        # On a shared CPU, a packet would otherwise wait for the rest of the tick that sent it.
        levels[threads[0]] = max(priority - 1, 1)

    def schedule(policy: int) -> None:
        for thread, level in levels.items():
            parameter = os.sched_param(level if policy == os.SCHED_FIFO else 0)
            with suppress(ProcessLookupError):
                os.sched_setscheduler(thread, policy | os.SCHED_RESET_ON_FORK, parameter)

    def promote() -> None:
        schedule(os.SCHED_FIFO)
        # Set each time, since the kernel raises the first limit whenever it is reached.
        given_us = resource.getrlimit(resource.RLIMIT_RTTIME)[1]
        kill_us = _KILL_AFTER_US if given_us == resource.RLIM_INFINITY else min(given_us, _KILL_AFTER_US)
        resource.setrlimit(resource.RLIMIT_RTTIME, (min(_DEMOTE_AFTER_US, kill_us // 2), kill_us))

    def demote(*_: object) -> None:
        schedule(os.SCHED_OTHER)
        later = threading.Timer(_DEMOTED_FOR_S, promote)
        later.daemon = True
        later.start()

    try:
        promote()
    except PermissionError:
        return False
    signal.signal(signal.SIGXCPU, demote)
    return True


def _lock_memory() -> bool:
    # Under a finite limit, locking future pages would make some later allocation fail instead.
    unlimited = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
    return not _libc.mlockall(_MCL_CURRENT | _MCL_ONFAULT | (_MCL_FUTURE if unlimited else 0))
