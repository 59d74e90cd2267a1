"""Run recorded launches through their own launchers and the C runtime."""

from __future__ import annotations

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from subprocess import PIPE
from typing import Any

from hicupy import tools
from hicupy.backends import toolchain
from hicupy.backends.device_file import DeviceFile, namespace_of, versions
from hicupy.backends.launchers import launcher_name, render_launcher
from hicupy.backends.templating import render
from hicupy.compiler import Generated, Translation
from hicupy.diagnostics import UsageError
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.verify.jobs import Job, KernelCode, Replay
from hicupy.verify.sums import Sum


@dataclass(frozen=True)
class Recording:
    stem: Path
    kernel: Kernel
    launch: int
    steps: int
    arrays: list[dict[str, Any]]
    sums: list[Sum]


class Replayer:
    def __init__(
        self,
        translation: Translation,
        generated: Sequence[Generated],
        backend: str,
        objects: list[Path],
        work: Path,
    ) -> None:
        """`objects` hold the kernels. PyCUDA does without them, since it builds its own."""
        self.translation, self.generated, self.backend, self.work = translation, generated, backend, work
        self.by_pycuda, self.on_gpu = backend == "cuda", backend != "cpu"
        self.objects = [] if self.by_pycuda else objects
        self.device = ""
        self._workers: dict[tuple[tuple[str, ...], bool], _Worker] = {}

    @cached_property
    def _library(self) -> Path:
        kernels, compiler = self.translation.kernels, self.translation.sources[0].compiler
        parts = [part for kernel in kernels for part in kernel.parts]
        stand_ins = [name for part in parts for name in versions(part)] if self.by_pycuda else []
        text = render(
            "replay.c", stand_ins=stand_ins, launchers=[render_launcher(k, exported=True) for k in kernels]
        )
        tools.write_text(source := self.work / "replay.c", text)
        runtime = toolchain.runtime_flags("cpu" if self.by_pycuda else self.backend, compiler, self.work)
        flags = ["-shared", "-fPIC", "-w", "-Wl,-u,hicupy_replay", "-I", str(tools.RUNTIME)]
        tools.output(
            [*compiler, *flags, source, *self.objects, *runtime, "-o", library := self.work / "replay.so"]
        )
        return library

    def _code(self, extra_flags: tuple[str, ...]) -> dict[str, KernelCode]:
        code: dict[str, KernelCode] = {}
        for made in self.generated if self.by_pycuda else ():
            flags = toolchain.nvcc_flags(made.source.flags + extra_flags)
            for kernel in self.translation.kernels:
                if made.device and kernel.unit is self.translation.units[made.source]:
                    code |= kernel_code(kernel, made.device, flags)
        return code

    def start(self, extra_flags: tuple[str, ...] = (), backwards: bool = True) -> _Worker:
        if (key := (extra_flags, backwards)) not in self._workers:
            self._workers[key] = worker = _Worker(self.work / f"worker{len(extra_flags)}{backwards}.err")
            job = Job(
                self.backend,
                self._library,
                self._code(extra_flags),
                toolchain.contracts(extra_flags),
                backwards,
            )
            if (name := worker.ask(job)) is None:
                raise UsageError(
                    f"cannot start the replay: {(worker.end().splitlines() or ['it crashed'])[-1]}"
                )
            self.device = name
        return self._workers[key]

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].end()

    def replay(
        self, recordings: list[Recording], extra_flags: tuple[str, ...] = (), backwards: bool = True
    ) -> dict[Path, str]:
        """Returns why some launches failed. After one does, its kernel's later launches are left out."""
        failures: dict[Path, str] = {}
        failed: set[int] = set()
        for recording in recordings:
            kernel, done = recording.kernel, recording.stem.with_suffix(".done")
            done.unlink(missing_ok=True)
            if id(kernel) in failed:
                continue
            asked = Replay(
                recording.stem, launcher_name(kernel), kernel.name, kernel.span.file, kernel.span.line
            )
            if self.start(extra_flags, backwards).ask(asked) is not None:
                done.touch()
                continue
            reported = re.findall(
                r"(?m)^.*?:\d+: error: (.*)", self._workers.pop((extra_flags, backwards)).end()
            )
            failures[recording.stem] = (
                reported[0] if reported else f"the replay of kernel '{kernel.name}' crashed"
            )
            failed.add(id(kernel))
        return failures


class _Worker:
    def __init__(self, errors: Path) -> None:
        environment = {name: value for name, value in os.environ.items() if name != "HICUPY_PROFILE"}
        # -P: a file in the user's folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", "hicupy.verify.worker"]
        with errors.open("wb") as file:
            self.process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=file, env=environment)
        self.errors = errors

    def ask(self, message: Job | Replay) -> str | None:
        """None if it has ended."""
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()
        return answer.decode().strip() if (answer := self.process.stdout.readline()) else None

    def end(self) -> str:
        """Returns what it wrote to stderr."""
        self.process.kill()
        self.process.communicate()
        return os.fsdecode(self.errors.read_bytes()).strip()


def kernel_code(kernel: Kernel, device: DeviceFile, flags: list[str]) -> dict[str, KernelCode]:
    """For each version of each of a region's parts, by exported name."""
    code = {}
    for part in kernel.parts:
        types = (parameter.symbol.type for parameter in part.parameters)
        alignments = [8 if isinstance(type, ty.Foreign) else ty.align_of(type) for type in types]
        scope = "_ZN" + _counted(namespace_of(part))
        constants = scope + _counted("hicupy_constant_memory") + "E"
        for name, version in versions(part).items():
            mangled = f"{scope}{_counted(device.function_names[name])}{version.mangled}E"
            code[name] = KernelCode(device.text, flags, mangled, constants, alignments)
    return code


def was_replayed(recording: Recording) -> bool:
    return recording.stem.with_suffix(".done").exists()


def _counted(name: str) -> str:
    """A part of a mangled C++ name."""
    return f"{len(name)}{name}"
