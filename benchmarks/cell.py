"""The simulated figures in docs/results.md: python benchmarks/cell.py $DATA [SECTION...] [--jobs N]

Everything but the `speed` section is seeded, and gives the same figures on any machine.
"""

import argparse
import itertools
import resource
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from a2hapd.protocol.settings import EndpointSettings
from a2hapd.protocol.wire import FIRST_TICK
from a2hapd.ran.profile import change_profile, load_profile
from a2hapd.sim.capacity import find_capacity
from a2hapd.sim.run import simulate
from a2hapd.sim.scenario import Scenario
from a2hapd.sim.workers import open_workers
from a2hapd.traces.reader import load_trace
from a2hapd.traces.scenes import builtin_scene

SETS = ("bilateral", "scene", "panda", "tool")
ESTIMATORS = ("varxhap", "linear", "hold")
PAPER_POLICIES = ("a2hap", "xhap", "jnd")
PLOT = Path(__file__).parents[1] / "docs" / "congestion.png"
MIDBAND = "networks/5g-delay/5G-midband-{}_PD-Wireless-5G-2a.csv"
SLOW_FEEDBACK = {"delay_ms": 5.5}  # each way, which is played 12 ms later
SECTIONS = {}


def section(function):
    SECTIONS[function.__name__] = function
    return function


@cache
def traces(name, split="test"):
    if name == "scene":
        return tuple(map(builtin_scene, (0,) if split == "test" else (1, 2, 3)))
    return tuple(map(load_trace, sorted((ARGUMENTS.data / "traces" / split / name).glob("*.csv"))))


def radio(base="ideal", **tables):
    return change_profile(load_profile(base), tables)


def cell(bler=1e-3, both=None, **uplink):
    return radio(both=both or {}, uplink={"capacity_blocks": 24, "bler": bler, **uplink})


def run(name, profile=None, users=1, ticks=None, *, split="test", ideal=False, score="bound", **settings):
    settings = EndpointSettings(**settings)
    return Scenario(traces(name, split), settings, profile or radio(), users, ticks, ideal=ideal, score=score)


def baseline(name, profile, policy, ideal, **options):
    """A policy of the paper's, which has no heartbeat."""
    tuning = {"a2hap": tuned(name)} if policy == "a2hap" else {}
    return run(name, profile, policy=policy, ideal=ideal, max_silence_ms=0, **tuning, **options)


def summarise(scenario):
    return simulate(scenario).summary(scenario)


def table(columns, rows):
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def grid(function, rows, cell_text):
    """`rows` maps a label to its scenarios."""
    results = WORKERS(function, itertools.chain(*rows.values()))
    return ([label, *(cell_text(next(results)) for _ in runs)] for label, runs in rows.items())


def reliability(summary):
    low, high = summary["reliability_interval"]
    return f"{summary['reliability']:.5%} ({100 * low:.5f}–{100 * high:.5f})"


def rate(summary):
    return f"{summary['force_packets_per_s']:.1f}"


@cache
def tuned(name):
    """The start of Eq. 2 that sends least on the training traces, and leaves half the failures to loss."""
    starts = [
        {"sigma_base_n": sigma_base_n, "decay_per_tick": decay_per_tick}
        for sigma_base_n in (0.001, 0.002, 0.003, 0.005, 0.007, 0.01, 0.02)
        for decay_per_tick in (0.01, 0.1, 1)
    ]
    options = {"split": "train", "ideal": True, "policy": "a2hap", "max_silence_ms": 0}
    results = WORKERS(summarise, [run(name, a2hap=start, **options) for start in starts])
    costs = [(max(1 - result["reliability"], 5e-6), result["force_packets"]) for result in results]
    best = starts[costs.index(min(costs))]
    print(f"\na2hap on {name}: {best}")
    return best


@section
def packets():
    """Force packets a second on a lossless link, and failed ticks if there are any."""
    codecs = {"jnd": {"policy": "jnd"}}
    codecs |= {f"{each}, protection off": {"estimator": each, "protection": "off"} for each in ESTIMATORS}
    codecs |= {f"{each}, defaults": {"estimator": each} for each in ESTIMATORS}
    codecs |= {"varxhap, weber 0": {"weber": 0}, "xhap": {"policy": "xhap"}, "a2hap": {"policy": "a2hap"}}
    codecs |= {"a2hap --ideal": {"policy": "a2hap", "ideal": True}}

    def text(summary):
        failed = f" ({summary['reliability']:.2%})" if summary["reliability"] < 1 else ""
        return f"{rate(summary)}, {summary['force_bytes'] / summary['ticks']:.1f} kB/s{failed}"

    rows = {label: [run(name, **codec) for name in SETS] for label, codec in codecs.items()}
    table(["Codec", *SETS], grid(summarise, rows, text))


