"""Which back end to use, and what this machine has for it."""

import os
import re
import shlex
import shutil
import sys
from functools import cache
from typing import NamedTuple

from hicupy import tools
from hicupy.diagnostics import UsageError

BACKENDS = ("cuda", "cpu", "opencl")
# With no GPU to ask: machine code for A100 and H100, and PTX that the driver compiles for the others.
_DEFAULT_CODE = "-gencode=arch=compute_75,code=[sm_80,sm_90,compute_75]"
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


class Target(NamedTuple):
    backend: str
    arch: str = ""

    @property
    def arch_flag(self) -> str:
        arch = self.arch or gpu_arch()
        return f"-arch={arch}" if arch else _DEFAULT_CODE


class Gpu(NamedTuple):
    name: str
    arch: str  # such as sm_90


@cache
def gpus() -> list[Gpu]:
    """Those that CUDA sees. Programs use the first."""
    import ctypes  # slow to import, and most files of a build do without it

    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    found, name = list[Gpu](), ctypes.create_string_buffer(256)
    major, minor = ctypes.c_int(), ctypes.c_int()
    driver.cuInit(0)
    while not driver.cuDeviceGetName(name, len(name), len(found)):
        driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, len(found))
        driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, len(found))
        found.append(Gpu(os.fsdecode(name.value).strip(), f"sm_{major.value}{minor.value}"))
    return found


def gpu_arch() -> str:
    """Empty if there is no GPU."""
    return gpus()[0].arch if gpus() else ""


def gpu_name() -> str:
    return gpus()[0].name if gpus() else ""


def asked_backend(given: str | None) -> str:
    backend = given or os.environ.get("HICUPY_BACKEND", "")
    if backend and backend not in BACKENDS:
        raise UsageError(f"there is no back end '{backend}'; choose from {', '.join(BACKENDS)}")
    return backend


def asked_arch(given: str | None) -> str:
    arch = given or os.environ.get("HICUPY_ARCH", "")
    if arch and not re.fullmatch(r"(sm|compute)_\d+[a-z]?|native|all|all-major", arch):
        raise UsageError(f"'{arch}' is not a GPU architecture; write it as sm_90")
    return arch


def _missing(runs_here: bool) -> str:
    return "no GPU" if runs_here and not gpu_arch() else "" if shutil.which("nvcc") else "no nvcc"


def expected_backend(backend: str | None, runs_here: bool) -> str:
    """What `choose_target` will take, without its notice."""
    return asked_backend(backend) or ("cpu" if _missing(runs_here) else "cuda")


def choose_target(backend: str | None, arch: str | None, runs_here: bool) -> Target:
    """A back end that was asked for is never replaced by another."""
    if not (backend := asked_backend(backend)):
        if missing := _missing(runs_here):
            print(f"hicupy: note: {missing} was found, so kernels use the cpu back end", file=sys.stderr)
        backend = "cpu" if missing else "cuda"
    return Target(backend, asked_arch(arch))


def host_compiler(given: str | None = None) -> tuple[str, ...]:
    return command_of(given or os.environ.get("HICUPY_CC") or "cc")


def cxx_compiler() -> tuple[str, ...]:
    return command_of(os.environ.get("HICUPY_CXX") or "c++")


def command_of(text: str) -> tuple[str, ...]:
    """A program, perhaps with arguments, as in `ccache gcc`."""
    words = (text,) if shutil.which(text) else tuple(text.split())
    if not words or os.path.basename(words[0]).startswith("hicupy"):
        raise UsageError(f"'{text}' cannot be the host compiler; name one such as gcc or clang")
    return words


@cache
def cuda_flags() -> tuple[list[str], list[str]]:
    """The toolkit's -I and -L flags. nvcc may be a wrapper script, so ask it."""
    settings = tools.capture(["nvcc", "--dryrun", "-x", "cu", "-c", os.devnull]).stderr
    words = shlex.split(" ".join(re.findall(r"(?m)^#\$ (?:INCLUDES|LIBRARIES)=(.*)", settings)))
    folders = [word for word in words if word.startswith("-L") and not word.endswith("stubs")]
    return [word for word in words if word.startswith("-I")], folders
