"""The link: compile the kernels that reach across files, and add the runtime."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from hicupy import tools
from hicupy.backends import objects, toolchain
from hicupy.backends.targets import Target, asked_arch, asked_backend, choose_target
from hicupy.cli.gcc_arguments import Argument, CommandLine
from hicupy.cli.originals import check_original
from hicupy.diagnostics import UsageError
from hicupy.frontend.preprocess import OWN_FLAGS, Source


@dataclass(frozen=True)
class _Input:
    path: Path
    data: bytes
    marks: list[objects.Mark]


def _file_of(argument: Argument, line: CommandLine) -> Path | None:
    """The object or library that an argument names. Those in system folders are none of ours."""
    if argument.role == "input":
        return Path(argument.words[0]) if os.path.isfile(argument.words[0]) else None
    if argument.role != "link" or not argument.words[0].startswith("-l"):
        return None
    name = "".join(argument.words)[2:]
    before = " ".join(
        word for earlier in line.arguments[: line.arguments.index(argument)] for word in earlier.words
    )
    static = "-static" in line.words("link") or before.rfind("-Bstatic") > before.rfind("-Bdynamic")
    names = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"][static:]
    folders = [*line.values("-L"), *filter(None, os.environ.get("LIBRARY_PATH", "").split(":"))]
    return next(
        (path for folder in folders for name in names if (path := Path(folder, name)).is_file()), None
    )


def _read_inputs(line: CommandLine, work: Path) -> dict[Argument, _Input]:
    inputs = {}
    for argument in line.arguments:
        if path := _file_of(argument, line):
            data = objects.contents(path, work)
            if marks := objects.marks(data):
                inputs[argument] = _Input(path, data, marks)
    return inputs


def _target(line: CommandLine, inputs: dict[Argument, _Input]) -> Target:
    built = {mark.backend: given.path for given in inputs.values() for mark in given.marks if mark.backend}
    asked = asked_backend(line.options.get("--backend"))
    if len({*built, asked} - {""}) > 1:
        told = ", ".join(f"{path} for {backend}" for backend, path in built.items())
        raise UsageError(
            f"one program cannot mix back ends: {told}{f', and this link for {asked}' * bool(asked)}; build them again"
        )
    return choose_target(asked or next(iter(built), None), line.options.get("--arch"), runs_here=False)


def link(line: CommandLine, sources: list[Source], compiler: tuple[str, ...], work: Path) -> None:
    driver = tuple(line.options["--link-with"].split()) if line.options.get("--link-with") else compiler
    inputs, output = _read_inputs(line, work), Path(line.output or "a.out")
    marks = [mark for given in inputs.values() for mark in given.marks]
    annotated = any(source.has_directives for source in sources)
    if not annotated and not any(mark.backend for mark in marks):
        words = [
            w
            for a in line.arguments
            for w in (("-x", "c", *a.words, "-x", "none") if a.role == "source" else a.words)
        ]
        math = ["-lm"] * ("-nostdlib" not in words and "-r" not in words)
        print(tools.output([*driver, *words, *(OWN_FLAGS if sources else ()), *math, "-o", output]), end="")
        return
    target, partial = _target(line, inputs), "-r" in line.words("link")
    for source in sources:
        if source.has_directives:
            check_original(source, line.words("preprocess", "warn"))
    linker = _Linker(line, driver, work)
    if annotated or (any(mark.deferred for mark in marks) and not partial):
        linker.compile_kernels(sources, inputs, target)
    linker.compile_plain(sources)
    runtime = [] if partial else toolchain.runtime_flags(target.backend, compiler, work)
    with tools.replacing(output) as path:
        print(tools.output([*linker.command(), *runtime, "-o", path]), end="")


class _Linker:
    def __init__(self, line: CommandLine, driver: tuple[str, ...], work: Path) -> None:
        self.line, self.driver, self.work = line, driver, work
        self.replaced: dict[Argument, Path] = {}

    def command(self) -> list[str]:
        kept = (
            a
            for a in self.line.arguments
            if a.role != "depend" and (a.role != "source" or a in self.replaced)
        )
        return [
            *self.driver,
            *(word for a in kept for word in ((str(self.replaced[a]),) if a in self.replaced else a.words)),
        ]

    def compile_plain(self, sources: list[Source]) -> None:
        for number, source in enumerate(sources):
            if (argument := Argument("source", (source.path,))) not in self.replaced:
                self.replaced[argument] = made = self.work / f"plain{number}.o"
                flags = [*self.line.words("preprocess", "warn"), *source.flags, *OWN_FLAGS]
                tools.output([*source.compiler, *flags, "-c", "-x", "c", source.path, "-o", made])

    def _linked_keys(self, sources: list[Source], inputs: dict[Argument, _Input]) -> set[str]:
        """Only the linker knows which members of an archive the program takes, so ask it."""
        if not any(objects.is_archive(given.data) for given in inputs.values()):
            return {mark.key for given in inputs.values() for mark in given.marks}
        trial = _Linker(self.line, self.driver, self.work)
        for number, source in enumerate(sources):
            trial.replaced[Argument("source", (source.path,))] = made = self.work / f"trial{number}.o"
            toolchain.compile_host(source, source.text, made)
        program = self.work / "trial"
        tools.output(
            [*trial.command(), "-Wl,--unresolved-symbols=ignore-all,--no-gc-sections", "-o", program]
        )
        return {mark.key for mark in objects.marks(program.read_bytes())}

    def compile_kernels(self, sources: list[Source], inputs: dict[Argument, _Input], target: Target) -> None:
        from hicupy.compiler import translate  # slow to import, and most links do without it

        keys = self._linked_keys(sources, inputs)
        found = {
            s.key: (s, arch)
            for given in inputs.values()
            for s, arch in objects.sources(given.data, given.path)
            if s.key in keys
        }
        deferred = {mark.key for given in inputs.values() for mark in given.marks if mark.deferred}
        roots = [source for source in sources if source.has_directives] + [
            found[key][0] for key in found if key in deferred
        ]
        generated = translate([*sources, *(source for source, _ in found.values())], roots=roots).generate()
        rebuilt = {made.source.key: self.work / f"unit{number}.o" for number, made in enumerate(generated)}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = []
            for made in generated:
                key, kernels = made.source.key, made.device.text if made.device else None
                own = Target(
                    target.backend, target.arch or asked_arch(found[key][1] if key in found else None)
                )
                jobs.append(
                    pool.submit(toolchain.compile_unit, made.source, made.host, kernels, own, rebuilt[key])
                )
            for job in jobs:
                job.result()
        for made in generated:
            objects.embed(rebuilt[made.source.key], made.source, target, False, self.work)
        self.replaced |= {Argument("source", (s.path,)): rebuilt[s.key] for s in sources if s.key in rebuilt}
        for number, (argument, given) in enumerate(inputs.items()):
            if any(mark.key in rebuilt and mark.key in found for mark in given.marks):
                self.replaced[argument] = (
                    self.work / f"input{number}{'.a' if objects.is_archive(given.data) else '.o'}"
                )
                objects.replace_units(given.data, rebuilt, given.path, self.replaced[argument])
