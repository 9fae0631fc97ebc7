"""A simulated hand on a stiff wall, through the real endpoints in virtual time. Every run is seeded.

Prints what passivity control achieves and what it costs; `--plot FILE` draws the press with and without it.
"""

import argparse
from typing import NamedTuple

import numpy as np

from a2hapd.devices.hand import PRESSED_MM, Hand, path_through
from a2hapd.devices.settings import MappingSettings
from a2hapd.devices.wall import FLOOR_M, Wall
from a2hapd.protocol.settings import EndpointSettings
from a2hapd.ran.profile import change_profile
from a2hapd.ran.settings import Profile
from a2hapd.sim.closed_loop import close_loop, stand_in
from a2hapd.sim.grip import Grip
from a2hapd.sim.scenario import Scenario
from a2hapd.units import TICK_S, VELOCITY

ROUND_TRIPS_MS = (2, 12, 50, 100)
LOSS = 0.01
PRESS_TICKS = 5000
OFF = {"passivity": {"enabled": False}}


class Run(NamedTuple):
    grip: Grip
    summary: dict
    rows: np.ndarray


class WallUnderFluid(Wall):
    def step(self, tick, target, force_n):
        super().step(tick, target, force_n)
        force_n[0] = -10.0 * target[VELOCITY]


class WallWithRealSensor(Wall):
    def __init__(self, seed):
        super().__init__()
        self._random = np.random.default_rng(seed)

    def step(self, tick, target, force_n):
        super().step(tick, target, force_n)
        force_n += self._random.normal((0.4, -0.3, 1.0), 0.02)


def run(round_trip_ms, hand, robot, ticks, seed=0, mapping=None, **settings):
    """A command's force is felt exactly `round_trip_ms` later; one of those ticks is the endpoints' own."""
    link = change_profile(Profile(), {"both": {"delay_ms": (round_trip_ms - 1) / 2, "bler": LOSS}})
    scenario = Scenario(stand_in("stability"), EndpointSettings(**settings), link, ticks=ticks, seed=seed)
    grip, rows = Grip(hand, kept_ticks=2 * ticks), []
    outcome = close_loop(scenario, grip, robot, mapping, lambda stretch: rows.append(stretch.rows))
    return Run(grip, outcome.summary(scenario), np.concatenate(rows))


def press(round_trip_ms, approach_s=0.5, **options):
    """Go down onto the wall, and hold 5 N."""
    return run(
        round_trip_ms, Hand(path_through([(approach_s, 0, PRESSED_MM)])), Wall(), PRESS_TICKS, **options
    )


def press_after_stirring(round_trip_ms, **options):
    """The figures of a press that follows 3 s in a fluid and 1 s of rest; energy counts from the press on."""
    stirring = [(0.5, 140, 0), (0.5, 0, 0)] * 3
    hand = Hand(path_through([*stirring, (1, 0, 0), (0.5, 0, PRESSED_MM)]))
    grip = run(round_trip_ms, hand, WallUnderFluid(), 4000 + PRESS_TICKS, **options).grip
    given_j = grip.series()[2][4000:]
    return grip.summary() | {"absorbed_j": -given_j[0], "energy_given_j": (given_j - given_j[0]).max()}


def free_drag_n(round_trip_ms, seed=0, **options):
    """The mean size of what the safety stage adds in free motion, from 0.5 s after leaving the wall."""
    waving = [(0.3, 20, 10), (0.3, -20, 0)] * 3
    hand = Hand(path_through([(0.3, 0, PRESSED_MM), (0.7, 0, PRESSED_MM), (0.2, 0, 0), *waving]))
    tared = MappingSettings(tare_ms=100)
    rows = run(round_trip_ms, hand, WallWithRealSensor(seed), 3000, seed, tared, **options).rows
    # A row holds the output of one round trip after its position.
    left_tick = np.flatnonzero(rows["position_m"][:, 2] < FLOOR_M)[-1] - round_trip_ms
    return np.linalg.norm(rows["output_n"] - rows["shown_n"], axis=1)[left_tick + 500 :].mean()


