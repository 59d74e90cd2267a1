"""Run recorded launches through their own launchers and the C runtime."""

from __future__ import annotations

import os
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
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
        self, translation: Translation, generated: list[Generated], kernel_objects: list[Path], work: Path
    ) -> None:
        """`kernel_objects` are the kernels built for the cpu back end. With none, PyCUDA builds them."""
        self.translation, self.generated, self.work = translation, generated, work
        self.on_gpu = not kernel_objects
        self.device = ""
        kernels, compiler = translation.kernels, translation.sources[0].compiler
        parts = [part for kernel in kernels for part in kernel.parts]
        stand_ins = [name for part in parts for name in versions(part)] if self.on_gpu else []
        text = render(
            "replay.c", stand_ins=stand_ins, launchers=[render_launcher(k, exported=True) for k in kernels]
        )
        tools.write_text(source := work / "replay.c", text)
        self.library = work / "replay.so"
        runtime = toolchain.runtime_flags("cpu", compiler, work)
        flags = ["-shared", "-fPIC", "-w", "-Wl,-u,hicupy_replay", "-I", str(tools.RUNTIME)]
        tools.output([*compiler, *flags, source, *kernel_objects, *runtime, "-o", self.library])

    def _code(self, extra_flags: tuple[str, ...]) -> dict[str, KernelCode]:
        code: dict[str, KernelCode] = {}
        for made in self.generated if self.on_gpu else ():
            flags = toolchain.nvcc_flags(made.source.flags + extra_flags)
            for kernel in self.translation.kernels:
                if made.device and kernel.unit is self.translation.units[made.source]:
                    code |= kernel_code(kernel, made.device, flags)
        return code

    def replay(
        self, recordings: list[Recording], extra_flags: tuple[str, ...] = (), backwards: bool = True
    ) -> dict[Path, str]:
        """Returns why some launches failed. After one does, its kernel's later launches are left out."""
        failures = {}
        for recording in recordings:
            recording.stem.with_suffix(".done").unlink(missing_ok=True)
        while recordings:
            problem = self._run(recordings, extra_flags, backwards)
            recordings = [recording for recording in recordings if not was_replayed(recording)]
            if recordings:
                failures[recordings[0].stem] = problem
                recordings = [
                    recording for recording in recordings if recording.kernel is not recordings[0].kernel
                ]
        return failures

    def _run(self, recordings: list[Recording], extra_flags: tuple[str, ...], backwards: bool) -> str:
        replays = [
            Replay(r.stem, launcher_name(r.kernel), r.kernel.name, r.kernel.span.file, r.kernel.span.line)
            for r in recordings
        ]
        job = Job(self.library, self._code(extra_flags), replays, self.work / "device", backwards)
        environment = {name: value for name, value in os.environ.items() if name != "HICUPY_PROFILE"}
        # -P: a file in the user's folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", "hicupy.verify.worker"]
        done = subprocess.run(
            command,
            input=pickle.dumps(job),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment,
            check=False,
        )
        errors = os.fsdecode(done.stderr).strip()
        if not job.device_name.exists():
            raise UsageError(
                f"cannot start the replay: {errors.splitlines()[-1] if errors else done.returncode}"
            )
        self.device = job.device_name.read_text()
        reported = re.findall(r"(?m)^.*?:\d+: error: (.*)", errors)
        return reported[0] if reported else f"the replay of kernel '{recordings[0].kernel.name}' crashed"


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
