"""One run of `hicupy verify`, from sources to findings."""

from __future__ import annotations

import importlib.util
import math
import re
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hicupy import tools
from hicupy.backends import toolchain
from hicupy.backends.targets import Target, gpu_arch
from hicupy.compiler import Translation, translate
from hicupy.diagnostics import Span, UsageError
from hicupy.frontend.preprocess import Source
from hicupy.verify.compare import Tolerance
from hicupy.verify.launches import UNCONTRACTED, Judge, read_recordings
from hicupy.verify.outputs import Run, Runner, compare_outputs, sorted_lines
from hicupy.verify.replay import Replayer
from hicupy.verify.report import Fault, Findings, KernelResult
from hicupy.verify.sequential import sequential_texts

_BACKWARDS = """void hicupy_cpu_run_backwards(void);
__attribute__((constructor)) static void reverse(void) { hicupy_cpu_run_backwards(); }
"""


@dataclass(frozen=True)
class Settings:
    arguments: list[str]
    libraries: list[str]
    rtol: float | None = None
    atol: float | None = None
    ignore: re.Pattern[str] | None = None


def verify(sources: list[Source], choose: Callable[[], Target], settings: Settings) -> Findings:
    translation = translate(sources)
    if not translation.kernels:
        return Findings(faults=[Fault(sources[0].path, 1, "there is no kernel, so nothing was compared")])
    target = choose()
    if target.backend == "cuda" and not gpu_arch():
        raise UsageError("no GPU was found; to verify without one, pass --backend cpu")
    if target.backend == "cuda" and not importlib.util.find_spec("pycuda"):
        raise UsageError("replay on the GPU needs PyCUDA; run 'pip install pycuda', or pass --backend cpu")
    with tools.scratch() as work:
        return _Session(translation, target, settings, work).run()


