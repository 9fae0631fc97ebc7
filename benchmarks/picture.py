"""Draws the README's picture from a real loopback run: python benchmarks/picture.py"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from a2hapd.report.figure import BLUE, GREEN, SILVER

PICTURE = Path(__file__).parents[1] / "docs" / "run.png"

with tempfile.TemporaryDirectory() as folder:
    record = Path(folder) / "run.csv"
    subprocess.run(
        [sys.executable, "-m", "a2hapd", "loopback", "--ran", "midband", "--record", record], check=True
    )
    rows = np.genfromtxt(record, delimiter=",", names=True)[:3000]

updates = rows[rows["packets"] > 0]
figure = Figure((9, 2.6), layout="constrained")
axes = figure.subplots()
axes.plot(rows["time"], rows["force_z"], color=SILVER, linewidth=5, label="at the robot")
axes.plot(rows["time"], rows["shown_z"], color=BLUE, linewidth=1, label="shown to the operator")
label = f"{len(updates)} updates for {len(rows):,} samples"
axes.plot(updates["time"], updates["shown_z"], "o", color=GREEN, markersize=3, label=label)
axes.set(xlabel="time (s)", ylabel="force z (N)", xmargin=0)
axes.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside upper center", ncols=3, frameon=False)
figure.savefig(PICTURE, dpi=100, metadata={"Software": None})
