"""What a run found, the shares that follow from it, and its JSON file."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from hicupy import tools
from hicupy.bench.fields import Fields
from hicupy.diagnostics import UsageError

VERSION = 1


class Status(StrEnum):
    OK = "ok"
    WRONG = "wrong"
    FAILED = "failed"
    STOPPED = "stopped"  # the baseline, at its time limit
    LEFT_OUT = "left out"


@dataclass(frozen=True)
class Outcome:
    variant: str
    label: str
    status: Status
    detail: str = ""
    ms: float | None = None  # only a right result has a time
    wall_seconds: float | None = None
    device: str = ""
    launches: float | None = None
    transfer_ms: float | None = None
    transfer_bytes: float | None = None
    runs: float | None = None  # that the times are the median of
    warmed_up: bool = False
    directives: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    benchmark: str
    size: str
    bytes: float | None
    operations: float | None
    outcomes: tuple[Outcome, ...]
    recorded_ms: float | None = None

    def outcome(self, variant: str) -> Outcome | None:
        return next((outcome for outcome in self.outcomes if outcome.variant == variant), None)

    def ms(self, variant: str) -> float | None:
        return outcome.ms if (outcome := self.outcome(variant)) else None

    @property
    def best_ms(self) -> float | None:
        return min((outcome.ms for outcome in self.outcomes if outcome.ms), default=None)


@dataclass(frozen=True)
class Results:
    hicupy: str
    suite: str
    date: str
    backend: str
    size: str
    time: str
    flags: tuple[str, ...]
    variants: tuple[str, ...]
    reference: str
    bandwidth: str
    cases: tuple[Row, ...]
    baseline: str = ""
    device: str = ""
    recorded: str = ""
    recorded_device: str = ""
    datasets: str = ""

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for row in self.cases for outcome in row.outcomes]

    @property
    def passed(self) -> bool:
        return all(outcome.status not in (Status.WRONG, Status.FAILED) for outcome in self.outcomes)

    @property
    def shown(self) -> list[str]:
        """The variants that ran, or tried to, in any case."""
        present = {outcome.variant for outcome in self.outcomes if outcome.status is not Status.LEFT_OUT}
        return [variant for variant in self.variants if variant in present]

    @property
    def measured_on(self) -> str:
        return self.device or next((outcome.device for outcome in self.outcomes if outcome.device), "")

    @property
    def heading(self) -> str:
        size = f"data sets from {self.datasets}" if self.datasets else f"size {self.size}"
        parts = [self.measured_on, f"{self.backend} back end", size, " ".join(self.flags)]
        return f"{self.suite}: {', '.join(filter(None, parts))}"

    def comparable_ms(self, row: Row) -> float | None:
        """The row's recorded time, if it is from the card that this run used."""
        return row.recorded_ms if self.measured_on == self.recorded_device else None

    def against_recorded(self, variant: str) -> dict[str, float | None]:
        """The variant's speed by case. A case in which it has no time is listed too."""
        rows = [row for row in self.cases if self.comparable_ms(row) and row.outcome(variant)]
        return {row.name: share(row.recorded_ms, row.ms(variant)) for row in rows}

    def earlier_ms(self, row: Row, variant: str) -> float | None:
        """The time that these results have for a row of another run."""
        same = (other for other in self.cases if (other.name, other.size) == (row.name, row.size))
        return next((other.ms(variant) for other in same), None)

    def bandwidth_ms(self, row: Row) -> float | None:
        """How long the row's bytes take at the rate that the bandwidth case reached."""
        limit = next((other for other in self.cases if other.name == self.bandwidth), None)
        if not (limit and limit.bytes and limit.best_ms and row.bytes) or row.name == limit.name:
            return None
        return limit.best_ms * row.bytes / limit.bytes


def share(yardstick_ms: float | None, ms: float | None) -> float | None:
    """A speed, as a fraction of the yardstick's."""
    return yardstick_ms / ms if yardstick_ms and ms else None


def format_ms(ms: float) -> str:
    return f"{ms:.{0 if ms >= 1000 else 1 if ms >= 100 else 2 if ms >= 10 else 3 if ms >= 0.1 else 4}f}"


def save(results: Results, path: Path) -> None:
    with tools.replacing(path) as partial:
        partial.write_text(json.dumps({"version": VERSION, **asdict(results)}, indent=1) + "\n")


def load(path: Path) -> Results:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or "cases" not in content:
        raise UsageError(f"{path} is neither a suite's folder nor a file written by 'hicupy bench --json'")
    top = Fields(path, content)
    if (version := top.need("version", int)) != VERSION:
        top.fail("version", f"is {version}, and this hicupy reads version {VERSION}")
    return Results(
        hicupy=top.need("hicupy", str),
        suite=top.need("suite", str),
        date=top.need("date", str),
        backend=top.need("backend", str),
        size=top.need("size", str),
        time=top.need("time", str),
        flags=tuple(top.strings("flags")),
        variants=tuple(top.strings("variants")),
        reference=top.get("reference", ""),
        bandwidth=top.get("bandwidth", ""),
        cases=tuple(map(_row, top.rows("cases"))),
        baseline=top.get("baseline", ""),
        device=top.get("device", ""),
        recorded=top.get("recorded", ""),
        recorded_device=top.get("recorded_device", ""),
        datasets=top.get("datasets", ""),
    )


def _row(fields: Fields) -> Row:
    name, benchmark, size = (fields.need(key, str) for key in ("name", "benchmark", "size"))
    outcomes = tuple(map(_outcome, fields.rows("outcomes")))
    work = fields.amount("bytes"), fields.amount("operations")
    return Row(name, benchmark, size, *work, outcomes, fields.amount("recorded_ms"))


def _outcome(fields: Fields) -> Outcome:
    variant, label, status = (fields.need(key, str) for key in ("variant", "label", "status"))
    if status not in list(Status):
        fields.fail("status", f"must be one of {', '.join(Status)}")
    ms, seconds = fields.amount("ms"), fields.amount("wall_seconds")
    if ms is not None and status != Status.OK:
        fields.fail("ms", "must be null unless the status is ok")
    if seconds is not None and status not in (Status.OK, Status.STOPPED):
        fields.fail("wall_seconds", "must be null unless the status is ok or stopped")
    if ms is None and seconds is None and status in (Status.OK, Status.STOPPED):
        fields.fail("ms", f"or 'wall_seconds' must be a number if the status is {status}")
    return Outcome(
        variant,
        label,
        Status(status),
        fields.get("detail", ""),
        ms,
        seconds,
        fields.get("device", ""),
        fields.amount("launches"),
        fields.amount("transfer_ms"),
        fields.amount("transfer_bytes"),
        fields.amount("runs"),
        fields.get("warmed_up", False),
        fields.amount("directives"),
    )
