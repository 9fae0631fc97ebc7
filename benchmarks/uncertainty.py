"""What σ̂ buys: python benchmarks/uncertainty.py TRACE...

Runs `a2hapd simulate` with the shipped model, and with copies whose variance head is a constant. Needs torch.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from a2hapd.codec.model import DEFAULT_MODEL, read_model
from a2hapd.codec.network import GRID, SHAPES
from a2hapd.training.script import write_model

CONSTANT_SIGMAS = (0.02, 0.2, 0.5, 1.0)  # in bounds
DELAYS_MS = (0, 6)  # each way
CELL = "--users 50 --duration 20 --bler 1e-3"


def with_constant_sigma(path, sigma):
    weights = read_model(DEFAULT_MODEL).weights
    weights = np.frombuffer(bytearray(weights.tobytes()), weights.dtype)[0]
    heads = weights["network"]["heads"]
    heads[:-1, SHAPES], heads[-1, SHAPES] = 0, round(2 * math.log(sigma) * GRID) / GRID
    write_model(path, weights, {})
    return path


def simulate(model, delay_ms, summary):
    options = [*CELL.split(), "--delay-ms", str(delay_ms), "--model", model, "--json", summary]
    subprocess.run(
        [sys.executable, "-m", "a2hapd", "simulate", *sys.argv[1:], *options], check=True, capture_output=True
    )
    result = json.loads(summary.read_text())
    return f"{result['force_packets_per_s']:.1f} | {round((1 - result['reliability']) * result['ticks'])}"


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    models = {"learned": DEFAULT_MODEL}
    models |= {f"{s:g} of the bound": with_constant_sigma(folder / f"{s}.pt", s) for s in CONSTANT_SIGMAS}
    print("| σ̂ |", *(f"packets a second, {delay} ms each way | failed ticks |" for delay in DELAYS_MS))
    print("|---" * (1 + 2 * len(DELAYS_MS)) + "|")
    for label, model in models.items():
        print(
            f"| {label} |",
            *(simulate(model, delay, folder / "run.json") + " |" for delay in DELAYS_MS),
            flush=True,
        )
