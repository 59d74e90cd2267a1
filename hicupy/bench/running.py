"""Run a case's variants, judge each run's result and read its times."""

import hashlib
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from hicupy import tools
from hicupy.bench.building import Built
from hicupy.bench.fields import Fields
from hicupy.bench.inputs import Inputs
from hicupy.bench.notation import expand
from hicupy.bench.processes import Finished, execute
from hicupy.bench.results import Outcome, Status
from hicupy.bench.suite import Case, Recipe, Suite, Variant
from hicupy.diagnostics import UsageError

_WRONG = re.compile(r"^WRONG\b:? *(.*)", re.MULTILINE)
_NUMBER = r" *(\d{1,20}(?:\.\d*)?(?:e[-+]?\d\d?)?)\s*$"
_PROFILE = "hicupy-profile.json"
# A variant is run again only while all its runs fit in this.
REPEAT_SECONDS = 2.5


@dataclass(frozen=True)
class Limits:
    timeout: float
    baseline: float
    runs: int | None  # asked for, and so made however long they take


def run_case(
    suite: Suite, case: Case, builds: Mapping[Recipe, Built], inputs: Inputs, limits: Limits
) -> Iterator[Outcome]:
    runner = _Runner(suite, case, inputs, limits)
    for variant in case.variants:
        built = builds[variant.recipe]
        if built.status is not Status.OK:
            yield Outcome(variant.name, variant.label, built.status, built.detail)
        elif inputs.status is not Status.OK:
            yield Outcome(variant.name, variant.label, inputs.status, inputs.detail)
        else:
            yield runner.measure(variant, built.program)


class _Runner:
    def __init__(self, suite: Suite, case: Case, inputs: Inputs, limits: Limits) -> None:
        self._suite, self._case, self._inputs, self._limits = suite, case, inputs, limits
        self._places = inputs.places(suite, case)
        self._accepted: set[bytes] = set()

    def measure(self, variant: Variant, program: Path) -> Outcome:
        """Every run must be right. The first of several is a warm-up."""
        runs: list[Outcome] = []
        while not runs or self._runs_again(variant, runs):
            # An empty folder each time, so that no run can pass on another's output.
            with tools.scratch() as work:
                runs.append(self._run(variant, program, work))
            if runs[-1].status is not Status.OK:
                return runs[-1]
        timed = runs[1:] or runs
        return replace(
            timed[0],
            ms=_median([run.ms for run in timed]),
            wall_seconds=_median([run.wall_seconds for run in timed]),
            transfer_ms=_median([run.transfer_ms for run in timed]),
            runs=len(timed),
            warmed_up=len(runs) > 1,
        )

    def _runs_again(self, variant: Variant, runs: Sequence[Outcome]) -> bool:
        if self._limits.runs and variant.name != self._suite.baseline:
            return len(runs) <= self._limits.runs
        seconds = [run.wall_seconds or 0 for run in runs]
        return (
            self._suite.runs > 1
            and len(runs) <= self._suite.runs
            and sum(seconds) + seconds[-1] <= REPEAT_SECONDS
        )

    def _run(self, variant: Variant, program: Path, work: Path) -> Outcome:
        def untimed(status: Status, detail: str) -> Outcome:
            return Outcome(variant.name, variant.label, status, detail)

        is_baseline = variant.name == self._suite.baseline
        limit = self._limits.baseline if is_baseline else self._limits.timeout
        command = expand(variant.run, {**self._places, "program": program}) + self._inputs.arguments
        started = time.monotonic()
        done = execute(command, work, {"HICUPY_PROFILE": str(work / _PROFILE)}, limit)
        seconds = round(time.monotonic() - started, 3)
        if done.overdue and is_baseline:
            detail = f"still running after {limit:g} s; --baseline-limit allows more"
            return replace(untimed(Status.STOPPED, detail), wall_seconds=limit)
        if wrong := _WRONG.search(done.output):
            return untimed(Status.WRONG, wrong[1])
        if done.problem:
            return untimed(Status.FAILED, done.account)
        if refusal := self._refusal(work):
            return untimed(
                Status.WRONG if refusal.status == 1 else Status.FAILED, f"'check': {refusal.account}"
            )

        outcome = replace(untimed(Status.OK, ""), wall_seconds=seconds)
        try:
            if (work / _PROFILE).exists():
                outcome = _with_profile(outcome, work / _PROFILE, self._suite.time)
        except (OSError, ValueError, RecursionError, UsageError) as error:
            return untimed(Status.FAILED, f"its profile cannot be read: {error}")
        if outcome.ms is None:
            ms, transfer_ms = (_printed(name, done.output) for name in ("kernel_ms", "transfer_ms"))
            outcome = replace(outcome, ms=ms, transfer_ms=transfer_ms)
        if outcome.ms is None and not self._suite.baseline:
            return untimed(Status.FAILED, "it launched no kernel and printed no line 'kernel_ms: TIME'")
        return outcome

    def _refusal(self, work: Path) -> Finished | None:
        """A check can take longer than the run, so files that it has accepted are not checked again."""
        if not self._case.check:
            return None
        if (files := _digest(work)) and files in self._accepted:
            return None
        if (
            checked := execute(expand(self._case.check, self._places), work, {}, self._limits.timeout)
        ).problem:
            return checked
        self._accepted.add(files)
        return None


def _digest(work: Path) -> bytes:
    """Empty if the run left no file."""
    parts = []
    for path in sorted(work.rglob("*")):
        if path.is_file() and path.name != _PROFILE:
            with path.open("rb") as file:
                parts.append(bytes(path.relative_to(work)) + hashlib.file_digest(file, "sha256").digest())
    return b"".join(parts)


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _printed(name: str, output: str) -> float | None:
    found = re.findall(f"^{name}:{_NUMBER}", output, re.MULTILINE)
    return float(found[-1]) if found else None


def _with_profile(outcome: Outcome, path: Path, measure: str) -> Outcome:
    if not isinstance(content := json.loads(path.read_bytes()), dict):
        raise ValueError("it is not a JSON object")
    profile, times, launches = Fields(Path(path.name), content), [], 0.0
    for kernel in profile.rows("kernels"):
        if (total := kernel.amount("ms")) is None:
            kernel.fail("ms", "is missing")
        launches += kernel.amount("launches") or 0
        if measure == "total":
            times.append(total)
        elif (typical := kernel.amount("median_ms")) is not None:
            times.append(typical)
        else:
            times.append(total / (kernel.amount("launches") or 1))

    def both_ways(unit: str) -> float | None:
        amounts = [profile.amount(f"{unit}_to_{side}") for side in ("device", "host")]
        return None if amounts == [None, None] else sum(amount or 0 for amount in amounts)

    return replace(
        outcome,
        ms=sum(times) if times else None,
        device=profile.get("device", ""),
        launches=int(launches) or None,
        transfer_ms=both_ways("ms"),
        transfer_bytes=both_ways("bytes"),
    )