@section
def networks():
    """`test/bilateral` over the built-in 5G profiles; 10 users, who share nothing."""
    names, bursts = ("urllc", "mmwave", "midband"), {"bler": 0, "burst_loss": 1e-3, "burst_ms": 3}
    measured = {
        name: {"delay_histogram": ARGUMENTS.data / MIDBAND.format(name.title())}
        for name in ("uplink", "downlink")
    }
    runs = {name: run("bilateral", radio(name), 10, 1_000_000) for name in names}
    for name, delay_ms in (("mmwave", 8), ("midband", 23)):
        runs[f"{name}, delay fixed"] = run("bilateral", radio(name), 10, 1_000_000, playout_delay_ms=delay_ms)
    runs["midband, histograms"] = run("bilateral", radio("midband", **measured), 10, 200_000)
    runs |= {f"{name}, bursts": run("bilateral", radio(name, both=bursts), 10, 200_000) for name in names}
    runs |= {f"{name}, jnd": run("bilateral", radio(name), 10, 100_000, policy="jnd") for name in names}
    for estimator in ESTIMATORS[1:]:
        runs[f"midband, {estimator}"] = run("bilateral", radio("midband"), 10, 200_000, estimator=estimator)
    runs["midband, no σ̂"] = run("bilateral", radio("midband"), 10, 200_000, sigma_per_tick=0)

    def cells(label, result):
        delay = f"{result['playout_delay_ms']:.1f} / {result['longest_playout_delay_ms']}"
        sizes = (
            f"{result['force_bytes'] / result['ticks']:.1f} / {result['command_bytes'] / result['ticks']:.0f}"
        )
        output = f"{result['output_reliability']:.3%}"
        return label, f"{result['ticks']:,}", reliability(result), output, rate(result), sizes, delay

    columns = ["Link", "Ticks", "Reliability", "Output", "Packets/s", "kB/s up / down", "Delay mean / most"]
    table(columns, map(cells, runs, WORKERS(summarise, runs.values())))


def capacity_table(columns, rows):
    table(["Users at 99.999%", *columns], grid(find_capacity, rows, lambda found: found["users"]))


CELLS = [(name, bler) for name in SETS[:2] for bler in (1e-3, 1e-5)] + [(name, 1e-3) for name in SETS[2:]]
CELL_LABELS = [f"{name} {bler:g}" for name, bler in CELLS]


@section
def capacity():
    """The paper's cell, with the network: `bounded`, then the paper's policies with the ideal receiver."""
    rows = {"bounded": [run(name, cell(bler)) for name, bler in CELLS]}
    for policy, ideal in itertools.product(("a2hap", "xhap"), (True, False)):
        rows[policy + " --ideal" * ideal] = [
            baseline(name, cell(bler), policy, ideal) for name, bler in CELLS
        ]
    capacity_table(CELL_LABELS, rows)


@section
def plain():
    """The same cell without the network."""
    rows = {each: [run(name, cell(bler), estimator=each) for name, bler in CELLS] for each in ESTIMATORS[1:]}
    rows["jnd"] = [baseline(name, cell(bler), "jnd", False) for name, bler in CELLS]
    capacity_table(CELL_LABELS, rows)
    rows = {each: [run("bilateral", cell(block_bytes=32), estimator=each)] for each in ESTIMATORS[1:]}
    capacity_table(["bilateral, 32-byte blocks"], rows)


@section
def variants():
    """What changes the capacity on `test/bilateral` at BLER 10⁻³."""
    runs = {
        "no σ̂": run("bilateral", cell(), sigma_per_tick=0),
        "urgent first": run("bilateral", cell(scheduler="urgent-first")),
        "32-byte blocks": run("bilateral", cell(block_bytes=32)),
    }
    rows = {label: [scenario] for label, scenario in runs.items()}
    table(["Variant", "Users"], grid(find_capacity, rows, lambda found: f"{found['users']}, {rate(found)}/s"))


@section
def loads():
    """The paper's claims on load, with its ideal receiver and by its score as well as ours."""
    names, policies = SETS[:2], PAPER_POLICIES

    def text(summary):
        scores = f"{summary['paper_reliability']:.5%} (ours {summary['reliability']:.5%})"
        return f"{summary['resource_blocks_per_tick']:.1f} blocks, {rate(summary)}/s, {scores}"

    for users, ticks in ((60, 15_000), (180, 10_000), (360, 5000)):
        rows = {p: [baseline(n, cell(), p, True, users=users, ticks=ticks) for n in names] for p in policies}
        table([f"{users} users", *names], grid(summarise, rows, text))


@section
def claims():
    """The paper's claims on users and on the error rate, likewise."""
    names, cells = SETS[:2], CELLS[:4]
    rows = {p: [baseline(n, cell(bler), p, True, score="paper") for n, bler in cells] for p in PAPER_POLICIES}
    capacity_table(CELL_LABELS[:4], rows)

    def tolerated(summary):  # failures are in proportion to the error rate, while it is small
        return ", ".join(
            f"{1e-5 * 1e-3 / (1 - summary[key]):.1e}" for key in ("paper_reliability", "reliability")
        )

    lossy = radio(uplink={"bler": 1e-3})
    rows = {"jnd": [baseline(name, lossy, "jnd", True, users=10, ticks=200_000) for name in names]}
    table(["Highest BLER: paper's score, ours", *names], grid(summarise, rows, tolerated))


