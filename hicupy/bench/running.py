"""Run one variant, judge its result and read its time."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from hicupy import tools
from hicupy.bench.building import Built
from hicupy.bench.fields import Fields
from hicupy.bench.notation import expand
from hicupy.bench.processes import execute
from hicupy.bench.results import Outcome, Status
from hicupy.bench.suite import Case, Recipe, Suite, Variant
from hicupy.diagnostics import UsageError

_WRONG = re.compile(r"^WRONG\b:? *(.*)", re.MULTILINE)
_TIME = re.compile(r"^kernel_ms: *(\d{1,20}(?:\.\d*)?(?:e[-+]?\d\d?)?)\s*$", re.MULTILINE)


def run_case(suite: Suite, case: Case, builds: Mapping[Recipe, Built], timeout: float) -> Iterator[Outcome]:
    """One variant after another, each in an empty folder, so that none can pass on another's output."""
    with tools.scratch() as data:
        places = {**suite.places(case.folder), "data": data}
        prepared = None
        if case.prepare and any(builds[variant.recipe].status is Status.OK for variant in case.variants):
            prepared = execute(expand(case.prepare, places), data, {}, timeout)
        for variant in case.variants:
            built = builds[variant.recipe]
            if built.status is not Status.OK:
                yield Outcome(variant.name, variant.label, built.status, built.detail)
            elif prepared and prepared.problem:
                yield Outcome(variant.name, variant.label, Status.FAILED, f"'prepare': {prepared.account}")
            else:
                with tools.scratch() as work:
                    outcome = _run(suite, case, variant, {**places, "program": built.program}, work, timeout)
                yield outcome


def _run(
    suite: Suite, case: Case, variant: Variant, places: Mapping[str, object], work: Path, timeout: float
) -> Outcome:
    def untimed(status: Status, detail: str) -> Outcome:
        return Outcome(variant.name, variant.label, status, detail)

    profile, started = work / "hicupy-profile.json", time.monotonic()
    done = execute(expand(variant.run, places), work, {"HICUPY_PROFILE": str(profile)}, timeout)
    seconds = round(time.monotonic() - started, 3)
    if wrong := _WRONG.search(done.output):
        return untimed(Status.WRONG, wrong[1])
    if done.problem:
        return untimed(Status.FAILED, done.account)
    if case.check and (checked := execute(expand(case.check, places), work, {}, timeout)).problem:
        return untimed(Status.WRONG if checked.status == 1 else Status.FAILED, f"'check': {checked.account}")

    try:
        ms, device = _read_profile(profile, suite.time) if profile.exists() else (None, "")
    except (OSError, ValueError, RecursionError, UsageError) as error:
        return untimed(Status.FAILED, f"its profile cannot be read: {error}")
    if ms is None and (printed := _TIME.findall(done.output)):
        ms = float(printed[-1])
    if ms is None:
        return untimed(Status.FAILED, "it launched no kernel and printed no line 'kernel_ms: TIME'")
    return Outcome(variant.name, variant.label, Status.OK, "", ms, seconds, device)


def _read_profile(path: Path, measure: str) -> tuple[float | None, str]:
    """The kernels' time, and the device."""
    if not isinstance(content := json.loads(path.read_bytes()), dict):
        raise ValueError("it is not a JSON object")
    profile, times = Fields(Path(path.name), content), []
    for kernel in profile.rows("kernels"):
        if (total := kernel.amount("ms")) is None:
            kernel.fail("ms", "is missing")
        if measure == "total":
            times.append(total)
        elif (median := kernel.amount("median_ms")) is not None:
            times.append(median)
        else:
            times.append(total / (kernel.amount("launches") or 1))
    return sum(times) if times else None, profile.get("device", "")
