"""`--device port:PATH`: a device whose servo loop runs in a process of its own."""

import math
from collections.abc import Sequence
from time import monotonic_ns

import numpy as np

from a2hapd.compiled import Floats, kernel
from a2hapd.devices.port import (
    COMMAND,
    FORCE,
    LIMITS,
    NO_COMMAND,
    NO_FORCE,
    NO_LIMITS,
    OPERATOR,
    ROBOT,
    WATCHDOG_NS,
)
from a2hapd.devices.port_host import PortHost, Values
from a2hapd.errors import UserError
from a2hapd.safety.geometry import normalise, turn_toward
from a2hapd.traces.trace import Trace
from a2hapd.units import BUTTONS, COMMAND_SIZE, GRIPPER, ORIENTATION, POSITION, TICK_NS, VELOCITY
from a2hapd.vectors import clamp, copy

# After a longer gap the robot may have been restarted or moved, and no longer holds the last target.
_HICCUP_NS = 200_000_000
_ROUNDING_M = 1e-12
_ROUNDING_RAD = 1e-7


class PortOperator:
    trace: Trace | None = None

    def __init__(self, path: str) -> None:
        self._host = PortHost(path, OPERATOR, "its force and slew limits", _has_limits)
        self._mailboxes = self._host.mailboxes
        self._limits = self._host.greeting[LIMITS]
        self.max_force_n, self.max_slew_n_per_ms = self._limits
        self._sent_n: Sequence[float] = NO_FORCE
        self._sent_ns = 0

    def read(self, tick: int, command: Floats) -> None:
        values = self._mailboxes.receive()
        if values is None:
            command.fill(math.nan)
            return
        if values[LIMITS] != self._limits:
            raise UserError(f"{self._host.path}: the client came back with other limits; restart the daemon")
        command[...] = values[COMMAND]

    def write(self, force_n: Floats) -> None:
        """The safety stage limits slew by the tick. After a stall ticks come in a burst, and the client's
        watchdog may have dropped the force, so here it is limited by the clock too.
        """
        now_ns, new_n = monotonic_ns(), force_n.tolist()
        elapsed_ns = now_ns - self._sent_ns
        old_n = self._sent_n if elapsed_ns < WATCHDOG_NS else NO_FORCE
        most_n, change_n = self.max_slew_n_per_ms * min(elapsed_ns / TICK_NS, 1), math.dist(old_n, new_n)
        if change_n > most_n:
            new_n = [old + (new - old) * most_n / change_n for old, new in zip(old_n, new_n, strict=True)]
        self._mailboxes.send(*NO_COMMAND, *new_n, *NO_LIMITS)
        self._sent_n, self._sent_ns = new_n, now_ns

    def close(self) -> None:
        self._host.close()


class PortRobot:
    """While the client is quiet it gets no target, so it holds still. The operator may move on meanwhile."""

    trace: Trace | None = None

    def __init__(self, path: str) -> None:
        self._sent, self._previous = np.zeros(COMMAND_SIZE), np.zeros(COMMAND_SIZE)
        rejoin(self._sent, self._previous, self._previous)  # compiled before the first tick
        self._host = PortHost(path, ROBOT, "a finite pose and force", _is_finite)
        self._mailboxes = self._host.mailboxes
        self._report = self._host.greeting
        self._sent_ns = -_HICCUP_NS
        self._in_step = False

    def step(self, tick: int, target: Floats, force_n: Floats) -> None:
        if not self._listen():
            force_n.fill(math.nan)
            self._in_step = False
            return
        now_ns = monotonic_ns()
        if now_ns - self._sent_ns >= _HICCUP_NS:
            self._sent[...] = self._report[COMMAND]
            self._in_step = False
        if not self._in_step:
            self._previous[...] = target
        rejoin(self._sent, self._previous, target)
        self._mailboxes.send(*self._sent.tolist(), *NO_FORCE, *NO_LIMITS)
        self._sent_ns, self._in_step = now_ns, True
        force_n[...] = self._report[FORCE]

    def pose(self) -> Floats:
        self._listen()
        return np.array(self._report[COMMAND])

    def close(self) -> None:
        self._host.close()

    def _listen(self) -> bool:
        values = self._mailboxes.receive()
        if values is None or not _is_finite(values):
            return False
        self._report = values
        return True


@kernel
def rejoin(sent: Floats, previous: Floats, target: Floats) -> None:
    """Move `sent` toward `target`, but no further than `target` has itself moved since `previous`.

    So a robot that was left behind never jumps, keeps within every limit that the target keeps, and
    falls back into step as the operator moves. From then on `sent` equals `target`.
    """
    for i in range(3):
        in_step = _follow(sent, previous, target, POSITION + i)
        follows = in_step or (target[POSITION + i] - sent[POSITION + i]) * target[VELOCITY + i] > 0
        sent[VELOCITY + i] = target[VELOCITY + i] if follows else 0.0
    _follow(sent, previous, target, GRIPPER)
    sent[BUTTONS] = target[BUTTONS]

    now, before, goal = sent[ORIENTATION:GRIPPER], previous[ORIENTATION:GRIPPER], target[ORIENTATION:GRIPPER]
    if normalise(now) and normalise(before):
        cosine = abs(before[0] * goal[0] + before[1] * goal[1] + before[2] * goal[2] + before[3] * goal[3])
        turn_toward(now, goal, 2 * math.acos(min(cosine, 1.0)) + _ROUNDING_RAD)
    else:
        copy(goal, now)
    copy(target, previous)


@kernel
def _follow(sent: Floats, previous: Floats, target: Floats, i: int) -> bool:
    step_m = target[i] - previous[i]
    low_m, high_m = sent[i] + min(step_m, 0.0) - _ROUNDING_M, sent[i] + max(step_m, 0.0) + _ROUNDING_M
    sent[i] = clamp(target[i], low_m, high_m)
    return bool(sent[i] == target[i])


def _has_limits(values: Values) -> bool:
    return all(0 < limit < math.inf for limit in values[LIMITS])


def _is_finite(values: Values) -> bool:
    return math.isfinite(sum(values))
