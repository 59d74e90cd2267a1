"""Compile generated files into objects, and provide the runtime that they link."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hicupy import tools
from hicupy.backends.targets import Target, cuda_flags, cxx_compiler, host_compiler
from hicupy.diagnostics import UsageError
from hicupy.frontend.preprocess import Source

DEVICE_SOURCES = {
    "cuda": ["hicupy_cuda.c"],
    "cpu": ["hicupy_cpu.c", "hicupy_cpu_threads.c"],
    "opencl": [
        f"hicupy_opencl{part}.c" for part in ("", "_devices", "_log", "_memory", "_processor", "_programs")
    ],
}
LINKER_SOURCES = ["hicupy_wrap.c"]
REPLAY_SOURCES = ["hicupy_record.c", "hicupy_replay.c", "hicupy_sample.c"]
# With these, kernels need no C++ library, and C's linker command will do.
_PLAIN_CXX = ["-fPIC", "-fno-exceptions", "-fno-threadsafe-statics"]
# A tile or a flat index may view memory as another type or shape than it was declared with.
_LENIENT = ["-fno-strict-aliasing", "-fwrapv", "-U_FORTIFY_SOURCE"]
_CPU_CXX = ["-x", "c++", "-std=gnu++17", "-nostdinc++", "-O2", "-w", "-ffp-contract=off", "-fno-math-errno"]
# What these write would be named after a scratch file.
_SIDE_FILES = ("-gsplit-dwarf", "--coverage", "-fprofile-arcs", "-ftest-coverage", "-fprofile-generate")
# What `cc -E -dD -dI` adds, and the pragmas that are not for the host compiler.
_SPENT_LINE = re.compile(
    r'^#(?:define|undef|include|include_next|import) (?!"hicupy_runtime\.h").*', re.MULTILINE
)
DEVICE_PRAGMA = re.compile(r"^#\s*pragma\s+(?:hicuda\b|(?:GCC\s+)?unroll\b(?!\s*\d*\s*$)).*", re.MULTILINE)


def common_sources() -> list[Path]:
    special = {*LINKER_SOURCES, *REPLAY_SOURCES}.union(*DEVICE_SOURCES.values())
    return [path for path in sorted(tools.RUNTIME.glob("*.c")) if path.name not in special]


def is_fast_math(flags: Sequence[str]) -> bool:
    given = [flag for flag in flags if flag in ("-ffast-math", "-Ofast", "-fno-fast-math")]
    return bool(given) and given[-1] != "-fno-fast-math"


def contracts(flags: Sequence[str]) -> bool:
    return [flag for flag in flags if flag.startswith("-ffp-contract=")][-1:] != ["-ffp-contract=off"]


def nvcc_flags(flags: Sequence[str]) -> list[str]:
    """What a C compiler's flags mean for device code."""
    debugging = any(re.fullmatch(r"-g(gdb)?[1-3]?", flag) for flag in flags)
    chosen = {
        "--use_fast_math": is_fast_math(flags),
        "-fmad=false": not contracts(flags),
        "-DHICUPY_UNCONTRACTED": not contracts(flags),
        "-lineinfo": debugging,
    }
    return ["-std=c++17", "-O3", "-w", *(flag for flag, wanted in chosen.items() if wanted)]


def opencl_flags(flags: Sequence[str]) -> list[str]:
    """For the C compiler, which only packs the kernels. The device builds them when the program runs."""
    chosen = ["HICUPY_FAST_MATH"] * is_fast_math(flags) + ["HICUPY_UNCONTRACTED"] * (not contracts(flags))
    return ["-x", "c", *[f"-DHICUPY_MATHS={'+'.join(chosen)}"] * bool(chosen)]


def kernel_command(flags: Sequence[str], target: Target) -> list[str]:
    if target.backend == "cuda":
        return ["nvcc", target.arch_flag, *nvcc_flags(flags), "-Xcompiler", ",".join(_PLAIN_CXX)]
    passed = [flag for flag in flags if re.fullmatch(r"-g(gdb)?\d?|-m(arch|cpu)=.*", flag)]
    return [*cxx_compiler(), *_CPU_CXX, *_PLAIN_CXX, *_LENIENT, *passed]


