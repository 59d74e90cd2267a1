"""One run of `hicupy tune`, from sources to saved sizes."""

from __future__ import annotations

import importlib.util
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hicupy import tools
from hicupy.backends.targets import Target, gpu_arch, gpu_name
from hicupy.backends.toolchain import is_fast_math
from hicupy.compiler import Translation, translate
from hicupy.diagnostics import ProgramError, UsageError
from hicupy.frontend.preprocess import Source
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Intrinsic
from hicupy.steering import Choice, Entry
from hicupy.tune import file
from hicupy.tune.building import Builder, build_support
from hicupy.tune.capturing import build_program, read_samples, run_program, why_missed
from hicupy.tune.forks import Fork
from hicupy.tune.jobs import Checking, Sample, Setup
from hicupy.tune.replayer import OutOfTime, Replayer, Unreplayable
from hicupy.tune.results import Candidate, KernelResult, Results
from hicupy.tune.search import Choices, Search

_PROGRAM_SHARE = 0.25  # of the budget that is left once it is built
_OUT_OF_TIME = "the budget ran out; raise it with --budget"


@dataclass(frozen=True)
class Settings:
    """`began` is the time from which the budget counts. `file_for` gives a source's tuning file."""

    arguments: list[str]
    libraries: list[str]
    kernels: list[str]
    began: float
    budget: float
    rtol: float | None
    atol: float | None
    file_for: Callable[[str], Path]
    driver: Sequence[str] = ()  # starts the link command, if not the first source's compiler
    name: str = ""


def tune(sources: list[Source], target: Target, settings: Settings) -> Results:
    if target.backend == "cuda":
        _check_gpu()
    translation = translate(sources)
    if not translation.kernels:
        raise ProgramError(f"{sources[0].path}:1:1: error: there is no kernel to tune")
    with tools.scratch() as work:
        results = _Session(translation, target, settings, work).run()
    results.seconds = time.monotonic() - settings.began
    return results


def _check_gpu() -> None:
    if not gpu_arch():
        raise UsageError("tuning needs a GPU, and none was found; '--backend cpu' tunes for the cpu back end")
    if not importlib.util.find_spec("pycuda"):
        raise UsageError("tuning on the GPU needs PyCUDA; run 'pip install pycuda'")
    tools.require("nvcc")


def _say(text: str) -> None:
    print(f"hicupy: {text}", file=sys.stderr, flush=True)


def _show(result: KernelResult, candidate: Candidate, waiting: int) -> None:
    outcome = (
        f"{candidate.ms:.4g} ms" if candidate.ms is not None else f"{candidate.outcome}: {candidate.reason}"
    )
    done = len(result.candidates)
    _say(f"{result.name} [{done}/{done + waiting}] {candidate.name}: {outcome}")


