"""a2hapd report"""

import argparse
import math
from pathlib import Path

from a2hapd.errors import UserError
from a2hapd.files import check_replaceable, replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="a record, or both hosts' records")
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("report.html"),
        metavar="FILE",
        help="(default: report.html)",
    )
    add(
        "--csv",
        type=Path,
        metavar="FOLDER",
        help="also write the plots' data there; the page holds it anyway",
    )
    add(
        "--from",
        dest="from_s",
        type=float,
        default=-math.inf,
        metavar="SECONDS",
        help="start of the part to show",
    )
    add("--to", dest="to_s", type=float, default=math.inf, metavar="SECONDS", help="its end")
    add("--weber", type=float, default=0.1)


def run(arguments: argparse.Namespace) -> None:
    from a2hapd.report.figure import CSV_OPENING
    from a2hapd.report.page import FIRST_LINE, html_of
    from a2hapd.report.record import record_report
    from a2hapd.report.run import read_run

    check_replaceable(arguments.output, FIRST_LINE, "an earlier report")
    if not 1 <= len(arguments.files) <= 2:
        raise UserError("name one record, or the operator's and the teleoperator's")
    joined = read_run(arguments.files, arguments.from_s, arguments.to_s)
    report = record_report(joined, " and ".join(path.name for path in arguments.files), arguments.weber)

    with replacing(arguments.output) as file:
        file.write(html_of(report).encode(errors="replace"))
    if arguments.csv:
        arguments.csv.mkdir(parents=True, exist_ok=True)
        for figure in report.figures:
            check_replaceable(path := arguments.csv / f"{figure.name}.csv", CSV_OPENING, "a plot's data")
            with replacing(path) as file:
                file.write(figure.as_csv().encode())
    for label, value, remark in report.highlights:
        print(f"{label}: {value} ({remark})")
    print(f"Wrote {arguments.output}")