def compile_kernels(
    text: str, flags: Sequence[str], target: Target, output: Path, compiler: Sequence[str] = ()
) -> None:
    """`compiler` is the host's, which packs OpenCL kernels."""
    if target.backend == "opencl":
        # The name goes into assembly text, so it is not the user's.
        tools.write_text(source := Path(tempfile.mkdtemp(dir=output.parent), "kernels.cl"), text)
        own = ["-fPIC", "-w", f"-I{source.parent}", f"-I{tools.RUNTIME}", f'-DHICUPY_SOURCE="{source.name}"']
        tools.output([*(compiler or host_compiler()), *opencl_flags(flags), *own, "-c", source, "-o", output])
        return
    tools.write_text(source := output.with_suffix(".cu"), text)
    command = kernel_command(flags, target)
    if target.backend == "cpu":
        command.append(f"-fdebug-prefix-map={output.parent}=.")
    tools.output([*command, "-I", tools.RUNTIME, "-c", source, "-o", output])


def compile_host(
    source: Source, text: str, output: Path, stage: str = "-c", extra: Sequence[str] = ()
) -> None:
    """The text has been through the preprocessor, and its warnings have been given for the original."""
    tools.write_text(path := output.with_suffix(".c"), DEVICE_PRAGMA.sub("", _SPENT_LINE.sub("", text)))
    # The scratch folder is gone by the time a debugger looks, and must not make two builds differ.
    own = ["-fno-lto", "-w", "-undef", f"-fdebug-prefix-map={path.parent}=.", "-I", str(tools.RUNTIME)]
    flags = [flag for flag in source.flags if flag not in _SIDE_FILES]
    tools.output([*source.compiler, *flags, *extra, *own, stage, path, "-o", output])


def compile_unit(source: Source, host: str, kernels: str | None, target: Target, output: Path) -> None:
    """One object with both halves of a file."""
    if kernels is None:
        compile_host(source, host, output)
        return
    parts = [output.with_name(f"{output.stem}_{half}.o") for half in ("host", "kernels")]
    jobs = [
        lambda: compile_kernels(kernels, source.flags, target, parts[1], source.compiler),
        lambda: compile_host(source, host, parts[0]),
    ]
    tools.in_parallel(lambda job: job(), jobs)
    # Not through the compiler: wrappers such as mpicc add shared libraries to every link.
    tools.output(["ld", "-r", *parts, "-o", output])


def runtime_flags(backend: str, compiler: Sequence[str], work: Path) -> list[str]:
    """What a link command needs after its own inputs."""
    own = (
        [*cuda_flags()[1], "-lcudart_static", "-ldl", "-lrt"]
        if backend == "cuda"
        else ["-ldl"] * (backend == "opencl")
    )
    library = _runtime_library(backend, compiler, work)
    return [str(library), "-Wl,--wrap=free,--wrap=realloc", *own, "-lpthread", "-lm"]


def verify_library(compiler: Sequence[str], work: Path) -> Path:
    """Apart from the runtime, since it stands in for the thread sanitizer's library."""
    return _library("verify", sorted(tools.RUNTIME.glob("verify/*.c")), [*compiler, "-fPIE"], work)


def _runtime_library(backend: str, compiler: Sequence[str], work: Path) -> Path:
    names = [*DEVICE_SOURCES[backend], *LINKER_SOURCES, *REPLAY_SOURCES]
    sources = [*common_sources(), *(tools.RUNTIME / name for name in names)]
    return _library(
        backend, sources, [*compiler, "-fPIC", *(cuda_flags()[0] if backend == "cuda" else [])], work
    )


def _library(name: str, sources: list[Path], compiler: list[str], work: Path) -> Path:
    """Built once for each compiler, and kept in the user's cache if that can be written."""
    command = [*compiler, "-std=gnu11", "-O2", "-w", "-U_FORTIFY_SOURCE"]
    version = tools.capture([*compiler, "--version"]).stdout
    digest = hashlib.sha256(os.fsencode(repr([command, os.uname().machine, version])))
    for path in (*sources, *sorted({*tools.RUNTIME.glob("*.h"), *sources[0].parent.glob("*.h")})):
        digest.update(path.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hicupy")
    library = cache / f"libhicupy-{name}-{digest.hexdigest()[:16]}.a"
    if os.path.isfile(library):
        return library
    # Several threads may each find it missing.
    work, command = Path(tempfile.mkdtemp(dir=work)), [*command, "-I", str(tools.RUNTIME)]
    objects = {source: work / f"{source.stem}.o" for source in sources}
    tools.in_parallel(lambda source: tools.output([*command, "-c", source, "-o", objects[source]]), sources)
    tools.output(["ar", "rcs", built := work / library.name, *objects.values()])
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tools.replacing(library) as kept:
            kept.write_bytes(built.read_bytes())
    except (OSError, UsageError):
        return built
    return library
