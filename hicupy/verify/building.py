"""Build the programs that `verify` runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from hicupy import tools
from hicupy.backends import own_names, toolchain
from hicupy.backends.device_file import render_device_file
from hicupy.backends.targets import Target
from hicupy.checks.lowering import Checking
from hicupy.compiler import Generated, Translation
from hicupy.frontend.preprocess import Source

UNCONTRACTED = ("-ffp-contract=off",)
# runtime/verify/hooks.c has a version of each of these.
_WATCHED = "memcpy memmove memset memcmp strcpy strncpy strcat puts fputs fwrite".split()
_WATCHED += [name + suffix for name in ("frexp", "modf", "remquo", "sincos") for suffix in ("", "f")]
_WATCHING = ("-fno-sanitize=all", "-fsanitize=thread", "-g1", "-gdwarf-4", "-gno-split-dwarf")
# A read that the program does not make would be a false alarm, and one that is left out a miss.
_GCC = ("--param=tsan-instrument-func-entry-exit=0", "-fno-tree-loop-im", "-fno-hoist-adjacent-loads")
# Clang's sanitizer leaves out local arrays, so it only turns copies into calls, and coverage sees the rest.
_LLVM = ("func-entry-exit", "memory-accesses", "atomics")
_CLANG = (
    "-fsanitize-coverage=func,trace-loads,trace-stores",
    "-fno-vectorize",
    "-fno-slp-vectorize",
    *(word for name in _LLVM for word in ("-mllvm", f"-tsan-instrument-{name}=0")),
)

Job = Callable[[], object]


@dataclass(frozen=True)
class Builder:
    """`driver` starts a link command, and `libraries` follow the objects in it."""

    translation: Translation
    driver: Sequence[str]
    libraries: Sequence[str]
    work: Path

    @property
    def sources(self) -> Sequence[Source]:
        return self.translation.sources

    @cached_property
    def generated(self) -> Sequence[Generated]:
        return self.translation.generate()

    @property
    def sees_accesses(self) -> bool:
        return all(_watching_flags(source.compiler) for source in self.sources)

    def kernels(self, name: str, flags: tuple[str, ...], target: Target) -> dict[Path, Job]:
        """Each object, with the job that makes it."""
        is_other_text = (target.backend == "opencl") != (self.translation.backend == "opencl")
        generated = self.translation.generate(target.backend) if is_other_text else self.generated
        files = [(made.device.text, made.source.flags + flags) for made in generated if made.device]
        paths = [self.work / f"{name}_kernels{number}.o" for number in range(len(files))]
        return {
            path: partial(toolchain.compile_kernels, *file, target, path, self.sources[0].compiler)
            for path, file in zip(paths, files, strict=True)
        }

    def hosts(self) -> dict[Path, Job]:
        texts = {source: source.text for source in self.sources} | {m.source: m.host for m in self.generated}
        paths = {source: self.work / f"parallel{number}.o" for number, source in enumerate(texts)}
        return {
            p: partial(toolchain.compile_host, s, texts[s], p, extra=UNCONTRACTED) for s, p in paths.items()
        }

    def checking(self, checkings: Sequence[Checking]) -> dict[Path, Job]:
        units: dict[str, list[Checking]] = {}
        for each in checkings:
            units.setdefault(each.kernel.unit.key, []).append(each)
        jobs: dict[Path, Job] = {}
        for key, own in units.items():
            text = '#include "verify/kernel.cuh"\n' + render_device_file([each.kernel for each in own]).text
            path = self.work / f"checking_{key}.o"
            jobs[path] = partial(toolchain.compile_kernels, text, (), Target("cpu"), path)
        return jobs

    def sequential(self, texts: dict[Source, str]) -> dict[Path, Job]:
        paths = {source: self.work / f"sequential{number}.o" for number, source in enumerate(texts)}
        return {
            path: partial(_compile_watched, source, texts[source], path) for source, path in paths.items()
        }

    def link(self, name: str, inputs: Sequence[Path], backend: str, watched: bool = False) -> Path:
        compiler, driver = self.sources[0].compiler, self.driver
        runtime = toolchain.runtime_flags(backend, compiler, self.work)
        if watched:
            driver = [word for word in driver if not word.startswith("-fsanitize")]
            library = toolchain.verify_library(compiler, self.work)
            runtime = ["-Wl,-u,hicupy_steps,--wrap=malloc,--wrap=calloc", str(library), *runtime]
        own_names.link(compiler, driver, inputs, self.libraries, runtime, self.work / name)
        return self.work / name


@cache
def _watching_flags(compiler: tuple[str, ...]) -> tuple[str, ...]:
    """Empty for a compiler that cannot report a program's accesses."""
    macros = dict(
        re.findall(r"#define (\w+) (\d+)\n", tools.capture([*compiler, "-dM", "-E", "-x", "c", "-"]).stdout)
    )
    if "__clang__" in macros:
        return (*_WATCHING, *_CLANG) if int(macros["__clang_major__"]) >= 14 else ()
    is_gcc = macros.keys().isdisjoint({"__INTEL_COMPILER", "__NVCOMPILER"})
    return (*_WATCHING, *_GCC) if is_gcc and int(macros.get("__GNUC__", 0)) >= 11 else ()


def _compile_watched(source: Source, text: str, output: Path) -> None:
    own = _watching_flags(source.compiler)
    plain_calls = (f"-fno-builtin-{name}" for name in _WATCHED)
    toolchain.compile_host(source, text, output, extra=[*UNCONTRACTED, *own, *plain_calls])
    names = [*_WATCHED, *(f"__{name}_chk" for name in _WATCHED), "fread"]
    tools.output(["objcopy", *(f"--redefine-sym={name}=hicupy_watched_{name}" for name in names), output])
