"""The results of a suite of whole programs, as a table with a line for each variant."""

from statistics import geometric_mean

from rich.text import Text

from hicupy.bench.results import Outcome, Results, Row, Status, format_ms, share
from hicupy.bench.table import saved_notes, show

_KERNEL, _AGAINST_RECORDED = "kernel ms", "vs recorded"


def print_programs_table(results: Results, earlier: Results | None = None) -> None:
    """`earlier` is a saved run to compare with."""
    lines: list[dict[str, str]] = []
    for row in results.cases:
        ran = [outcome for outcome in row.outcomes if outcome.status is not Status.LEFT_OUT]
        own = [_line(results, earlier, row, outcome) for outcome in ran]
        if own and row.recorded_ms:
            own.append({"variant": "(recorded)", _KERNEL: format_ms(row.recorded_ms)})
        if own:
            own[0] = {"case": row.name, "size": row.size, **own[0]}
        lines += own
    headings = dict.fromkeys(heading for line in lines for heading in line)
    columns = {heading: [_cell(line.get(heading, "")) for line in lines] for heading in headings}
    show(results, columns, [*_notes(results), *saved_notes(results, earlier), *_means(results)])


def _line(results: Results, earlier: Results | None, row: Row, outcome: Outcome) -> dict[str, str]:
    ms, variant, reference = outcome.ms, outcome.variant, results.reference
    faulty = outcome.status in (Status.WRONG, Status.FAILED)
    seconds = "" if outcome.wall_seconds is None else f"{outcome.wall_seconds:.3f}"
    return {
        "variant": outcome.label,
        _KERNEL: outcome.status.upper() if faulty else _ms(ms),
        _AGAINST_RECORDED: _times(share(results.comparable_ms(row), ms)),
        f"vs {reference}": _times(share(row.ms(reference), ms), 3) if variant != reference else "",
        "vs saved": _times(share(earlier.earlier_ms(row, variant), ms), 3) if earlier else "",
        "regions": _whole(outcome.launches),
        "transfer ms": _ms(outcome.transfer_ms),
        "MB": "" if outcome.transfer_bytes is None else f"{outcome.transfer_bytes / 1e6:.1f}",
        "whole run s": f"> {seconds}" if outcome.status is Status.STOPPED else seconds,
        "speed-up": _speed_up(row.outcome(results.baseline), outcome),
        "runs": _whole(outcome.runs) + " cold" * bool(outcome.runs and not outcome.warmed_up),
        "directives": _whole(outcome.directives),
    }


def _speed_up(baseline: Outcome | None, outcome: Outcome) -> str:
    if not baseline or baseline is outcome:
        return ""
    ratio = _times(share(baseline.wall_seconds, outcome.wall_seconds))
    return f"> {ratio}" if ratio and baseline.status is Status.STOPPED else ratio


def _notes(results: Results) -> list[str]:
    legend = "the median of a launch" if results.time == "median" else "the sum over all launches"
    notes = [
        f"Kernel time is {legend}. Times are the median of the runs; a cold run had no warm-up before it."
    ]
    if results.baseline in results.shown:
        notes.append(
            f"The speed-up is that of the whole run, files and start-up included, over {results.baseline}."
        )
    elif results.baseline:
        notes.append(f"There is no speed-up, because {results.baseline} was not run.")
    if any(outcome.status is Status.STOPPED for outcome in results.outcomes):
        notes.append(
            f"'>' is a bound: {results.baseline} was stopped at --baseline-limit, and so was not checked."
        )
    if any(row.recorded_ms for row in results.cases):
        notes.append(f"(recorded) is {results.recorded} on {results.recorded_device}. It was not run here.")
        if results.measured_on != results.recorded_device:
            notes.append("This run used another device, so nothing is compared with it.")
    return notes


def _means(results: Results) -> list[str]:
    notes = []
    for variant in results.shown:
        found = results.against_recorded(variant)
        speeds = {name: speed for name, speed in found.items() if speed}
        if len(found) < 2 or not speeds:
            continue
        lowest = min(speeds, key=speeds.__getitem__)
        note = f"{variant} {_AGAINST_RECORDED}: geometric mean {_times(geometric_mean(speeds.values()))}"
        note += f" over {len(speeds)} of {len(found)} cases, lowest {_times(speeds[lowest])} ({lowest})"
        missing = [name for name in found if name not in speeds]
        notes.append(note + f"; no time for {', '.join(missing)}" * bool(missing) + ".")
    return notes


def _cell(text: str) -> Text:
    return Text(text, style="bold red" if text in ("WRONG", "FAILED") else "")


def _ms(ms: float | None) -> str:
    return "" if ms is None else format_ms(ms)


def _times(ratio: float | None, decimals: int = 2) -> str:
    return "" if ratio is None else f"{ratio:.{decimals if ratio < 10 else 1}f}x"


def _whole(count: float | None) -> str:
    return "" if count is None else f"{count:.0f}"
