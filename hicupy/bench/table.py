"""The results as a table, with a column for each variant."""

import sys
from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hicupy.bench.results import Outcome, Results, Row, Status, format_ms, share

_WIDE = 1000


def print_table(results: Results, earlier: Results | None = None) -> None:
    """`earlier` is a saved run to compare with."""
    rows = [row for row in results.cases if any(o.status is not Status.LEFT_OUT for o in row.outcomes)]
    subject = next(iter(results.shown), "")
    columns = {"case": [Text(row.name) for row in rows], "size": [Text(row.size) for row in rows]}
    for variant in results.shown:
        columns[f"{variant} ms"] = [_time(row.outcome(variant)) for row in rows]
    columns["rate"] = [
        _rate(row, row.best_ms if row.name == results.bandwidth else row.ms(subject)) for row in rows
    ]
    if subject != results.reference:
        columns[f"of {results.reference}"] = [_percent(r.ms(results.reference), r.ms(subject)) for r in rows]
    columns[f"of {results.bandwidth}"] = [_percent(results.bandwidth_ms(r), r.ms(subject)) for r in rows]
    if earlier:
        columns["of saved"] = [_percent(earlier.earlier_ms(r, subject), r.ms(subject)) for r in rows]
    legend = "the median of a launch" if results.time == "median" else "the sum over all launches"
    notes = [f"Kernel time is {legend}. Rates and shares are those of {subject}."]
    if earlier and (
        shares := [s for r in rows if (s := share(earlier.earlier_ms(r, subject), r.ms(subject)))]
    ):
        notes.append(
            f"Its time is {1 / geometric_mean(shares):.2f} times the saved run's, as a geometric mean."
        )
    show(results, columns, [*notes, *saved_notes(results, earlier)])


def saved_notes(results: Results, earlier: Results | None) -> list[str]:
    if not earlier:
        return []
    notes = [f"The saved run is from {earlier.date} ({earlier.heading})."]
    if not any(earlier.earlier_ms(row, o.variant) for row in results.cases for o in row.outcomes if o.ms):
        notes.append("It has no time for any of these variants at these sizes.")
    elif earlier.measured_on != results.measured_on:
        notes.append("It was measured on another device.")
    return notes


def show(results: Results, columns: Mapping[str, Sequence[Text]], notes: Sequence[str]) -> None:
    """Empty columns are dropped."""
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in columns:
        left = heading in ("case", "variant")
        table.add_column(Text(heading), justify="left" if left else "right", overflow="fold")
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    # A pipe has no width, and rich would assume 80 columns.
    console = Console(width=None if sys.stdout.isatty() else _WIDE)
    console.print(Text(results.heading, style="bold"))
    console.print(table)
    for note in notes:
        console.print(Text(note, style="dim"))


def _time(outcome: Outcome | None) -> Text:
    if not outcome or outcome.status is Status.LEFT_OUT:
        return Text()
    label = f"{outcome.label} " * (outcome.label != outcome.variant)
    if outcome.ms is None:
        return Text(label + outcome.status.upper(), style="bold red")
    return Text(label + format_ms(outcome.ms))


def _rate(row: Row, ms: float | None) -> Text:
    amount, unit = (row.bytes, "GB/s") if row.bytes else (row.operations, "Gop/s")
    if not (amount and ms):
        return Text()
    rate = amount / ms / 1e6
    return Text(f"{rate:,.0f} {unit}" if rate >= 100 else f"{rate:.3g} {unit}")


def _percent(yardstick_ms: float | None, ms: float | None) -> Text:
    return Text("" if (fraction := share(yardstick_ms, ms)) is None else f"{fraction:.0%}")
