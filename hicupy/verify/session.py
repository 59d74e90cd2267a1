"""One run of `hicupy verify`, from sources to findings."""

from __future__ import annotations

import importlib.util
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hicupy import tools
from hicupy.backends import toolchain
from hicupy.backends.opencl.devices import chosen_device
from hicupy.backends.targets import Target, gpu_arch
from hicupy.compiler import Translation, translate
from hicupy.diagnostics import UsageError
from hicupy.frontend.preprocess import Source
from hicupy.verify.building import Builder, Job
from hicupy.verify.compare import Tolerance
from hicupy.verify.events import Events
from hicupy.verify.files import OutputFile
from hicupy.verify.launches import Judge, read_recordings
from hicupy.verify.outputs import Patterns
from hicupy.verify.programs import Programs, stop_of
from hicupy.verify.progress import Progress
from hicupy.verify.replay import Replayer
from hicupy.verify.report import Fault, Findings, KernelResult
from hicupy.verify.rewritten import name_rules
from hicupy.verify.running import Runner
from hicupy.verify.sequential import Sequential, sequential_program
from hicupy.verify.thread_faults import with_carried

_REPLAYERS = {"cuda": "PyCUDA", "opencl": "PyOpenCL"}
_TALLY = struct.Struct("ll16x")  # as in runtime/verify/capture.c


@dataclass(frozen=True)
class Settings:
    """`driver` starts the link command; by default it is the first source's compiler, with its flags."""

    arguments: list[str]
    libraries: list[str]
    rtol: float | None = None
    atol: float | None = None
    ignore: Patterns = ()
    files: Sequence[OutputFile] = ()
    driver: Sequence[str] = ()
    name: str = ""


def verify(
    sources: list[Source], choose: Callable[[], Target], settings: Settings, asked: str = ""
) -> Findings:
    """`asked` is the back end that `choose` must take, if the user named one."""
    translation = translate(sources, backend=asked)
    if not translation.kernels and not translation.automatic:
        message = "there is no kernel, so nothing was compared"
        return Findings(faults=[Fault(sources[0].path, 1, message, kind="nothing-compared")])
    target = choose()
    if target.backend == "cuda" and not gpu_arch():
        raise UsageError("no GPU was found; to verify without one, pass --backend cpu")
    if target.backend == "opencl":
        chosen_device()  # for its error
    if (library := _REPLAYERS.get(target.backend)) and not importlib.util.find_spec(library.lower()):
        way_out = f"run 'pip install {library.lower()}', or pass --backend cpu"
        raise UsageError(f"replay on the GPU needs {library}; {way_out}")
    with tools.scratch() as work, ExitStack() as cleanup:
        return _Session(translation, target, settings, work, cleanup).run()


