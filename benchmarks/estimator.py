"""The model card's figures: python benchmarks/estimator.py $DATA/traces/test [MODEL]

Packets are counted through the daemons' own kernels, each sent once, exactly when the bound would break.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from a2hapd.codec.course import TRENDS_AT
from a2hapd.codec.material import PRESS, SPRING
from a2hapd.codec.model import DEFAULT_MODEL, build_model, read_model
from a2hapd.codec.network import ATTENDED_AT, CODE, HIDDEN_AT, JOINED, SHAPES
from a2hapd.traces.reader import load_trace
from a2hapd.traces.scenes import KINDS, builtin_scene, random_scene
from a2hapd.training.replay import replay, replay_ahead
from a2hapd.training.validation import packet_rate
from a2hapd.training.variety import LEFT_OUT_KINDS

WEBERS = (0.1, 0.0)
SCENE_SEEDS, SCENE_TICKS = range(1000, 1040), 6000
ROTATIONS = 10

# Each zeroes some of the trained weights. Nothing is retrained.
KNOCK_OUTS = {
    "nothing": ("network", "heads", np.s_[:0]),
    "the fitted material": ("network", "heads", np.s_[:, [*range(PRESS, SPRING + 1), TRENDS_AT - 1]]),
    "the trends": ("network", "heads", np.s_[:, TRENDS_AT:SHAPES]),
    "the code": ("encoder", "last", np.s_[:, :CODE]),
    "both GRUs and attention": ("network", "fusion", np.s_[HIDDEN_AT:JOINED]),
    "attention": ("network", "fusion", np.s_[ATTENDED_AT:JOINED]),
}


def table(title, columns, rows):
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, cells in rows:
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def packets(weights, traces):
    for weber in WEBERS:
        hold, linear, ours = (packet_rate(weights, e, weber, traces) for e in ("hold", "linear", "varxhap"))
        yield from (f"{hold:.1f}", f"{linear:.1f}", f"**{ours:.1f}**", f"{min(hold, linear) / ours:.2f}×")


def moved(trace, random):
    turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
    position_m = trace.position_m @ turn + random.uniform(-2, 2, 3)
    return replace(
        trace, position_m=position_m, velocity_m_s=trace.velocity_m_s @ turn, force_n=trace.force_n @ turn
    )


def rotation(weights, traces):
    random = np.random.default_rng(0)
    turned = [moved(trace, random) for trace in traces * ROTATIONS]
    for weber in WEBERS:
        before, after = (packet_rate(weights, "varxhap", weber, each) for each in (traces, turned))
        yield f"{after / before - 1:+.1%}"


def coverage(weights, traces):
    for weber in WEBERS:
        errors, sigmas = [], []
        for trace in traces:
            ticks, moving = (
                replay(build_model(weights, "varxhap", weber), trace),
                np.ptp(trace.force_n, axis=0) > 0,
            )
            errors.append(np.abs(ticks["true_n"] - ticks["estimate_n"])[:, moving].ravel())
            sigmas.append(ticks["sigma_n"][:, moving].ravel())
        error, sigma = np.concatenate(errors), np.concatenate(sigmas)
        covered = 100 * (error <= 1.96 * sigma)[np.argsort(sigma)]
        yield f"{covered.mean():.1f}"
        yield " / ".join(f"{third.mean():.1f}" for third in np.array_split(covered, 3))


def look_ahead(weights, traces):
    models = build_model(weights, "varxhap", WEBERS[0])
    for horizon in (2, 12, 50, 100):
        ahead = behind = 0.0
        for trace in traces:
            ticks, now_n = replay(models, trace), trace.force_n[horizon:]
            shown_n = np.where(ticks["sent"][:, None], ticks["true_n"], ticks["estimate_n"])
            behind += np.square(shown_n[:-horizon] - now_n).sum()
            ahead += np.square(replay_ahead(models, trace, horizon) - now_n).sum()
        yield f"{np.sqrt(ahead / behind):.2f}"


def knocked_out(weights, sets, part, layer, where):
    weights = np.frombuffer(bytearray(weights.tobytes()), weights.dtype)[0]
    weights[part][layer][where] = 0
    return (f"{packet_rate(weights, 'varxhap', WEBERS[0], traces):.1f}" for traces in sets.values())


def main(folder, model=DEFAULT_MODEL):
    weights = read_model(Path(model)).weights
    folders = sorted(path for path in Path(folder).iterdir() if path.is_dir())
    real = {f"`{path.name}`": [load_trace(file) for file in sorted(path.glob("*.csv"))] for path in folders}
    scenes = {kind: [random_scene(kind, seed, SCENE_TICKS) for seed in SCENE_SEEDS] for kind in KINDS}
    sets = real | {f"{kind} (synthetic, left out)": scenes.pop(kind) for kind in LEFT_OUT_KINDS}
    seen = {
        "the other kinds (synthetic)": [trace for traces in scenes.values() for trace in traces[:10]],
        "built-in scene (synthetic)": [builtin_scene()],
    }

    def rows(measure, named):
        return ((name, measure(weights, traces)) for name, traces in named.items())

    columns = ["hold", "linear", "VarxHAP", "gain"]
    table("Packets a second", columns + [f"strict {each}" for each in columns], rows(packets, sets | seen))
    table("Turned and moved", ["packets", "strict"], rows(rotation, real))
    table("Covered, %", ["all", "by thirds", "strict", "strict, by thirds"], rows(coverage, real))
    table("RMS error with --lead over without", ["2 ms", "12 ms", "50 ms", "100 ms"], rows(look_ahead, real))
    table(
        "Without", list(sets), ((name, knocked_out(weights, sets, *how)) for name, how in KNOCK_OUTS.items())
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
