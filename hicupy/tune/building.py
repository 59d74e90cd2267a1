"""Build a kernel with other sizes, and what its replays need besides."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from hicupy import tools
from hicupy.backends import toolchain
from hicupy.backends.device_file import render_device_file, versions
from hicupy.backends.launchers import launcher_name, render_launcher
from hicupy.backends.targets import Target, gpu_arch
from hicupy.backends.templating import render
from hicupy.compiler import Translation
from hicupy.diagnostics import ProgramError, Report
from hicupy.ir.decisions import Sizes
from hicupy.ir.depth import deep
from hicupy.ir.kernel import Kernel
from hicupy.passes import compile_region
from hicupy.passes.context import Context
from hicupy.tune.jobs import Built
from hicupy.verify.replay import kernel_code

_DELAY = """extern "C" __global__ void hicupy_delay(long cycles)
{
    for (const long start = clock64(); clock64() - start < cycles;) {}
}
"""
# Candidates take these, and all else in their files, from the one runtime of their process.
_SHARED_PARTS = ("hicupy_replay", "hicupy_begin", "hicupy_cpu_barrier")


def _compile_cubin(text: str, flags: list[str], cubin: Path) -> None:
    tools.write_text(source := cubin.with_suffix(".cu"), text)
    tools.output(["nvcc", f"-arch={gpu_arch()}", "--cubin", *flags, "-I", tools.RUNTIME, source, "-o", cubin])


def build_support(compiler: tuple[str, ...], target: Target, work: Path) -> tuple[Path, Path | None]:
    """The runtime as a shared library, and for a GPU the kernel that delays it."""
    wanted = [f"-Wl,-u,{name}" for name in _SHARED_PARTS]
    runtime, delay = work / "runtime.so", work / "delay.cubin" if target.backend == "cuda" else None
    tools.output(
        [*compiler, "-shared", *wanted, *toolchain.runtime_flags("cpu", compiler, work), "-o", runtime]
    )
    if delay:
        _compile_cubin(_DELAY, [], delay)
    return runtime, delay


def _digest(kernel: Kernel, stage: Kernel) -> str:
    """Equal for two stages that do the same, whatever their numbers."""
    assert (launch := stage.launch)
    alone = replace(kernel, stages=(replace(stage, launch=replace(launch, role="")),))
    values = [launch.blocks, launch.threads, stage.shared_bytes, *(p.value for p in stage.parameters)]
    return hashlib.sha256(os.fsencode(render_device_file([alone]).text + repr(values))).hexdigest()


class Builder:
    def __init__(self, translation: Translation, kernel: Kernel, target: Target) -> None:
        self.program, self.kernel, self.target = translation.program, kernel, target
        self.source = translation.source_of(kernel)

    def _with(self, choices: Mapping[str, Sizes]) -> Kernel:
        kernel, report = self.kernel, Report()
        kernel.unit.settings = replace(kernel.unit.settings, choices={kernel.name: choices})
        if made := compile_region(kernel.region, kernel.host, kernel.unit, Context(self.program, report)):
            return made
        raise ProgramError("\n".join(d.render() for d in report.diagnostics if d.severity == "error"))

    @deep
    def build(self, choices: Mapping[str, Sizes], used: Collection[str], folder: Path) -> Built | None:
        """None if the stages with the digests `used` come out as they were. Call it in a fork."""
        folder.mkdir()
        os.environ["TMPDIR"] = str(folder)  # a compiler that is stopped leaves its files behind
        kernel = self._with(choices) if choices else self.kernel
        digests = {name: _digest(kernel, stage) for stage in kernel.stages for name in versions(stage)}
        if used and set(used) <= set(digests.values()):
            return None
        built, device = (
            Built(folder / "launcher.so", launcher_name(kernel), digests),
            render_device_file([kernel]),
        )
        objects = []
        if self.target.backend == "cuda":
            _compile_cubin(
                device.text, flags := toolchain.nvcc_flags(self.source.flags), folder / "kernels.cubin"
            )
            built = replace(built, cubin=folder / "kernels.cubin", code=kernel_code(kernel, device, flags))
        else:
            objects.append(folder / "kernels.o")
            toolchain.compile_kernels(device.text, self.source.flags, self.target, objects[0])
        text = render(
            "replay.c", stand_ins=list(built.code), launchers=[render_launcher(kernel, exported=True)]
        )
        tools.write_text(launcher := folder / "launcher.c", text)
        flags = [
            "-shared",
            "-fPIC",
            "-O1",
            "-w",
            "-Dhicupy_start=hicupy_replay_start",
            "-I",
            str(tools.RUNTIME),
        ]
        tools.output([*self.source.compiler, *flags, launcher, *objects, "-lm", "-o", built.library])
        return built