def slow_push(round_trip_ms, **options):
    """Go in, hold and come out, a second each. Felt stiffness is force over depth, by least squares."""
    hand = Hand(path_through([(1, 0, PRESSED_MM), (1, 0, PRESSED_MM), (1, 0, 0)]))
    result = run(round_trip_ms, hand, Wall(), 3000, **options)
    position_m, force_n, _ = result.grip.series()
    depth_m = np.maximum(FLOOR_M - position_m[:3000, 2], 0).reshape(3, -1)
    stiffness_n_per_m = (force_n[:3000, 2].reshape(3, -1) * depth_m).sum(axis=1) / (depth_m**2).sum(axis=1)
    return stiffness_n_per_m, result.rows["force_n"][:, 2].max(), result.summary["force_packets_per_s"]


def print_presses(seeds):
    print(f"A press of 5 N on 2,000 N/m with {LOSS:.0%} loss: the worst of {seeds} seeds, from 2.5 s on")
    print(f"{'':24}{'round trip':>11}{'force N':>9}{'p-p mm':>9}{'step N':>8}{'out mJ':>10}{'packets/s':>11}")
    cases = {
        "on": {},
        "on, approach in 0.1 s": {"approach_s": 0.1},
        "on, --lead": {"lead": True},
        "on, --lead, in 0.1 s": {"lead": True, "approach_s": 0.1},
        "on, --estimator hold": {"estimator": "hold"},
        "on, after stirring": None,
        "off": OFF,
    }
    for name, options in cases.items():
        for delay_ms in ROUND_TRIPS_MS:
            if options is None:
                felt = [press_after_stirring(delay_ms, seed=seed) for seed in range(seeds)]
                last = f"  {min(each['absorbed_j'] for each in felt):.1f} J earlier"
            else:
                runs = [press(delay_ms, seed=seed, **options) for seed in range(seeds)]
                felt = [each.grip.summary() for each in runs]
                last = f"{np.mean([each.summary['force_packets_per_s'] for each in runs]):11.0f}"
            force_n = max((each["mean_force_n"] for each in felt), key=lambda force_n: abs(force_n - 5))
            worst = {key: max(each[key] for each in felt) for key in felt[0]}
            print(
                f"{name:24}{delay_ms:8} ms{force_n:9.2f}{1000 * worst['motion_m']:9.2f}"
                f"{worst['force_step_rms_n']:8.3f}{1000 * worst['energy_given_j']:10.1f}{last}",
                flush=True,
            )


def print_costs():
    print(
        "\nA slow push on 2,000 N/m: felt stiffness in N/m, the robot's peak force, and drag in free motion"
    )
    print(f"{'':12} round trip      in    hold     out  peak N  packets/s  drag N")
    for name, options in (("on", {}), ("on, --lead", {"lead": True}), ("off", OFF)):
        for delay_ms in (1, *ROUND_TRIPS_MS):
            stiffness, peak_n, packets = slow_push(delay_ms, **options)
            felt = "".join(f"{each:8.0f}" for each in stiffness)
            drag = f"{free_drag_n(delay_ms):8.3f}" if name == "on" else ""
            print(f"{name:12}{delay_ms:8} ms{felt}{peak_n:8.1f}{packets:11.0f}{drag}", flush=True)


def plot(file):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.8), layout="constrained")
    grid = figure.subplots(2, len(ROUND_TRIPS_MS), sharex=True, sharey="row")
    for row, (name, options, colour) in zip(
        grid, (("on", {}, "#1f6fb4"), ("off", OFF, "#c8452c")), strict=True
    ):
        for axes, delay_ms in zip(row, ROUND_TRIPS_MS, strict=True):
            force_n = press(delay_ms, **options).grip.series()[1][:3000, 2]
            axes.plot(TICK_S * np.arange(len(force_n)), force_n, color=colour, linewidth=0.8)
            axes.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel(f"Passivity control {name}\nforce on the hand (N)")
    for top, bottom, delay_ms in zip(*grid, ROUND_TRIPS_MS, strict=True):
        top.set_title(f"{delay_ms} ms round trip", fontsize="medium")
        bottom.set_xlabel("time (s)")
    figure.savefig(file, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="for each press (default: 3)")
    parser.add_argument("--plot", metavar="FILE", help="draw the figure instead")
    arguments = parser.parse_args()
    if arguments.plot:
        plot(arguments.plot)
    else:
        print_presses(arguments.seeds)
        print_costs()
