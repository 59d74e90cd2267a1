"""One run of a suite: choose the cases and variants, build them all, then run them one at a time."""

import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from hicupy import __version__, tools
from hicupy.backends.targets import Target, gpu_name
from hicupy.bench.building import Builder, Built
from hicupy.bench.directives import count_directives
from hicupy.bench.inputs import Inputs, prepare_all
from hicupy.bench.progress import progress
from hicupy.bench.results import Outcome, Results, Row, Status, format_ms
from hicupy.bench.running import Limits, run_case
from hicupy.bench.suite import Case, Recipe, Suite, select
from hicupy.diagnostics import UsageError


@dataclass(frozen=True)
class Settings:
    names: Sequence[str]
    variants: Sequence[str]
    size: str
    flags: Sequence[str]
    build_folder: Path | None
    limits: Limits
    without: Sequence[str]
    datasets: Path | None


def choose_cases(suite: Suite, settings: Settings) -> list[Case]:
    """The bandwidth case comes first, and keeps its variants, if a chosen case is measured against it."""
    if settings.size not in suite.cases:
        raise UsageError(f"there is no size '{settings.size}'; choose from {', '.join(suite.cases)}")
    for name in (*settings.variants, *settings.without):
        if name not in suite.variants:
            raise UsageError(f"there is no variant '{name}'; choose from {', '.join(suite.variants)}")
    wanted = [name for name in settings.variants or suite.variants if name not in settings.without]
    if not wanted:
        raise UsageError("--without leaves no variant to run")
    if settings.datasets:
        _check_datasets(suite, settings.datasets)
    cases = [
        replace(case, variants=variants)
        for case in _named(suite, settings)
        if (variants := tuple(variant for variant in case.variants if variant.name in wanted))
    ]
    if not cases:
        raise UsageError(f"none of those cases has the variant {' or '.join(wanted)}")
    if any(case.bytes for case in cases):
        limit = [case for case in suite.cases[settings.size] if case.name == suite.bandwidth]
        cases = [*limit, *(case for case in cases if case.name != suite.bandwidth)]
    return cases


def _named(suite: Suite, settings: Settings) -> list[Case]:
    every = {case.name: case for cases in suite.cases.values() for case in cases}
    present = {case.name for case in suite.cases[settings.size]}
    for name in settings.names:
        if name in every and name not in present:
            sizes = [size for size, cases in suite.cases.items() if any(c.name == name for c in cases)]
            raise UsageError(f"{name} has no size '{settings.size}'; choose from {', '.join(sizes)}")
    return select(suite.cases[settings.size], settings.names)


def _check_datasets(suite: Suite, folder: Path) -> None:
    if not folder.is_dir():
        raise UsageError(f"--datasets: {folder} is not a folder")
    words = (word for cases in suite.cases.values() for case in cases for word in case.prepare)
    if not any("{datasets}" in word for word in words):
        raise UsageError(f"--datasets: the suite {suite.folder.name} makes all its own inputs")


def build_only(suite: Suite, target: Target, settings: Settings) -> bool:
    cases = choose_cases(suite, settings)
    with tools.scratch() as work:
        builds = _build(suite, cases, target, settings, work)
    for recipe, built in builds.items():
        if built.status is Status.FAILED:
            _say(f"{recipe.folder.name}, {recipe.variant}: {built.detail}")
        elif built.status is Status.OK:
            print(built.program)
    return all(built.status is not Status.FAILED for built in builds.values())


