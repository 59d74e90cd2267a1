"""What a benchmark's workload.py provides, and how a benchmark is built, run and judged."""

import ctypes
import importlib.util
import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

SUITE = Path(__file__).resolve().parent
NAMES = sorted(path.parent.name for path in SUITE.glob("*/workload.py"))


@dataclass(frozen=True)
class Case:
    """What follows -i and -- on a benchmark's command line."""

    inputs: tuple[Path, ...]
    parameters: tuple[int | str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    passed: bool
    detail: str


class Workload(Protocol):
    """The names that every workload.py defines."""

    SIZES: Mapping[str, object]  # "small" is ragged and quick; the others are for timing

    def generate(self, size: str, folder: Path) -> Case:
        """Write seeded inputs into the folder."""

    def reference(self, case: Case) -> Array:
        """Compute in float64 what read_output should return."""

    def read_output(self, path: Path) -> Array:
        """Raise ValueError if the file is malformed."""

    def tolerated(self, error: Array, expected: Array) -> Mask:
        """Apply Parboil's tolerance to each absolute error."""


def load(name: str) -> Workload:
    """Import by path, since names such as mri-q are not Python identifiers."""
    spec = importlib.util.spec_from_file_location(f"{name}_workload", SUITE / name / "workload.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return cast(Workload, module)


@cache
def compiled_reference(name: str) -> ctypes.CDLL:
    """A benchmark's reference.c, for work that NumPy is too slow for. It may use OpenMP."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [
            "-O3",
            "-march=native",
            "-ffp-contract=off",
            "-fno-math-errno",
            "-fopenmp",
            "-shared",
            "-fPIC",
        ]
        subprocess.run(
            ["cc", *flags, SUITE / name / "reference.c", "-lm", "-o", f"{folder}/it.so"], check=True
        )
        return ctypes.CDLL(f"{folder}/it.so")


def read_counted_floats(path: Path, arrays: int = 1) -> Array:
    """Read Parboil's usual output: a u32 count, then arrays of that many f32."""
    data = path.read_bytes()
    count = int.from_bytes(data[:4], "little")
    if len(data) != 4 + 4 * arrays * count:
        raise ValueError(f"{len(data)} bytes do not match the count {count}")
    return np.frombuffer(data, "<f4", offset=4).astype(np.float64)


def build(name: str, cc: str, folder: Path, variant: str = ".") -> Path:
    makefile = SUITE / name / variant / "Makefile"
    subprocess.run(["make", "-s", "-f", makefile, f"CC={cc}"], cwd=folder, check=True)
    return folder / name


def arguments(case: Case, output: Path) -> list[str]:
    words = ["-o", str(output)]
    if case.inputs:
        words += ["-i", ",".join(map(str, case.inputs))]
    if case.parameters:
        words += ["--", *map(str, case.parameters)]
    return words


def run(program: Path, case: Case, output: Path, profile: Path | None = None) -> None:
    command = [str(program), *arguments(case, output)]
    profiling = {"HICUPY_PROFILE": str(profile)} if profile else {}
    subprocess.run(command, env=os.environ | profiling, check=True)


def judge(workload: Workload, output: Path, expected: Array) -> Verdict:
    try:
        actual = workload.read_output(output)
    except (OSError, ValueError) as problem:
        return Verdict(False, f"unreadable output: {problem}")
    if actual.shape != expected.shape:
        return Verdict(False, f"output has shape {actual.shape}, not {expected.shape}")
    error = np.abs(actual - expected)
    wrong = np.count_nonzero(~workload.tolerated(error, expected))
    detail = f"largest error {error.max():.1e}"
    if wrong:
        return Verdict(False, f"{detail}, {wrong} of {error.size} values outside the tolerance")
    return Verdict(True, detail)
