"""When each side plays a tick. Clocks decide only that, never what is computed.

The teleoperator follows the operator's clock by the commands' arrival. The operator then sees each
force packet a whole round trip after its own tick, so neither needs the other's time.
"""

import math

from a2hapd.compiled import Struct, kernel
from a2hapd.protocol.settings import MAX_DELAY_TICKS
from a2hapd.units import TICK_NS
from a2hapd.vectors import clamp

MAX_BUFFER_TICKS = 40  # commands further behind the newest are skipped, not played as a backlog

_EARLY_NS = 700_000
_LAN_EARLY_NS = 2 * TICK_NS
_LAN_WOBBLE_NS = 200_000
_MARGIN_NS = 350_000
_PUSH_NS = 250_000  # how far one late command moves the schedule
_SLEW_NS = 50_000  # how far one tick may move it
_BLOCK_PACKETS = 250
_JITTER_MARGIN = 0.25
_STALE_NS = 20 * TICK_NS
_STEADY_NS = 32 * TICK_NS

_SPREADS = 5.5
_FORCE_MARGIN_TICKS = 0.1
_WINDOW_PACKETS = 512
_LATE_RUN, _FAR_EARLIER_RUN, _EARLY_RUN = 2, 4, 16
_SHRINK_EVERY_TICKS = 20
_LARGE_EXCESS_TICKS = 20


class CommandClock(Struct):
    """The teleoperator's schedule: tick t is due at origin_ns + t × TICK_NS."""

    started: bool
    origin_ns: int
    pushed_ns: int
    surplus_ns: int  # slack still to be slewed away; negative if more is wanted
    packets: int
    least_slack_ns: int
    total_slack_ns: int
    jitter_ns: int
    last_slack_ns: int
    wobble_ns: int  # the usual change of slack from one packet to the next
    stale_since_ns: int
    stale_by_ns: int  # 0 while commands are on time


@kernel
def observe_command(clock: CommandClock, tick: int, now_ns: int) -> None:
    """Take note of when a tick's command was first known."""
    if not clock.started:
        clock.started = True
        clock.origin_ns = now_ns - tick * TICK_NS + _MARGIN_NS
        clock.surplus_ns = clock.packets = clock.stale_by_ns = 0
    slack_ns = clock.origin_ns + tick * TICK_NS - now_ns
    if slack_ns < -_STALE_NS:
        _observe_stale(clock, -slack_ns, now_ns)
        return
    clock.stale_by_ns = 0
    # A burst after a stall counts once.
    if slack_ns < 0 and now_ns - clock.pushed_ns > TICK_NS // 2:
        clock.pushed_ns = now_ns
        clock.origin_ns += min(-slack_ns, _PUSH_NS)
        clock.surplus_ns = min(clock.surplus_ns, 0)
    clock.wobble_ns += (min(abs(slack_ns - clock.last_slack_ns), TICK_NS) - clock.wobble_ns) // 64
    clock.last_slack_ns = slack_ns
    _observe_slack(clock, max(slack_ns, 0) - clock.surplus_ns)


@kernel
def _observe_stale(clock: CommandClock, late_ns: int, now_ns: int) -> None:
    """A queue that drains gets less late, and is dropped. A longer path stays late, and is adopted."""
    if clock.stale_by_ns > 0 and now_ns - clock.stale_since_ns < _STEADY_NS:
        return
    if clock.stale_by_ns > 0 and late_ns > clock.stale_by_ns - _STEADY_NS // 4:
        clock.started = False
    clock.stale_since_ns, clock.stale_by_ns = now_ns, late_ns


@kernel
def _observe_slack(clock: CommandClock, slack_ns: int) -> None:
    """Aim for a margin below the least slack of each block of packets; the more jitter, the more margin."""
    if clock.packets == 0:
        clock.least_slack_ns, clock.total_slack_ns = slack_ns, 0
    clock.packets += 1
    clock.least_slack_ns = min(clock.least_slack_ns, slack_ns)
    clock.total_slack_ns += slack_ns
    if clock.packets == _BLOCK_PACKETS:
        clock.jitter_ns = clock.total_slack_ns // _BLOCK_PACKETS - clock.least_slack_ns
        excess_ns = clock.least_slack_ns - int(_JITTER_MARGIN * clock.jitter_ns) - _MARGIN_NS // 2
        clock.surplus_ns += excess_ns // 2
        clock.packets = 0