class _Session:
    def __init__(
        self, translation: Translation, target: Target, settings: Settings, work: Path, cleanup: ExitStack
    ) -> None:
        self.translation, self.target, self.settings, self.cleanup = translation, target, settings, cleanup
        self.progress, self.on_gpu = cleanup.enter_context(Progress()), target.backend != "cpu"
        self.first = first = translation.sources[0]
        driver = settings.driver or [*first.compiler, *first.flags]
        self.builder = Builder(translation, driver, settings.libraries, work)
        paths = [named.path for named in settings.files]
        self.runner = Runner(settings.name or Path(first.path).stem, settings.arguments, paths, work)
        cleanup.callback(self.runner.finish)
        self.captures = work / "captures"
        self.findings = Findings(
            target.backend,
            replayed_by=f"replayed by {_REPLAYERS[target.backend]}" if self.on_gpu else "cpu back end",
        )
        self.findings.kernels += (KernelResult(k.name, k.span.file, k.span.line) for k in translation.kernels)
        self._on_cpu: Replayer | None = None

    @contextmanager
    def _phase(self, name: str, doing: str) -> Iterator[None]:
        self.progress.say(doing)
        started = time.monotonic()
        yield
        self.findings.seconds[name] = round(time.monotonic() - started, 4)

    def run(self) -> Findings:
        findings, settings = self.findings, self.settings
        with self._phase("building", "building the programs"):
            self._build(sequential := sequential_program(self.translation))
        with self._phase("kernels", "running the sequential program"):
            self._check_kernels(sequential)
        if findings.passed:
            with self._phase("programs", "running the parallel program"):
                programs = Programs(
                    self.translation,
                    self.builder,
                    self.target,
                    self.hosts,
                    self.kernels,
                    self.runner,
                    settings.files,
                    settings.ignore,
                    findings,
                )
                programs.compare(self.sequential, self.parallel, settings.rtol, settings.atol)
        anything = findings.output_lines_compared or findings.files_compared
        if findings.passed and not anything and not any(k.values_compared for k in findings.kernels):
            self._nothing_compared("no kernel changed any value and nothing was printed")
        self.events.add_remarks(findings)
        # No directive could change what an `auto` region moves.
        spans = [(r.span.file, r.span.line, r.closing.line) for r in self.translation.automatic]
        findings.advice = [
            a
            for a in findings.advice
            if not any(a.file == file and low <= a.line <= high for file, low, high in spans)
        ]
        name_rules(findings, self.translation.kernels)
        return findings

    def _build(self, sequential: Sequential) -> None:
        builder = self.builder
        hosts, kernels = builder.hosts(), builder.kernels("parallel", (), self.target)
        watched = builder.checking(sequential.checkings) | builder.sequential(sequential.texts)
        self.hosts, self.kernels = list(hosts), list(kernels)
        self.sequential, self.parallel = builder.work / "sequential", builder.work / "parallel"
        self.replayer = self._replayer(self.target.backend, self.kernels, builder.work)
        # PyCUDA compiles the kernels for itself, so it need not wait for the objects.
        early, late = [
            [self.replayer.start] * (self.replayer.by_pycuda == wanted) for wanted in (True, False)
        ]
        tools.in_parallel(lambda job: job(), [*early, *kernels.values(), *watched.values(), *hosts.values()])
        links: list[Job] = [
            lambda: builder.link("sequential", list(watched), "cpu", watched=True),
            lambda: builder.link("parallel", [*hosts, *kernels], self.target.backend),
        ]
        tools.in_parallel(lambda job: job(), [*late, *links])

    def _replayer(self, backend: str, kernels: list[Path], folder: Path) -> Replayer:
        replayer = Replayer(self.translation, self.builder.generated, backend, kernels, folder)
        self.cleanup.callback(replayer.close)
        return replayer

    def _cpu_replayer(self) -> Replayer:
        if self.on_gpu and not self._on_cpu:
            jobs = self.builder.kernels("on_cpu", (), Target("cpu"))
            tools.in_parallel(lambda job: job(), jobs.values())
            (folder := self.builder.work / "on_cpu").mkdir()
            self._on_cpu = self._replayer("cpu", list(jobs), folder)
        return self._on_cpu or self.replayer

    def _tallies(self) -> list[tuple[int, int]]:
        """Each kernel's launches, and those whose threads were checked."""
        return list(_TALLY.iter_unpack((self.captures / "counts").read_bytes()))[
            : len(self.translation.kernels)
        ]

    def _check_kernels(self, sequential: Sequential) -> None:
        findings, kernels = self.findings, self.translation.kernels
        self.captures.mkdir()
        (self.captures / "counts").write_bytes(bytes(_TALLY.size * max(1, len(kernels))))
        files = {f.span.file for f in self.translation.program.functions()} | set(sequential.files)
        self.events = Events(
            self.captures / "events", self.sequential, sequential.checkings, sequential.types, files
        )
        tolerance = Tolerance(
            self.settings.rtol, self.settings.atol, toolchain.is_fast_math(self.first.flags)
        )
        judge = Judge(self.replayer, self._cpu_replayer, sequential.types, tolerance, findings)

        def replay() -> None:
            faulty = {id(kernels[number]) for number in self.events.faulty_kernels()}
            results = {id(kernel): result for kernel, result in zip(kernels, findings.kernels, strict=True)}
            recordings = read_recordings(self.captures, kernels)
            self.progress.say(f"replaying {len(recordings)} launch(es)")
            judge.judge(
                [r for r in recordings if id(r.kernel) not in faulty and results[id(r.kernel)].passed],
                results,
            )
            for path in self.captures.glob("[1-9]*"):
                path.unlink()

        def meanwhile() -> None:
            if (full := self.captures / "0.full").exists():
                replay()
                full.unlink()
            self.progress.doing = lambda: (
                f"running the sequential program: {sum(launches for launches, _ in self._tallies())} launches"
            )

        if not (watched := self.builder.sees_accesses):
            findings.note("stale and undefined data were not looked for, which takes GCC 11 or Clang 14")
        run = self.runner.run(
            self.sequential, meanwhile, HICUPY_CAPTURES=str(self.captures), HICUPY_WATCH="1" * watched
        )
        if stop := stop_of(run, "the sequential program", self.translation):
            findings.faults = [*self.events.faults(), stop]
            findings.kernels.clear()
            return
        replay()
        findings.device = self.replayer.device
        self._conclude(sequential)

    def _conclude(self, sequential: Sequential) -> None:
        findings, faulty = self.findings, self.events.faulty_kernels()
        for number, (result, tally) in enumerate(zip(findings.kernels, self._tallies(), strict=True)):
            (result.launches, result.checked), result.passed = tally, result.passed and number not in faulty
        checkings = {(each.kernel.span.file, each.kernel.name): each for each in sequential.checkings}
        mismatches = [
            with_carried(fault, checkings[fault.file, fault.kernel])
            if fault.kernel and fault.variable
            else fault
            for fault in findings.faults
        ]
        findings.faults = [*self.events.faults(), *mismatches]
        launched = {
            k.title
            for k, result in zip(self.translation.kernels, findings.kernels, strict=True)
            if result.launches
        }
        for region in (region for region in self.translation.automatic if region.name not in launched):
            findings.note(f"kernel '{region.name}' launched nothing; what of it ran, ran on the host")
        if not launched and not self.translation.automatic:
            self._nothing_compared("no kernel was launched in this run")
        findings.sampling += (
            f"of the {k.launches} launches of kernel '{k.name}', all had their data checked, "
            f"{k.checked} their threads, and {k.replayed} their values"
            for k in findings.kernels
            if k.passed and k.replayed < k.launches
        )

    def _nothing_compared(self, reason: str) -> None:
        span = self.translation.first_region
        message = f"{reason}, so nothing was compared"
        self.findings.faults.append(Fault(span.file, span.line, message, kind="nothing-compared"))
