"""`a2hapd report`: one HTML page about a record or a study."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from a2hapd.cli.cell_options import add_cell_options, add_worker_options, scenario_from, whole_number
from a2hapd.cli.options import CODEC, add_options, config_from
from a2hapd.cli.summary import check_outputs, write_json
from a2hapd.config import Config
from a2hapd.errors import UserError
from a2hapd.files import check_replaceable, replacing
from a2hapd.sim.limits import MAX_USERS, PAPER_BLER, PAPER_CAPACITY_BLOCKS

if TYPE_CHECKING:
    from a2hapd.report.page import Report

PAPER_USERS = 60
_FOR_RECORDS = {"traces", "output", "csv", "from_s", "to_s", "weber", "config", "set"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = (
        "a2hapd report RECORD [RECORD] [options]\n       a2hapd report --study [TRACE ...] [options]"
    )
    parser.description = "Write one HTML page about a file from --record, two hosts' records, or a study."
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("report.html"), metavar="FILE", help="default: report.html")
    add(
        "--csv",
        type=Path,
        metavar="FOLDER",
        help="also write the plots' data there; the page holds it anyway",
    )

    add = parser.add_argument_group("a record, or both hosts' records (also --weber)").add_argument
    add("--from", dest="from_s", type=float, default=-math.inf, metavar="SECONDS", help="show only from here")
    add("--to", dest="to_s", type=float, default=math.inf, metavar="SECONDS", help="show only up to here")

    add = parser.add_argument_group("a study").add_argument
    users = whole_number(1, MAX_USERS)
    add("--study", action="store_true", help="run the sweeps of the paper's figures 3 to 7, for every policy")
    add(
        "--users",
        type=users,
        default=PAPER_USERS,
        metavar="N",
        help="in figures 4 and 5 (default: %(default)s)",
    )
    add("--user-counts", type=_list_of(users), metavar="N,N,...", help="the points of figures 6 and 7")
    add("--blers", type=_list_of(_rate), metavar="P,P,...", help="the points of figure 4")
    add_cell_options(parser, f"the paper's, with {PAPER_CAPACITY_BLOCKS} blocks and BLER {PAPER_BLER}")
    add_worker_options(parser)
    add_options(parser, *(key for key in CODEC if key != "policy"), "playout_delay_ms", "duration", "json")
    parser.set_defaults(default_of=parser.get_default)


def run(arguments: Namespace) -> None:
    from a2hapd.report.figure import CSV_OPENING
    from a2hapd.report.page import FIRST_LINE, html_of

    config = config_from(arguments)
    check_replaceable(arguments.output, FIRST_LINE, "an earlier report")
    report = _of_study(arguments, config) if arguments.study else _of_records(arguments, config)
    with replacing(arguments.output) as file:
        file.write(html_of(report).encode(errors="replace"))
    print(report.as_text())
    print(f"Wrote {arguments.output}")
    if arguments.csv:
        arguments.csv.mkdir(parents=True, exist_ok=True)
        for figure in report.figures:
            check_replaceable(path := arguments.csv / f"{figure.name}.csv", CSV_OPENING, "a plot's data")
            with replacing(path) as file:
                file.write(figure.as_csv().encode())


def _of_records(arguments: Namespace, config: Config) -> "Report":
    from a2hapd.report.record import record_report
    from a2hapd.report.run import read_run

    for key, value in vars(arguments).items():
        if key not in _FOR_RECORDS and value != arguments.default_of(key) and not callable(value):
            raise UserError(f"--{key.replace('_', '-')} goes with --study")
    if not 1 <= len(arguments.traces) <= 2:
        raise UserError("name one record, or the operator's and the teleoperator's; or give --study")
    joined = read_run(arguments.traces, arguments.from_s, arguments.to_s)
    return record_report(joined, " and ".join(path.name for path in arguments.traces), config.weber)


def _of_study(arguments: Namespace, config: Config) -> "Report":
    from a2hapd.report.study import study_report
    from a2hapd.report.sweeps import run_sweeps
    from a2hapd.sim.workers import open_workers

    if math.isfinite(arguments.from_s) or math.isfinite(arguments.to_s):
        raise UserError("--from and --to go with a record, not with --study")
    check_outputs(config, arguments.config, arguments.ran, *arguments.traces)
    scenario = scenario_from(arguments, config, capacity_blocks=PAPER_CAPACITY_BLOCKS, bler=PAPER_BLER)
    scenario = replace(scenario, users=arguments.users)
    with open_workers(arguments.jobs, arguments.dask) as workers:
        study = run_sweeps(scenario, workers, arguments.user_counts, arguments.blers)
    write_json(study, config)
    return study_report(study, scenario)


def _list_of(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def numbers(text: str) -> list[Any]:
        return sorted({parse(part.strip()) for part in text.split(",")})

    return numbers


def _rate(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise ArgumentTypeError(f"needs rates above 0 and up to 1, not {text!r}")
    return float(text)