@kernel
def early_ns(clock: CommandClock) -> int:
    """How long before it is due a command may be played. On a LAN, where they come evenly: on arrival."""
    return _LAN_EARLY_NS if clock.wobble_ns < _LAN_WOBBLE_NS else _EARLY_NS


@kernel
def slew(clock: CommandClock) -> None:
    """Once a tick."""
    step_ns = min(max(clock.surplus_ns, -_SLEW_NS), _SLEW_NS)
    clock.origin_ns -= step_ns
    clock.surplus_ns -= step_ns


class ForceBuffer(Struct):
    """The operator's playout delay, from the mean and spread of the round trip. All in ticks."""

    delay_ticks: int
    fixed: bool
    packets: int
    round_trip: float
    variance: float
    last_tick: int
    last_arrival: float
    run_side: int  # of the latest outliers in a row: 1 if late, -1 if early
    run_packets: int
    run_least: float
    run_most: float


@kernel
def wanted_delay(buffer: ForceBuffer) -> float:
    return buffer.round_trip + _SPREADS * math.sqrt(buffer.variance) + _FORCE_MARGIN_TICKS


@kernel
def observe_round_trip(buffer: ForceBuffer, tick: int, round_trip: float) -> None:
    """Single outliers barely count. A run of them means that the link has changed, and starts afresh."""
    # Packets that arrive bunched come out of a queue, and say nothing of the path.
    bunched = tick + round_trip - buffer.last_arrival < abs(tick - buffer.last_tick) / 2
    buffer.last_tick, buffer.last_arrival = tick, tick + round_trip
    spread, deviation = math.sqrt(buffer.variance), round_trip - buffer.round_trip
    late = round_trip > math.ceil(wanted_delay(buffer))
    if late and bunched and buffer.packets:
        buffer.run_side = 0
        return
    side = 1 if late else -1 if deviation < -spread / 2 - _FORCE_MARGIN_TICKS else 0
    if side != buffer.run_side or side == 0:
        buffer.run_side, buffer.run_packets = side, 0
        buffer.run_least = buffer.run_most = round_trip
    buffer.run_packets += 1
    buffer.run_least, buffer.run_most = min(buffer.run_least, round_trip), max(buffer.run_most, round_trip)
    far_earlier = (
        wanted_delay(buffer) - buffer.run_most
        > 3 * (buffer.run_most - buffer.run_least) + _LARGE_EXCESS_TICKS
    )
    if buffer.packets == 0 or (late and buffer.run_packets == _LATE_RUN):
        buffer.round_trip = buffer.run_least
    elif buffer.run_packets >= (_FAR_EARLIER_RUN if far_earlier else _EARLY_RUN):
        buffer.round_trip = (buffer.run_least + buffer.run_most) / 2
        buffer.variance = ((buffer.run_most - buffer.run_least) / 3) ** 2
    else:
        buffer.packets = min(buffer.packets + 1, _WINDOW_PACKETS)
        deviation = clamp(deviation, -_SPREADS * spread - 0.5, _SPREADS * spread + 0.5)
        buffer.round_trip += deviation / buffer.packets
        buffer.variance += (deviation**2 - buffer.variance) / buffer.packets
        return
    buffer.packets, buffer.run_side = buffer.run_packets, 0


@kernel
def follow_round_trip(buffer: ForceBuffer, tick: int, playing: bool) -> None:
    """Once a tick. While playing, the delay grows by holding a tick and shrinks by skipping some."""
    if buffer.fixed or buffer.packets == 0:
        return
    wanted = min(wanted_delay(buffer), MAX_DELAY_TICKS)
    excess = buffer.delay_ticks - max(wanted + math.sqrt(buffer.variance) / 2, 0.5)
    if not playing:
        buffer.delay_ticks = max(math.ceil(wanted), 1)
    elif wanted > buffer.delay_ticks:
        buffer.delay_ticks += 1
    elif excess > _LARGE_EXCESS_TICKS:  # a backlog of force is as stale as one of commands
        buffer.delay_ticks -= _LARGE_EXCESS_TICKS // 2
    elif excess > 1 and tick % _SHRINK_EVERY_TICKS == 0:
        buffer.delay_ticks -= 1
