"""Lays out a report. The page has no script and fetches nothing."""

from base64 import b64encode
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files

from a2hapd import __version__
from a2hapd.report.drawing import svg_of
from a2hapd.report.figure import Figure

FIRST_LINE = "<!doctype html><!-- a2hapd report -->"


@dataclass(frozen=True)
class Report:
    """All of it is plain text, never markup."""

    title: str
    subject: str
    figures: list[Figure]
    highlights: list[tuple[str, str, str]] = field(default_factory=list)  # label, figure, remark
    table: list[list[str]] = field(default_factory=list)  # the first row is its header
    notes: list[str] = field(default_factory=list)

    def as_text(self) -> str:
        """The table, or else the highlights, for a terminal."""
        rows = self.table or self.highlights
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def html_of(report: Report) -> str:
    cards = "".join(
        f"<div><dt>{escape(label)}</dt><dd>{escape(figure)}<small>{escape(remark)}</small></dd></div>"
        for label, figure, remark in report.highlights
    )
    rows = "".join(
        f"<tr>{_each('td' if number else 'th', row)}</tr>" for number, row in enumerate(report.table)
    )
    return f"""{FIRST_LINE}
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(report.title)}: {escape(report.subject)}</title>
<style>{files("a2hapd.report").joinpath("page.css").read_text(encoding="utf-8")}</style>
<main>
<header><h1>{escape(report.title)}</h1><p>{escape(report.subject)}</p></header>
{cards and f"<dl>{cards}</dl>"}
{rows and f"<div class=wide><table>{rows}</table></div>"}
<ul>{_each("li", report.notes)}</ul>
{"".join(map(_section, report.figures))}
<footer>a2hapd {__version__}</footer>
</main>
</html>
"""


def _each(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _section(figure: Figure) -> str:
    link = f"data:text/csv;charset=utf-8;base64,{b64encode(figure.as_csv().encode()).decode()}"
    return f"""<section id="{figure.name}">
<h2>{escape(figure.title)}</h2><a download="{figure.name}.csv" href="{link}">Download CSV</a>
<p>{escape(figure.caption)}</p>
<div class="wide" role="img" aria-label="{escape(figure.title)}">{svg_of(figure)}</div>
</section>
"""
