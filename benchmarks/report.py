"""Writes the tables of docs/benchmarks.md that compare brokers, and the chart of their rates.

The page itself keeps the figures, so a run of some rows leaves the others as they are.
"""

import re
from collections.abc import Sequence
from html import escape

from brokers import ROOT
from measuring import table_head, table_line

PAGE = ROOT / "docs" / "benchmarks.md"
CHART = ROOT / "docs" / "benchmarks.svg"
WIDTH, BARS_X, LONGEST_BAR, LINE_HEIGHT = 760, 270, 410, 19

Lines = list[list[str]]
"""The cells of a table's lines."""


def read_works(marker: str) -> dict[str, Lines]:
    """The lines of each work in a table. Only a work's first line names it."""
    works: dict[str, Lines] = {}
    for line in _between(marker).findall(PAGE.read_text())[0].splitlines()[2:]:
        work, *cells = (cell.strip() for cell in line.split("|")[1:-1])
        works.setdefault(work or next(reversed(works)), []).append(cells)
    return works


def write_table(marker: str, labels: Sequence[str], headings: Sequence[str], lines: Lines) -> None:
    table = "\n".join([table_head(labels, headings), *map(table_line, lines), ""])
    PAGE.write_text(_between(marker).sub(lambda _: table, PAGE.read_text(), count=1))


def write_chart(works: dict[str, Lines]) -> None:
    """A bar for each broker's rate, which is its first figure. Each work has its own scale."""
    shapes, y = [], 6
    for work, lines in works.items():
        y += LINE_HEIGHT + 8
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{escape(work)}</text>')
        rates = [float(rate.replace(",", "")) for _, rate, *_ in lines]
        for (broker, label, *_), rate in zip(lines, rates, strict=True):
            y += LINE_HEIGHT
            length = round(LONGEST_BAR * rate / max(rates))
            colour = "#0b6bcb" if broker.startswith("JunctionMQ") else "#a5adb8"
            shapes.append(
                f'<text x="{BARS_X - 8}" y="{y}" text-anchor="end">{escape(broker)}</text>'
                f'<rect x="{BARS_X}" y="{y - 11}" width="{length}" height="13" fill="{colour}"/>'
                f'<text x="{BARS_X + length + 6}" y="{y}">{label}/s</text>'
            )
    frame = (
        f'viewBox="0 0 {WIDTH} {y + 16}" width="{WIDTH}" font-family="sans-serif" font-size="13"'
    )
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>',
        "<title>Messages a second</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    CHART.write_text("\n".join([*head, *shapes, "</svg>\n"]))


def _between(marker: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- {marker} -->\n).*?(?=<!-- end -->)", re.DOTALL)
