"""a2hapd convert"""

import argparse
import math
from pathlib import Path

from a2hapd.errors import UserError
from a2hapd.files import check_replaceable
from a2hapd.traces.names import UNITS, plain_unit

_USUAL_UNITS = {
    "time": "s, ms, us, ns",
    "position": "m, cm, mm, um, in",
    "velocity": "m/s, mm/s, ...",
    "force": "N, mN, kN, lbf, kgf",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="delimited text, .mat, .npz, or a ROS 2 bag (.mcap or its folder)")
    add("output", type=Path, nargs="?", help="the trace to write: CSV at 1 kHz in SI units")
    add("--list", action="store_true", help="show the input's columns and their numbers, and stop")

    columns = parser.add_argument_group(
        "columns", "By name or number. Leave an axis empty for zero (',,Fz'), or give a topic or an array."
    )
    timing = columns.add_mutually_exclusive_group()
    timing.add_argument("--time", metavar="COLUMN")
    timing.add_argument(
        "--rate", type=_positive, metavar="HZ", help="rows a second, in place of a time column"
    )
    columns.add_argument("--position", metavar="X,Y,Z")
    columns.add_argument("--velocity", metavar="X,Y,Z", help="'none' derives it from position")
    columns.add_argument("--force", metavar="X,Y,Z")

    add = parser.add_argument_group("units", "They override what the columns' names say.").add_argument
    for quantity, usual in _USUAL_UNITS.items():
        add(f"--{quantity}-unit", type=plain_unit, metavar="UNIT", help=usual)
    add(
        "--position-scale",
        type=_number,
        metavar="FACTOR",
        help="times position and velocity; a lever's length",
    )
    add(
        "--force-scale",
        type=_number,
        metavar="FACTOR",
        help="times force; for a torque, 1/length, as '1/0.075'",
    )

    bias = parser.add_argument_group("sensor bias").add_mutually_exclusive_group()
    bias.add_argument(
        "--force-bias", type=_vector, metavar="X,Y,Z", help="newtons to subtract, after scaling"
    )
    bias.add_argument(
        "--tare", type=_positive, metavar="SECONDS", help="subtract the first seconds' mean force"
    )


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from a2hapd.traces.columns import Choice, Choices
    from a2hapd.traces.formats import opened
    from a2hapd.traces.reader import read_trace
    from a2hapd.traces.writer import HEADER, save_trace
    from a2hapd.units import TICKS_PER_S

    if arguments.list:
        with opened(arguments.input) as table:
            names = table.names
        for number, name in enumerate(names, 1):
            print(f"{number:4}  {name!r}")
        return
    if arguments.output is None or arguments.output.resolve() == arguments.input.resolve():
        raise UserError("name a new file to write the trace to: a2hapd convert INPUT OUTPUT.csv")
    check_replaceable(arguments.output, ",".join(HEADER) + "\n", "a converted trace")
    for quantity, usual in _USUAL_UNITS.items():
        if (unit := getattr(arguments, f"{quantity}_unit")) not in (None, *UNITS[quantity]):
            raise UserError(f"--{quantity}-unit must be one of {usual}, not {unit!r}")

    choices = Choices(
        time=Choice(arguments.time, arguments.time_unit),
        position=Choice(arguments.position, arguments.position_unit, arguments.position_scale),
        velocity=Choice(arguments.velocity, arguments.velocity_unit, arguments.position_scale),
        force=Choice(arguments.force, arguments.force_unit, arguments.force_scale),
        rate_hz=arguments.rate,
    )
    reading = read_trace(arguments.input, choices)
    trace, lines = reading.trace, reading.sources + reading.notes
    bias_n = arguments.force_bias
    if arguments.tare:
        if arguments.tare * TICKS_PER_S > len(trace):
            raise UserError(
                f"--tare {arguments.tare:g} is longer than the run, {len(trace) / TICKS_PER_S:g} s"
            )
        bias_n = trace.force_n[: math.ceil(arguments.tare * TICKS_PER_S)].mean(axis=0)
    if bias_n is not None:
        np.subtract(trace.force_n, bias_n, out=trace.force_n)
        lines.append("bias removed: {:.4g}, {:.4g}, {:.4g} N".format(*bias_n))
    save_trace(trace, arguments.output)
    print(*lines, sep="\n")
    print(
        f"Wrote {arguments.output}: {len(trace) / TICKS_PER_S:g} s at 1 kHz, "
        f"travel {np.ptp(trace.position_m, axis=0).max():.3g} m, "
        f"peak force {np.linalg.norm(trace.force_n, axis=1).max():.3g} N"
    )


def _number(text: str) -> float:
    above, slash, below = text.partition("/")
    try:
        if math.isfinite(value := float(above) / (float(below) if slash else 1)):
            return value
    except (ValueError, ZeroDivisionError):
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a finite number")


def _positive(text: str) -> float:
    if (value := _number(text)) <= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not above zero")
    return value


def _vector(text: str) -> list[float]:
    if text.count(",") != 2:
        raise argparse.ArgumentTypeError(f"{text!r} is not three numbers, X,Y,Z")
    return [_number(part) for part in text.split(",")]
