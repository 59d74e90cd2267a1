"""Build the program for the device with hooks, run it, and read the launches that it captured."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from hicupy import tools
from hicupy.backends import own_names, toolchain
from hicupy.backends.descriptors import Descriptors
from hicupy.backends.device_file import render_device_file
from hicupy.backends.host_file import HostFiles, HostWriter
from hicupy.backends.targets import Target
from hicupy.compiler import Translation
from hicupy.frontend.preprocess import Source
from hicupy.ir import types as ty
from hicupy.ir.depth import deep
from hicupy.ir.kernel import Kernel
from hicupy.ir.program import Unit
from hicupy.tune.jobs import Copy, Sample

_MOST_BYTES = 16 << 30


class _Sampling(HostWriter):
    def __init__(self, files: HostFiles, unit: Unit, text: str, wanted: Sequence[Kernel]) -> None:
        super().__init__(files, unit, text)
        self.calls = {id(k): f"hicupy_begin_sampled(region, {number})" for number, k in enumerate(wanted)}

    def launchers(self, kernels: list[Kernel]) -> list[str]:
        begin = "hicupy_begin(region)"
        texts = zip(kernels, super().launchers(kernels), strict=True)
        return [text.replace(begin, self.calls.get(id(kernel), begin)) for kernel, text in texts]


@deep
def build_program(
    translation: Translation,
    wanted: Sequence[Kernel],
    target: Target,
    driver: Sequence[str],
    libraries: list[str],
    program: Path,
) -> list[ty.Type]:
    """Returns the element types that the captures refer to by number. Call it in a fork."""
    work, first, descriptors = program.parent, translation.sources[0], Descriptors(verifying=True)
    os.environ["TMPDIR"] = str(work)  # a compiler that is stopped leaves its files behind
    files = HostFiles(translation.program, translation.kernels, descriptors)
    texts: dict[Source, tuple[str, str | None]] = {
        source: (source.text, None) for source in translation.sources
    }
    for source, unit in translation.units.items():
        kernels = [kernel for kernel in translation.kernels if kernel.unit is unit]
        host = files.render(unit, _Sampling(files, unit, source.text, wanted))
        texts[source] = host, render_device_file(kernels).text if kernels else None
    objects = {source: work / f"unit{number}.o" for number, source in enumerate(texts)}
    tools.in_parallel(lambda s: toolchain.compile_unit(s, *texts[s], target, objects[s]), texts)
    runtime = toolchain.runtime_flags(target.backend, first.compiler, work)
    own_names.link(first.compiler, driver, list(objects.values()), libraries, runtime, program)
    return descriptors.types


def run_program(
    program: Path, words: list[str], folder: Path, soon: float, deadline: float
) -> tuple[int | None, str]:
    """Returns the exit status, or None if it had to be stopped, and the end of its standard error.

    It is stopped at the time `soon` if it has captured something by then, and otherwise when it has.
    """
    folder.mkdir()
    room = min(_MOST_BYTES, shutil.disk_usage(folder).free // 2)
    environment = {name: value for name, value in os.environ.items() if name != "HICUPY_PROFILE"}
    environment |= {"HICUPY_SAMPLES": str(folder), "HICUPY_SAMPLE_BYTES": str(room)}
    status = None
    with (
        (folder / "errors").open("w+b") as errors,
        subprocess.Popen(
            words, executable=program, stdout=subprocess.DEVNULL, stderr=errors, env=environment
        ) as child,
    ):
        try:
            while (
                status is None
                and (now := time.monotonic()) < deadline
                and not (now > soon and any(folder.glob("*.count")))
            ):
                time.sleep(0.02)
                status = child.poll()
        finally:
            child.kill()
        errors.seek(max(0, errors.seek(0, os.SEEK_END) - 4096))
        return status, os.fsdecode(errors.read()).rstrip()


def read_samples(folder: Path, number: int, kernel: Kernel, types: list[ty.Type]) -> list[Sample]:
    samples = []
    for path in folder.glob(f"{number}-*.json"):
        try:
            summary = json.loads(path.read_text(errors="replace"))
            count = int.from_bytes(path.with_suffix(".count").read_bytes(), sys.byteorder)
        except (json.JSONDecodeError, FileNotFoundError):  # the program was stopped in the middle
            continue
        copies = tuple(
            Copy(
                copy["name"],
                types[copy["type"]],
                copy["bytes"],
                bool(copy["written"]),
                bool(copy["pointers"]),
                kernel.dependence_of(copy["name"]),
            )
            for copy in summary["copies"]
        )
        samples.append(Sample(path.with_suffix(""), summary["launch"], max(1, count), copies))
    return sorted(samples, key=lambda sample: sample.launch)


def why_missed(folder: Path, kernel: int) -> str:
    path = folder / f"{kernel}.missed"
    return path.read_text(errors="replace") if path.exists() else ""
