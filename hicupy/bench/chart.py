"""The results as a bar chart. Each case is drawn against the best yardstick that it has."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from hicupy import tools
from hicupy.bench.results import Outcome, Results, Row, Status, format_ms, share

# Okabe and Ito's colours, which colour-blind readers can tell apart, with a grey for the second.
_COLOURS = ("#0072b2", "#999999", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
# Names are not formulas, and the same results give the same file.
_STYLE: dict[Any, Any] = {"font.size": 9, "text.parse_math": False, "svg.hashsalt": "hicupy"}
_INCHES_A_BAR, _GAP = 0.15, 0.7

_Measured = tuple[Row, float | None]  # with its yardstick's milliseconds


def write_chart(results: Results, path: Path) -> None:
    panels = _panels(results)
    colours = {variant: _COLOURS[n % len(_COLOURS)] for n, variant in enumerate(results.variants)}
    heights = [sum(len(_drawn(results, row)) + _GAP for row, _ in rows) for rows in panels.values()]
    with matplotlib.rc_context(_STYLE):
        size = (8, 0.7 + 0.55 * len(panels) + _INCHES_A_BAR * sum(heights))
        figure = Figure(figsize=size, layout="constrained")
        figure.suptitle(results.heading)
        if panels:
            grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
            for axes, (yardstick, rows) in zip(grid[:, 0], panels.items(), strict=True):
                _draw(axes, results, rows, colours)
                axes.set_title(f"speed as a share of {yardstick}", loc="left", fontsize=9, weight="bold")
            keys = [Patch(color=colours[variant], label=variant) for variant in _timed(results)]
            figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
        kind = path.suffix[1:].lower()
        with tools.replacing(path) as partial:
            figure.savefig(partial, format=kind, dpi=130, metadata={"Date": None} if kind == "svg" else {})


def _panels(results: Results) -> dict[str, list[_Measured]]:
    recorded = f"{results.recorded} (recorded){_mean(results)}"
    names = (recorded, results.reference, f"{results.bandwidth} bandwidth", "the fastest variant")
    panels: dict[str, list[_Measured]] = {name: [] for name in names}
    rows = [row for row in results.cases if _drawn(results, row)]
    for row in [row for row in rows if row.name != results.bandwidth] or rows:
        yardsticks = (
            results.comparable_ms(row),
            row.ms(results.reference),
            results.bandwidth_ms(row),
            row.best_ms,
        )
        first = next((n for n, ms in enumerate(yardsticks) if ms), -1)
        panels[names[first]].append((row, yardsticks[first]))
    return {name: rows for name, rows in panels.items() if rows}


def _mean(results: Results) -> str:
    subject = next(iter(_timed(results)), "")
    speeds = list(results.against_recorded(subject).values())
    if len(speeds) < 2 or not all(speeds):
        return ""
    return f"; the geometric mean of {subject} is {geometric_mean(filter(None, speeds)):.0%}"


def _timed(results: Results) -> list[str]:
    return [
        variant
        for variant in results.shown
        if any(_is_drawn(results, row.outcome(variant)) for row in results.cases)
    ]


def _is_drawn(results: Results, outcome: Outcome | None) -> bool:
    """The bars are kernel speeds, which a program without kernels does not have."""
    if not outcome or outcome.variant == results.baseline:
        return bool(outcome and outcome.ms)
    return outcome.ms is not None or outcome.status in (Status.WRONG, Status.FAILED)


def _drawn(results: Results, row: Row) -> list[Outcome]:
    outcomes = map(row.outcome, results.variants)
    return [outcome for outcome in outcomes if outcome and _is_drawn(results, outcome)]


def _draw(axes: Axes, results: Results, rows: Sequence[_Measured], colours: dict[str, str]) -> None:
    place, middles, longest = 0.0, [], 1.0
    for row, yardstick_ms in rows:
        outcomes = _drawn(results, row)
        middles.append(place + (len(outcomes) - 1) / 2)
        for outcome in outcomes:
            length = share(yardstick_ms, outcome.ms) or 0.0
            text = outcome.status.upper() if outcome.ms is None else f"{format_ms(outcome.ms)} ms"
            text = f"{length:.2f}x, {text}" if length and results.comparable_ms(row) else text
            text += f", {outcome.label}" * (outcome.label != outcome.variant)
            bar = axes.barh(place, length, height=0.9, color=colours[outcome.variant])
            axes.bar_label(bar, [text], padding=3, fontsize=7, color="red" if outcome.ms is None else "black")
            place, longest = place + 1, max(longest, length)
        place += _GAP
    axes.axvline(1, color="#cccccc", linewidth=0.8, zorder=0)
    axes.set_yticks(middles, [row.name for row, _ in rows])
    axes.set(xlim=(0, longest * 1.2), ylim=(place - 0.5 - _GAP / 2, -0.5 - _GAP / 2))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
