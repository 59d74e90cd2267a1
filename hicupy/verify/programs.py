"""Compare the whole parallel program with the sequential one: its output, its exit status and its files."""

from __future__ import annotations

import json
import math
import re
import shlex
import signal
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hicupy import tools
from hicupy.backends import toolchain
from hicupy.backends.targets import Target
from hicupy.compiler import Translation
from hicupy.verify.building import UNCONTRACTED, Builder
from hicupy.verify.files import OutputFile, are_same, compare_files
from hicupy.verify.line_kinds import KindsComparison, compare_kinds, pattern_for
from hicupy.verify.outputs import OutputComparison, Patterns, compare_outputs, sorted_lines
from hicupy.verify.report import Fault, Findings
from hicupy.verify.running import Run, Runner

_PATIENCE = 5  # times the usual run
_ROUNDINGS = ("up", "down", "wide")  # the last adds up reduced sums in a wider type
_MOST_PATTERNS = 4
_BACKWARDS = """void hicupy_cpu_run_backwards(void);
__attribute__((constructor)) static void reverse(void) { hicupy_cpu_run_backwards(); }
"""


def stop_of(run: Run, who: str, translation: Translation) -> Fault | None:
    """If a signal or the runtime ended the program, that is a fault even if both programs agree."""
    files = {function.span.file for function in translation.program.functions()}
    reports = [
        found for found in re.findall(r"(?m)^(.*):(\d+): error: (.*)", run.errors) if found[0] in files
    ]
    if run.status == 1 and reports:
        return Fault(reports[-1][0], int(reports[-1][1]), reports[-1][2])
    if run.status < 0:
        return Fault(translation.sources[0].path, 1, f"{who} was stopped: {signal.strsignal(-run.status)}")
    return None