def measure(suite: Suite, target: Target, settings: Settings) -> Results:
    cases, rows = choose_cases(suite, settings), []
    with tools.scratch() as work:
        builds = _build(suite, cases, target, settings, work)
        inputs = _prepare(suite, cases, builds, settings, work / "data")
        with progress("running", sum(len(case.variants) for case in cases)) as advance:
            for case in cases:
                outcomes, given = [], inputs[case.name]
                ran = run_case(suite, case, builds, given, settings.limits)
                for variant, outcome in zip(case.variants, ran, strict=True):
                    _announce(case, outcome)
                    outcomes.append(replace(outcome, directives=count_directives(variant.recipe)))
                    advance()
                shutil.rmtree(given.folder, ignore_errors=True)
                # A recorded time belongs to the suite's own inputs.
                recorded_ms = None if settings.datasets else case.recorded_ms
                named = case.name, case.benchmark, given.size or case.size
                rows.append(Row(*named, case.bytes, case.operations, tuple(outcomes), recorded_ms))
    return Results(
        hicupy=__version__,
        suite=suite.folder.name,
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        backend=target.backend,
        size=settings.size,
        time=suite.time,
        flags=tuple(settings.flags),
        variants=suite.variants,
        reference=suite.reference,
        bandwidth=suite.bandwidth,
        cases=tuple(rows),
        baseline=suite.baseline,
        device=gpu_name() if target.backend == "cuda" else "",
        recorded=suite.recorded,
        recorded_device=suite.recorded_device,
        datasets=str(settings.datasets or ""),
    )


def _prepare(
    suite: Suite, cases: Sequence[Case], builds: Mapping[Recipe, Built], settings: Settings, folder: Path
) -> dict[str, Inputs]:
    """All before the first run, so that nothing else competes with a program that is being timed."""
    needed = [case for case in cases if any(builds[v.recipe].status is Status.OK for v in case.variants)]
    with progress("preparing", len(needed)) as advance:
        inputs = prepare_all(suite, needed, folder, settings.datasets, settings.limits.timeout, advance)
    absent = {name: given.detail for name, given in inputs.items() if given.status is Status.LEFT_OUT}
    if absent and len(absent) == len(cases):
        raise UsageError(f"there is nothing to run: {next(iter(absent.values()))}")
    for name, reason in absent.items():
        _say(f"hicupy: note: {name} is left out: {reason}")
    return {case.name: inputs.get(case.name, Inputs(folder / "none")) for case in cases}


def _build(
    suite: Suite, cases: Sequence[Case], target: Target, settings: Settings, work: Path
) -> dict[Recipe, Built]:
    variants = [variant for case in cases for variant in case.variants]
    unusable = Built(Status.LEFT_OUT, work, "it needs the cuda back end")
    builds = {variant.recipe: unusable for variant in variants if variant.gpu and target.backend != "cuda"}
    recipes = [recipe for recipe in dict.fromkeys(v.recipe for v in variants) if recipe not in builds]
    if target.backend == "cuda" and not all(recipe.peer for recipe in recipes):
        tools.require("nvcc")
    folder = (settings.build_folder or work / "build").resolve()
    folder.mkdir(parents=True, exist_ok=True)
    builder = Builder(suite, target, settings.flags, folder, work)
    with progress("building", len(recipes)) as advance:
        builds |= builder.build_all(recipes, advance)
    _report_absences(cases, builds, settings.variants)
    return builds


def _report_absences(cases: Sequence[Case], builds: Mapping[Recipe, Built], asked: Sequence[str]) -> None:
    """One line for each variant and reason. It is an error if nothing is left of what was asked for."""
    absent: dict[tuple[str, str], list[str]] = {}
    present = set()
    for case in cases:
        for variant in case.variants:
            if (built := builds[variant.recipe]).status is Status.LEFT_OUT:
                absent.setdefault((variant.name, built.detail), []).append(case.name)
            else:
                present.add(variant.name)
    for (name, reason), where in absent.items():
        if name not in present and (name in asked or not present):
            raise UsageError(f"the variant {name} is not available: {reason}")
        scope = f" of {', '.join(where)}" * (name in present)
        _say(f"hicupy: note: {name} is left out{scope}: {reason}")


def _announce(case: Case, outcome: Outcome) -> None:
    """As they come, so that a run that is cut short has still told what it found."""
    if outcome.ms is not None:
        _say(f"{case.name}, {outcome.label}: {format_ms(outcome.ms)} ms")
    elif outcome.status is Status.OK:
        _say(f"{case.name}, {outcome.label}: {outcome.wall_seconds:.3f} s for the whole run")
    elif outcome.status is not Status.LEFT_OUT:
        _say(f"{case.name}, {outcome.label}: {outcome.status.upper()}: {outcome.detail}".removesuffix(": "))


def _say(text: str) -> None:
    print(textwrap.indent(text, "    ").lstrip(), file=sys.stderr)
