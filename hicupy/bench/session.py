"""One run of a suite: choose the cases and variants, build them all, then run them one at a time."""

import sys
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from hicupy import __version__, tools
from hicupy.backends.targets import Target
from hicupy.bench.building import Builder, Built
from hicupy.bench.progress import progress
from hicupy.bench.results import Outcome, Results, Row, Status, format_ms
from hicupy.bench.running import run_case
from hicupy.bench.suite import Case, Recipe, Suite, select
from hicupy.diagnostics import UsageError


@dataclass(frozen=True)
class Settings:
    names: Sequence[str]
    variants: Sequence[str]
    size: str
    flags: Sequence[str]
    build_folder: Path | None
    timeout: float


def choose_cases(suite: Suite, settings: Settings) -> list[Case]:
    """The bandwidth case comes first, and keeps its variants, if a chosen case is measured against it."""
    if settings.size not in suite.cases:
        raise UsageError(f"there is no size '{settings.size}'; choose from {', '.join(suite.cases)}")
    for name in settings.variants:
        if name not in suite.variants:
            raise UsageError(f"there is no variant '{name}'; choose from {', '.join(suite.variants)}")
    wanted = settings.variants or suite.variants
    cases = [
        replace(case, variants=variants)
        for case in select(suite.cases[settings.size], settings.names)
        if (variants := tuple(variant for variant in case.variants if variant.name in wanted))
    ]
    if not cases:
        raise UsageError(f"none of those cases has the variant {' or '.join(wanted)}")
    if any(case.bytes for case in cases):
        limit = [case for case in suite.cases[settings.size] if case.name == suite.bandwidth]
        cases = [*limit, *(case for case in cases if case.name != suite.bandwidth)]
    return cases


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
        with progress("running", sum(len(case.variants) for case in cases)) as advance:
            for case in cases:
                outcomes = []
                for outcome in run_case(suite, case, builds, settings.timeout):
                    _announce(case, outcome)
                    outcomes.append(outcome)
                    advance()
                rows.append(
                    Row(case.name, case.benchmark, case.size, case.bytes, case.operations, tuple(outcomes))
                )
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
    )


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
    elif outcome.status is not Status.LEFT_OUT:
        _say(f"{case.name}, {outcome.label}: {outcome.status.upper()}: {outcome.detail}".removesuffix(": "))


def _say(text: str) -> None:
    print(textwrap.indent(text, "    ").lstrip(), file=sys.stderr)