@dataclass
class Programs:
    """`hosts` and `kernels` are the objects of the parallel program, which is for the target."""

    translation: Translation
    builder: Builder
    target: Target
    hosts: Sequence[Path]
    kernels: Sequence[Path]
    runner: Runner
    files: Sequence[OutputFile]
    ignore: Patterns
    findings: Findings
    again: Run | None = None  # a second run of the sequential program
    rounded: Sequence[Run] = ()  # its runs with other rounding

    def compare(self, sequential: Path, parallel: Path, rtol: float | None, atol: float | None) -> None:
        findings, expected = self.findings, self.runner.runs[0]
        # Rounding carries over from launch to launch, and through the host's own sums.
        drift = max((kernel.rtol * math.sqrt(kernel.launches) for kernel in findings.kernels), default=0) * 4
        findings.output_rtol = drift if rtol is None else rtol
        findings.output_atol = findings.output_atol if atol is None else atol
        if expected.untouched:
            self._fail(f"the sequential program does not write {expected.untouched[0]}")
            return
        actual = self.runner.run(parallel)
        if stop := stop_of(actual, "the program", self.translation):
            findings.faults.append(stop)
            return
        if difference := self._difference(expected, actual):
            self._repeat(sequential, expected)
            difference = self._difference(expected, actual)
        if difference and self._depends_on_order(actual):
            findings.note("the output depends on the order of atomics, and was not compared")
            findings.output_lines_compared = 0
            return
        if difference and self.target.backend != "cpu" and toolchain.contracts(self.builder.sources[0].flags):
            if not self._difference(expected, self._variant("uncontracted", UNCONTRACTED, self.target)):
                findings.note("the output magnifies rounding, and was checked with -ffp-contract=off")
                difference = None
        if difference and drift and (rtol, atol) == (None, None):
            difference = self._beyond_rounding(sequential, expected, actual)
        if difference:
            hint = "if it is a timing, use --ignore"
            hint += ", and if it is rounding, --rtol or --atol" * bool(drift)
            if drift and (launches := self._other_launches(parallel)):
                difference, hint = f"{difference}; {launches}", self._past_convergence(actual)
            self._fail(f"{difference}; no kernel or transfer was found wrong, so {hint}")
            return
        findings.output_matches = findings.repeatable is not False or bool(findings.output_lines_compared)
        findings.files_compared = [str(self.files[n].path) for n in self._steady_files(expected)]

    def _fail(self, message: str) -> None:
        span = self.translation.first_region
        self.findings.faults.append(Fault(span.file, span.line, message, kind="output"))

    def _beyond_rounding(self, sequential: Path, expected: Run, actual: Run) -> str | None:
        """A residual or a long simulation magnifies rounding, by a factor that only running it can tell."""
        assert self.again
        limit = _PATIENCE * (1 + self.again.seconds)  # it may no longer converge
        self.rounded = [self.runner.run(sequential, limit=limit, HICUPY_ROUNDING=way) for way in _ROUNDINGS]
        self.runner.run(sequential)  # or the program's other files would keep those results
        if not (difference := self._difference(expected, actual)):
            self.findings.note(
                "the output magnifies rounding; it differs about as much as the sequential program's does "
                "when that rounds up or down, or sums in a wider type"
            )
        return difference

    def _other_launches(self, parallel: Path) -> str | None:
        """Names a kernel that the two programs do not launch equally often."""
        self.runner.run(parallel, HICUPY_PROFILE=str(profile := self.builder.work / "profile.json"))
        if not profile.exists():
            return None
        expected, actual = Counter[str](), Counter[str]()
        for kernel in self.findings.kernels:
            expected[kernel.name] += kernel.launches
        for row in json.loads(profile.read_text())["kernels"]:
            actual[row["name"]] += row["launches"]
        told = "kernel '{}' is launched {} times, and {} times in the sequential program"
        return next(
            (told.format(n, actual[n], expected[n]) for n in expected if actual[n] != expected[n]), None
        )

    def _past_convergence(self, actual: Run) -> str:
        """No tolerance covers a count of iterations, or lines that are missing."""
        hint = "if a test of convergence ends the loop, rounding has changed the number of launches; "
        hint += "run a fixed number of iterations, or leave out the lines that show them, with "
        kinds = self._kinds(actual).differing
        options = " ".join(f"--ignore {shlex.quote(pattern_for(kind))}" for kind in kinds)
        return hint + (options if 0 < len(kinds) <= _MOST_PATTERNS else "--ignore")

    def _kinds(self, actual: Run) -> KindsComparison:
        findings, first = self.findings, self.runner.runs[0]
        outputs = first.output, (self.again or first).output, actual.output
        finished = [run.output for run in self.rounded if run.status == first.status]
        return compare_kinds(outputs, finished, findings.output_rtol, findings.output_atol, self.ignore)

    def _repeat(self, sequential: Path, expected: Run) -> None:
        self.again = again = self.runner.run(sequential)
        differing = compare_outputs(expected.output, again.output, 0, 0, self.ignore).differing
        parts = [f"its output, from line {differing}"] * bool(differing)
        parts += ["its exit status"] * (again.status != expected.status)
        steady = self._steady_files(expected)
        parts += [str(f.path) for n, f in enumerate(self.files) if n not in steady]
        self.findings.repeatable = not parts
        if parts:
            words = f"the sequential program is not repeatable: two runs differ in {' and in '.join(parts)}"
            self.findings.note(f"{words}; what differs was not compared")

    def _steady_files(self, expected: Run) -> list[int]:
        others = (self.again or expected).files
        return [
            n
            for n, other in enumerate(others)
            if other is expected.files[n] or self._agree(n, expected, other)
        ]

    def _agree(self, n: int, expected: Run, other: Path) -> bool:
        own = expected.files[n]
        return are_same(own, other) or not compare_files(self.files[n], own, other, 0, 0, self.ignore)

    def _variant(self, name: str, flags: tuple[str, ...], target: Target, backwards: bool = False) -> Run:
        """Build and run the parallel program in another way."""
        jobs = {} if (flags, target) == ((), self.target) else self.builder.kernels(name, flags, target)
        tools.in_parallel(lambda job: job(), jobs.values())
        tools.write_text(reverse := self.builder.work / "backwards.c", _BACKWARDS)
        inputs = [*self.hosts, *(jobs or self.kernels), *[reverse] * backwards]
        return self.runner.run(self.builder.link(name, inputs, target.backend))

    def _depends_on_order(self, actual: Run) -> bool:
        """Whether the output may rightly do so, and does change when threads run in another order."""
        launched = zip(self.translation.kernels, self.findings.kernels, strict=True)
        if not any(kernel.is_unordered and result.launches for kernel, result in launched):
            return False
        on_gpu, lines = self.target.backend != "cpu", self.findings.output_lines_compared
        for backwards in (True, False)[: 1 + on_gpu]:
            other = self._variant(
                f"order{backwards}", (), Target("cpu") if on_gpu else self.target, backwards
            )
            if self._difference(actual, other):
                return other.status >= 0
        self.findings.output_lines_compared = lines
        return False

    def _difference(self, expected: Run, actual: Run) -> str | None:
        findings, first = self.findings, self.runner.runs[0]
        limits = findings.output_rtol, findings.output_atol, self.ignore
        runs = (first.output, self.again.output) if self.again else None
        rounded = [run.output for run in self.rounded]
        compared = compare_outputs(
            expected.output, actual.output, *limits, sequential_runs=runs, rounded=rounded
        )
        if (
            compared.difference
            and rounded
            and (kinds := self._kinds(actual)).is_resized
            and not kinds.differing
        ):
            findings.note("rounding changes the number of lines printed; those that both print were compared")
            compared = OutputComparison(kinds.lines, None)
        if compared.difference and any(kernel.prints for kernel in self.translation.kernels):
            one, other = (sorted_lines(run.output, self.ignore, runs) for run in (expected, actual))
            unordered = compare_outputs(one, other, *limits)
            if not unordered.difference:
                findings.note("threads print in no order, so the output was compared sorted")
                compared = unordered
        findings.output_lines_compared = compared.lines
        if compared.difference:
            return compared.difference
        if actual.status != expected.status and (self.again or first).status == first.status:
            return f"the exit status is {actual.status}, and the sequential program's is {expected.status}"
        steady = self._steady_files(first)
        found = (compare_files(self.files[n], expected.files[n], actual.files[n], *limits) for n in steady)
        return next(filter(None, found), None)
