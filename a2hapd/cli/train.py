"""a2hapd train"""

import argparse
import json
import math
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from a2hapd.errors import UserError
from a2hapd.files import check_replaceable, replacing

if TYPE_CHECKING:
    from a2hapd.training.trainer import Trainer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("traces", type=Path, nargs="+", metavar="TRACE", help="runs from your rig, a minute or more in all")
    add("-o", "--output", type=Path, default=Path("model.pt"), metavar="FILE", help="(default: model.pt)")
    start = parser.add_mutually_exclusive_group().add_argument
    start("--model", type=Path, metavar="FILE", help="fine-tune this model, not the shipped one")
    start("--fresh", action="store_true", help="start from random weights")
    add("--resume", action="store_true", help="go on from OUTPUT.checkpoint, for another --minutes")
    for flag, kind, default, meaning in (
        ("--minutes", _within(float, 0.01, 1e5), 5, "the time budget"),
        ("--rounds", _within(int, 1, 1e9), math.inf, "stop after this many in all; makes a run repeatable"),
        ("--weber", _within(float, 0, 1), 0.1, "the bound to validate under, beside the strict one"),
        ("--hold-back", _within(float, 0.01, 0.5), 0.2, "the share of runs kept for validation"),
        (
            "--synthetic-share",
            _within(float, 0, 1),
            0.3,
            "the share of synthetic runs, which keep it general",
        ),
        ("--seed", _within(int, 0, 2**32), 0, "for every random choice"),
    ):
        add(flag, type=kind, default=default, metavar="N", help=f"{meaning} (default: {default})")
    add("--json", type=Path, metavar="FILE", help="write the closing comparison here too")


def run(arguments: argparse.Namespace) -> None:
    from a2hapd.codec.model import DEFAULT_MODEL, read_model
    from a2hapd.traces.reader import load_trace
    from a2hapd.training.validation import hold_back, packet_rate

    checkpoint = _check_outputs(arguments)
    default = read_model(DEFAULT_MODEL).weights
    start = None if arguments.fresh else read_model(arguments.model).weights if arguments.model else default
    training, validation = hold_back([load_trace(path) for path in arguments.traces], arguments.hold_back)
    if find_spec("torch") is None:
        raise UserError("training needs torch: pip install 'a2hapd[torch]'")
    from a2hapd.training.script import write_model
    from a2hapd.training.trainer import Plan, Trainer

    webers = tuple(dict.fromkeys((arguments.weber, 0.0)))
    limits = arguments.minutes * 60, arguments.rounds
    trainer = Trainer(
        Plan(training, validation, webers, arguments.synthetic_share, arguments.seed, *limits, checkpoint),
        start,
    )
    if arguments.resume:
        trainer.resume()
    seconds = [sum(map(len, traces)) / 1000 for traces in (training, validation)]
    print(
        f"Training on {seconds[0]:.0f} s of traces, on the {trainer.device.replace('cuda', 'gpu').upper()}."
    )
    print(f"Validating on {seconds[1]:.0f} s: {', '.join(trace.name for trace in validation)}", flush=True)
    _show_progress(trainer)

    rivals = {"new model": trainer.kept} | ({"starting model": start} if arguments.model else {})
    rivals |= {"default model": default, "linear": None, "hold": None}
    rates = {
        name: [packet_rate(weights, name if weights is None else "varxhap", w, validation) for w in webers]
        for name, weights in rivals.items()
    }
    about = {
        "started_from": "random weights" if arguments.fresh else (arguments.model or DEFAULT_MODEL).name,
        "rounds": trainer.kept_round,
        "training_s": seconds[0],
        "validation_s": seconds[1],
        "webers": webers,
        "packets_per_s": rates,
    }
    write_model(arguments.output, trainer.kept, about)
    if arguments.json:
        with replacing(arguments.json) as file:
            file.write(json.dumps(about, indent=2).encode() + b"\n")

    print(f"\n{'Packets a second, held-back runs':34}" + "".join(f"{f'--weber {w:g}':>14}" for w in webers))
    for name, row in rates.items():
        print(f"{name:34}" + "".join(f"{rate:14.1f}" for rate in row))
    if not trainer.kept_round:
        print("\nNo round did better under every bound, so the new model is the starting one.")
    print(f"\nWrote {arguments.output}. Give it to both daemons with --model.")


def _check_outputs(arguments: argparse.Namespace) -> Path:
    """Returns the checkpoint's path."""
    from a2hapd.codec.model import read_model

    output: Path = arguments.output
    check_replaceable(output, "PK", "a model")
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    check_replaceable(checkpoint, "PK", "a checkpoint")
    if arguments.json:
        check_replaceable(arguments.json, "{", "a JSON summary")
    paths = [path.resolve() for path in (output, checkpoint, arguments.json, arguments.model) if path]
    if len(set(paths)) < len(paths):
        raise UserError("--output, --json and --model must be different files")
    if output.is_file() and output.stat().st_size:
        try:
            read_model(output)
        except UserError:
            raise UserError(
                f"{output} exists and is not a model of this release; choose another name"
            ) from None
    return checkpoint


def _show_progress(trainer: "Trainer") -> None:
    from rich.progress import Progress

    def report(label: str, rates: list[float]) -> None:
        print(f"{label:>12}: {' and '.join(f'{rate:.1f}' for rate in rates)} packets a second", flush=True)

    report("at the start", trainer.start_rates)
    reported = 0
    try:
        with Progress(transient=True) as bar:
            task = bar.add_task("Training", total=1)
            for done, rates in trainer.run():
                bar.update(task, completed=done)
                if rates and int(done * 10) > reported:
                    reported = int(done * 10)
                    report(f"round {trainer.rounds}", rates)
    except KeyboardInterrupt:
        if trainer.rounds:
            print("Stopped. The same command with --resume goes on from the last round.")
        raise


def _within(kind: type[float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least:g} and {most:g}")
        return value

    return number