class _Session:
    def __init__(self, translation: Translation, target: Target, settings: Settings, work: Path) -> None:
        self.translation, self.target, self.settings, self.work = translation, target, settings, work
        self.deadline = settings.began + settings.budget
        self.results = Results(target.backend, gpu_name() if target.backend == "cuda" else file.CPU)

    def run(self) -> Results:
        wanted = []
        for kernel in self.translation.named(self.settings.kernels):
            self.results.kernels.append(
                result := KernelResult(kernel.name, kernel.span.file, kernel.span.line)
            )
            result.knobs = list(kernel.knobs)
            if kernel.has_geometry:
                result.reason = (
                    "its geometry is your own choice; without 'tblock' and 'thread' it can be tuned"
                )
            elif all(len(knob.options) < 2 for knob in kernel.knobs):
                result.reason = "it has no sizes to choose"
            else:
                wanted.append((kernel, result, self._saved(kernel)))
        try:
            samples = self._capture([kernel for kernel, _, _ in wanted]) if wanted else []
        except OutOfTime:
            for _, result, _ in wanted:
                result.reason = _OUT_OF_TIME
            return self.results
        for number, (kernel, result, saved) in enumerate(wanted):
            if samples[number]:
                now, left = time.monotonic(), sum(map(bool, samples[number:]))
                self._search(kernel, result, saved, samples[number], now + (self.deadline - now) / left)
            elif missed := why_missed(self.work / "samples", number):
                result.outcome, result.reason = "failed", f"no launch could be captured: {missed}"
            else:
                result.reason = "this run did not launch it"
        return self.results

    def _entry(self, kernel: Kernel) -> tuple[Path, Entry]:
        own = self.translation.source_of(kernel)
        path = self.settings.file_for(source := os.path.join(own.folder, own.path))
        fingerprint = kernel.unit.settings.fingerprints[kernel.name]
        return path, Entry(kernel.name, file.name_in(path, source), self.results.device, fingerprint)

    def _saved(self, kernel: Kernel) -> Choices:
        """A file that cannot be updated is refused before any time is spent."""
        path, entry = self._entry(kernel)
        if tools.is_stream(path) and not path.is_dir():
            raise UsageError(f"{path} is not a file")
        tools.check_writable(Path(os.path.realpath(path)))
        if entry.file != entry.file.strip() or "\n" in entry.file:
            raise UsageError(f"a tuning file cannot name {entry.file!r}; rename it")
        same = [old for old in (file.read(path) if path.exists() else ()) if old[:4] == entry[:4]]
        return {choice.knob: choice.sizes for old in same[-1:] for choice in old.choices}

    def _capture(self, kernels: list[Kernel]) -> list[list[Sample]]:
        first, folder = self.translation.sources[0], self.work / "samples"
        _say(f"building the program, to capture launches on {self.results.device}")
        (program := self.work / "build" / "program").parent.mkdir()
        support = Fork(partial(build_support, first.compiler, self.target, self.work))
        try:
            link = self.settings.driver or [*first.compiler, *first.flags], self.settings.libraries
            building = partial(build_program, self.translation, kernels, self.target, *link)
            types = Fork(partial(building, program)).result(self.deadline)
            self.runtime, self.delay = support.result(self.deadline)
        finally:
            support.stop()
        _say("running the program")
        now, words = time.monotonic(), [self.settings.name or Path(first.path).stem, *self.settings.arguments]
        status, errors = run_program(
            program, words, folder, now + (self.deadline - now) * _PROGRAM_SHARE, self.deadline
        )
        samples = [read_samples(folder, number, kernel, types) for number, kernel in enumerate(kernels)]
        if status is None and not any(samples):
            raise OutOfTime
        if status is None:
            self.results.notes.append(
                "the program was stopped to keep to the budget, so later launches were not seen"
            )
        elif status:
            how = f"was stopped: {signal.strsignal(-status)}" if status < 0 else f"ended with status {status}"
            problem = f"{first.path}:1: error: the program {how}, so nothing was tuned"
            raise ProgramError(f"{errors}\n{problem}".lstrip())
        return samples

    def _checking(self, kernel: Kernel) -> Checking:
        nodes = kernel.nodes()
        single = any(isinstance(n, Intrinsic) and n.type in (ty.FLOAT, ty.Complex(ty.FLOAT)) for n in nodes)
        fast_math = is_fast_math(self.translation.source_of(kernel).flags)
        return Checking(self.settings.rtol, self.settings.atol, fast_math, single)

    def _search(
        self, kernel: Kernel, result: KernelResult, saved: Choices, samples: list[Sample], deadline: float
    ) -> None:
        result.launches = [
            {"launch": s.launch, "stands_for": s.count, "bytes": sum(c.bytes for c in s.copies)}
            for s in samples
        ]
        checking, builder = self._checking(kernel), Builder(self.translation, kernel, self.target)
        replayers = [
            Replayer(Setup(self.runtime, self.delay, s, kernel.name, kernel.span, checking)) for s in samples
        ]
        (folder := samples[0].stem).mkdir()
        try:
            Search(builder, replayers, result, folder, partial(_show, result)).run(saved, deadline)
        except OutOfTime:
            result.reason = _OUT_OF_TIME
            return
        except Unreplayable as failure:
            result.outcome, result.reason = "failed", f"its launch cannot be replayed: {failure}"
            return
        # At once, so that an interruption loses only the kernel in hand.
        path, entry = self._entry(kernel)
        choices = tuple(Choice(*item) for item in result.winner.choices.items()) if result.winner else ()
        changed = file.save(path, entry._replace(choices=choices), result.gain if choices else "")
        if changed and str(path) not in self.results.written:
            self.results.written.append(str(path))