def series(scenario):
    """Packets offered and ticks failed, for each tick of the cell."""
    stretches = []
    simulate(scenario, lambda stretch: stretches.append(stretch.tallies))
    tallies = np.concatenate(stretches)[-FIRST_TICK:][: scenario.ticks]
    return tallies["force_packets"], tallies["failed"].sum(axis=1)


@section
def congestion():
    """Blocks halved from 5 s to 15 s; and a 30 ms outage at 90% of the capacity in users."""
    from matplotlib.figure import Figure

    links = {"1 ms": {}, "12 ms": SLOW_FEEDBACK}
    found = WORKERS(find_capacity, [run("bilateral", cell(both=both)) for both in links.values()])
    most = {link: each["users"] for link, each in zip(links, found, strict=True)}
    halving = [{"start_s": 5, "duration_s": 10, "capacity_share": 0.5}]
    runs = {}
    for link, share in (("1 ms", 0.6), ("1 ms", 0.9), ("12 ms", 0.9)):
        calm = run("bilateral", cell(both=links[link]), round(share * most[link]), 25_000)
        halved = replace(calm, profile=cell(both=links[link], events=halving))
        runs[f"{link} feedback, {calm.users} of {most[link]} users"] = calm, halved
    outage = cell(both=SLOW_FEEDBACK | {"events": [{"start_s": 3, "duration_s": 0.03}]})
    results = WORKERS(series, [*itertools.chain(*runs.values()), replace(calm, profile=outage, ticks=6000)])

    figure, rows, spans = Figure((10, 4), layout="constrained"), [], ((1, 5), (6, 15), (15, 18), (18, 25))
    panels = figure.subplots(2, len(runs), sharex=True, sharey="row").T
    for axes, (label, (calm, _)) in zip(panels, runs.items(), strict=True):
        (calm_load, _), (load, failed) = next(results), next(results)
        failure_rate, parts = failed / calm.users, [slice(1000 * a, 1000 * b) for a, b in spans]
        shares = [(load[part].sum() / calm_load[part].sum(), failure_rate[part].mean()) for part in parts]
        rows.append([label, *(f"{share:.2f}, {1 - failed_share:.4%}" for share, failed_share in shares)])
        plot_halving(axes, label, load, calm_load, failure_rate)
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(PLOT, dpi=90, metadata={"Software": None})
    table(["Load over the calm cell's, reliability", *(f"{a}–{b} s" for a, b in spans)], rows)
    broken, whole = (load[3000:6000].reshape(-1, 250).sum(axis=1) for load in (next(results)[0], calm_load))
    print("\nLoad in each 250 ms from the outage on, over that with no outage:", *(broken / whole).round(2))


def plot_halving(axes, title, load, calm_load, failure_rate):
    seconds = np.arange(len(load) // 500) / 2 + 0.25
    for offered, colour, label in ((calm_load, "0.7", "in a calm cell"), (load, "C0", "packets offered")):
        axes[0].plot(seconds[1:], offered.reshape(-1, 500).mean(axis=1)[1:], color=colour, label=label)
    axes[0].plot([0, 5, 5, 15, 15, 25], [24, 24, 12, 12, 24, 24], "k:", label="blocks available")
    axes[0].set_title(title, fontsize="medium")
    axes[0].set(ylabel="a tick", ylim=(0, 26))
    axes[1].plot(seconds, failure_rate.reshape(-1, 500).mean(axis=1), "C3.")
    axes[1].axhline(1e-5, color="k", linestyle=":", label="target")
    axes[1].set_yscale("symlog", linthresh=1e-5, linscale=0.5)
    axes[1].set(xlabel="time (s)", ylabel="share of ticks failed", ylim=(-2e-6, 0.1))
    axes[1].legend(loc="upper right", frameon=False)


@section
def speed():
    """CPU time on one core, and this process's peak memory, which is why the runs rise in size."""
    rows = []
    simulate(run("bilateral", ticks=10))
    for users, seconds in ((60, 10), (60, 100), (250, 4), (500, 4), (1000, 4)):
        scenario = run("bilateral", cell(capacity_blocks=users), users, 1000 * seconds)
        started_s = time.process_time()
        simulate(scenario)
        cpu_s = time.process_time() - started_s
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        rows.append([users, seconds, f"{cpu_s:.1f}", f"{cpu_s / users / seconds * 1000:.1f}", peak_mb])
    table(["Users", "Simulated s", "CPU s", "µs a user-tick", "Peak MB"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all"
    )
    parser.add_argument("--jobs", type=int)
    ARGUMENTS = parser.parse_args()
    if unknown := set(ARGUMENTS.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()}")
    with open_workers(ARGUMENTS.jobs) as WORKERS:
        for name in ARGUMENTS.sections or SECTIONS:
            print(f"\n## {name}: {SECTIONS[name].__doc__}", flush=True)
            SECTIONS[name]()