class _Session:
    def __init__(self, translation: Translation, target: Target, settings: Settings, work: Path) -> None:
        self.translation, self.target, self.settings, self.work = translation, target, settings, work
        self.generated = translation.generate()
        self.first = translation.sources[0]
        self.runner = Runner(Path(self.first.path).stem, settings.arguments, work)
        self.findings = Findings(
            target.backend, replayed_by="replayed by PyCUDA" if target.backend == "cuda" else "cpu back end"
        )
        self.results = {id(k): KernelResult(k.name, k.span.file, k.span.line) for k in translation.kernels}
        self.findings.kernels += self.results.values()

    def _link(
        self, name: str, texts: dict[Source, str], backend: str, host_flags: tuple[str, ...], extra: list[str]
    ) -> Path:
        objects = [self.work / f"{name}{number}.o" for number in range(len(texts))]
        for (source, text), made in zip(texts.items(), objects, strict=True):
            toolchain.compile_host(source, text, made, extra=host_flags)
        compiler = self.first.compiler
        libraries = [*self.settings.libraries, *toolchain.runtime_flags(backend, compiler, self.work)]
        tools.output([*compiler, *self.first.flags, *objects, *extra, *libraries, "-o", self.work / name])
        return self.work / name

    def _kernel_objects(self, name: str, flags: tuple[str, ...], target: Target | None = None) -> list[Path]:
        objects = []
        for number, made in enumerate(self.generated):
            if made.device:
                objects.append(self.work / f"{name}_kernels{number}.o")
                toolchain.compile_kernels(
                    made.device.text, made.source.flags + flags, target or self.target, objects[-1]
                )
        return objects

    def _parallel_program(self, name: str, kernels: list[Path], backend: str = "") -> Path:
        texts = {source: source.text for source in self.translation.sources} | {
            made.source: made.host for made in self.generated
        }
        return self._link(name, texts, backend or self.target.backend, UNCONTRACTED, list(map(str, kernels)))

    @cached_property
    def _cpu_kernels(self) -> list[Path]:
        return self._kernel_objects("on_cpu", (), Target("cpu"))

    @cached_property
    def _cpu_replayer(self) -> Replayer:
        (folder := self.work / "on_cpu").mkdir()
        return Replayer(self.translation, self.generated, self._cpu_kernels, folder)

    def run(self) -> Findings:
        findings, (texts, types) = self.findings, sequential_texts(self.translation)
        (captures := self.work / "captures").mkdir()
        with ThreadPoolExecutor(1) as pool:
            building = pool.submit(self._kernel_objects, "parallel", ())
            program = self._link("sequential", texts, "cpu", UNCONTRACTED, ["-Wl,-u,hicupy_steps"])
            expected = self.runner.run(program, HICUPY_CAPTURES=str(captures))
            kernels = building.result()
        if self._stopped(expected, "the sequential program"):
            findings.kernels.clear()
            return findings
        recordings = read_recordings(captures, self.translation.kernels)
        counts = captures / "0.counts"
        for result, count in zip(
            self.results.values(), counts.read_text().split() if counts.exists() else (), strict=False
        ):
            result.launches = int(count)
        for recording in recordings:
            result = self.results[id(recording.kernel)]
            result.launches = max(result.launches, recording.launch)

        replayer = Replayer(
            self.translation, self.generated, kernels if self.target.backend == "cpu" else [], self.work
        )
        fast_math = toolchain.is_fast_math(self.first.flags)
        tolerance = Tolerance(self.settings.rtol, self.settings.atol, fast_math)
        judge = Judge(
            replayer, lambda: self._cpu_replayer if replayer.on_gpu else replayer, types, tolerance, findings
        )
        judge.judge(recordings, self.results)
        findings.device = replayer.device
        if not recordings:
            self._fault(
                self.translation.kernels[0].span,
                "no kernel was launched in this run, so nothing was compared",
            )
        if findings.passed:
            self._compare_programs(expected, kernels)
        if (
            findings.passed
            and not findings.output_lines_compared
            and not any(k.values_compared for k in findings.kernels)
        ):
            self._fault(
                self.translation.kernels[0].span,
                "no kernel changed any value and nothing was printed, so nothing was compared",
            )
        return findings

    def _fault(self, span: Span, message: str) -> None:
        self.findings.faults.append(Fault(span.file, span.line, message))

    def _stopped(self, run: Run, who: str) -> bool:
        """Whether a signal or the runtime ended the program, which is a fault even if both programs agree."""
        files = {function.span.file for function in self.translation.program.functions()}
        reports = [
            found for found in re.findall(r"(?m)^(.*):(\d+): error: (.*)", run.errors) if found[0] in files
        ]
        if run.status == 1 and reports:
            self.findings.faults.append(Fault(reports[-1][0], int(reports[-1][1]), reports[-1][2]))
        elif run.status < 0:
            self._fault(Span(self.first.path, 1, 1), f"{who} was stopped: {signal.strsignal(-run.status)}")
        return run.status < 0 or (run.status == 1 and bool(reports))

    def _compare_programs(self, expected: Run, kernels: list[Path]) -> None:
        findings = self.findings
        # Rounding carries over from launch to launch, and through the host's own sums.
        drift = max(kernel.rtol * math.sqrt(kernel.launches) for kernel in findings.kernels) * 4
        findings.output_rtol = drift if self.settings.rtol is None else self.settings.rtol
        findings.output_atol = findings.output_atol if self.settings.atol is None else self.settings.atol
        difference = self._difference(expected, program := self._parallel_program("parallel", kernels))
        if difference and self._depends_on_order(program, kernels):
            findings.notes.append("the output depends on the order of atomics, and was not compared")
            findings.output_lines_compared = 0
            return
        if difference and self.target.backend == "cuda" and toolchain.contracts(self.first.flags):
            program = self._parallel_program(
                "uncontracted", self._kernel_objects("uncontracted", UNCONTRACTED)
            )
            if not (difference := self._difference(expected, program) and difference):
                findings.notes.append("the output magnifies rounding, and was checked with -ffp-contract=off")
        findings.output_matches = findings.passed and not difference
        if difference:
            hint = "each kernel is right, so look for a missing 'copyout', or skip timings with --ignore"
            self._fault(self.translation.kernels[0].span, f"{difference}; {hint}")

    def _depends_on_order(self, program: Path, kernels: list[Path]) -> bool:
        """Whether the output may rightly do so, and does change when threads run in another order."""
        if not any(k.is_unordered and self.results[id(k)].launches for k in self.translation.kernels):
            return False
        on_gpu, findings = self.target.backend == "cuda", self.findings
        kernels = self._cpu_kernels if on_gpu else kernels
        tools.write_text(reverse := self.work / "backwards.c", _BACKWARDS)
        for name, extra in [("backwards", [reverse]), *[("forwards", [])] * on_gpu]:
            other = self.runner.run(self._parallel_program(name, [*kernels, *extra], "cpu"))
            limits = findings.output_rtol, findings.output_atol, self.settings.ignore
            if compare_outputs(program.with_suffix(".out"), other.output, *limits).difference:
                return other.status >= 0
        return False

    def _difference(self, expected: Run, program: Path) -> str | None:
        actual, findings = self.runner.run(program), self.findings
        if self._stopped(actual, "the program"):
            return None
        limits = findings.output_rtol, findings.output_atol, self.settings.ignore
        compared = compare_outputs(expected.output, actual.output, *limits)
        if compared.difference and any(kernel.prints for kernel in self.translation.kernels):
            unordered = compare_outputs(sorted_lines(expected.output), sorted_lines(actual.output), *limits)
            if not unordered.difference:
                findings.notes.append("threads print in no order, so the output was compared sorted")
                compared = unordered
        findings.output_lines_compared = compared.lines
        if actual.status != expected.status and not compared.difference:
            return f"the exit status is {actual.status}, and the sequential program's is {expected.status}"
        return compared.difference
