"""The link: compile the kernels that reach across files, and add the runtime."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from hicupy import tools
from hicupy.backends import objects, own_names, recipe, toolchain
from hicupy.backends.targets import Target, asked_arch, asked_backend, choose_target, command_of
from hicupy.cli.gcc_arguments import Argument, CommandLine
from hicupy.cli.libraries import marked_inputs
from hicupy.cli.originals import check_original, dependency_flags, plain_input
from hicupy.diagnostics import ProgramError, UsageError
from hicupy.frontend.preprocess import OWN_FLAGS, Source

Replacements = dict[Argument, Path]


def link(line: CommandLine, sources: list[Source], compiler: tuple[str, ...], work: Path) -> None:
    driver = command_of(line.options["--link-with"]) if line.options.get("--link-with") else compiler
    inputs, output = marked_inputs(line, driver), Path(line.output or "a.out")
    marks = [mark for binary in inputs.values() for mark in binary.marks]
    annotated, partial = any(source.has_directives for source in sources), "-r" in line.words("link")
    if not annotated and not any(mark.backend for mark in marks):
        typed = {_argument(source): (*plain_input(source.path), "-x", "none") for source in sources}
        words = [word for argument in line.arguments for word in typed.get(argument, argument.words)]
        math = ["-lm"] * ("-nostdlib" not in words and not partial)
        tools.check_writable(output)
        print(tools.output([*driver, *words, *(OWN_FLAGS if sources else ()), *math, "-o", output]), end="")
        return
    with tools.replacing(output) as path:
        linker = _Linker(line, sources, inputs, driver, work)
        linker.compile_originals(output)
        target = _target(line, inputs)
        if target.backend == "opencl" and _is_static(line):
            raise UsageError("a static program cannot load an OpenCL driver; link without '-static'")
        runtime = [] if partial else toolchain.runtime_flags(target.backend, compiler, work)
        runtime += [] if partial else _sharing_flags(line, work)
        if annotated or any(mark.deferred for mark in marks):
            linker.compile_kernels(target, runtime, partial)
        verifiable = "--verify" in line.options and not (partial or line.values("-shared"))
        # The recipe's trial link takes members from the original archives, so no name may have changed yet.
        embedded = linker.recipe(runtime) if verifiable and not tools.is_stream(path) else None
        linker.set_own_names_apart(compiler)
        print(tools.output([*linker.command(linker.replaced), *runtime, "-o", path]), end="")
        linker.correct_dependencies(path, output)
        if embedded:
            recipe.embed(path, embedded, work)


def _target(line: CommandLine, inputs: Mapping[Argument, objects.Binary]) -> Target:
    built = {mark.backend: binary.path for binary in inputs.values() for mark in binary.marks if mark.backend}
    asked = asked_backend(line.options.get("--backend"))
    if len({*built, asked} - {""}) > 1:
        told = [f"{path} is for {backend}" for backend, path in built.items()]
        told += [f"this link is for {asked}"] * bool(asked)
        raise UsageError(f"one program cannot mix back ends: {', '.join(told)}; build them again")
    return choose_target(asked or next(iter(built), None), line.options.get("--arch"), runs_here=False)


def _is_static(line: CommandLine) -> bool:
    return not {"-static", "-static-pie"}.isdisjoint(line.words("link"))


def _sharing_flags(line: CommandLine, work: Path) -> list[str]:
    """Each module holds the runtime. All must use one of them, or they would not see each other's copies."""
    if line.values("-shared"):
        return ["-Wl,--export-dynamic-symbol=hicupy_*"] * bool(line.values("-Wl,-Bsymbolic"))
    if _is_static(line):
        return []
    tools.write_text(listed := work / "exported", "{ hicupy_*; };")  # for what the program opens with dlopen
    return ["-Xlinker", f"--dynamic-list={listed}"]


def _argument(source: Source) -> Argument:
    return Argument("source", (source.path,))


class _Linker:
    def __init__(
        self,
        line: CommandLine,
        sources: list[Source],
        inputs: dict[Argument, objects.Binary],
        driver: tuple[str, ...],
        work: Path,
    ) -> None:
        self.line, self.sources, self.inputs, self.driver, self.work = line, sources, inputs, driver, work
        self.marks = [mark for binary in inputs.values() for mark in binary.marks]
        self.deferred = {mark.key for mark in self.marks if mark.deferred}
        self.replaced: Replacements = {}
        self._count = 0

    def _fresh(self, name: str) -> Path:
        """A scratch file under a name that the user knows, since the linker's messages show it."""
        self._count += 1
        (folder := self.work / str(self._count)).mkdir()
        return folder / name

    def _object_for(self, source: Source) -> Path:
        return self._fresh(f"{Path(source.path).stem}.o")

    def command(self, replaced: Replacements) -> list[str]:
        kept = (a for a in self.line.arguments if a.role != "depend")
        return [*self.driver, *(w for a in kept for w in ([str(replaced[a])] if a in replaced else a.words))]

    def compile_originals(self, output: Path) -> None:
        """Check the sources that have directives, and compile the others."""
        flags = [*self.line.words("preprocess", "warn"), *dependency_flags(self.line, output)]
        for source in self.sources:
            if source.has_directives:
                check_original(source, flags)
                continue
            self.replaced[_argument(source)] = made = self._object_for(source)
            command = [*source.compiler, *flags, *source.flags, *OWN_FLAGS, "-c", "-o", str(made)]
            tools.output([*command, *plain_input(source.path)])

    def _with_units(self, sources: list[Source], rebuilt: Mapping[str, Path]) -> Replacements:
        replaced = self.replaced | {_argument(s): rebuilt[s.key] for s in self.sources if s.key in rebuilt}
        keys = {source.key for source in sources} & rebuilt.keys()
        for argument, binary in self.inputs.items():
            if any(mark.key in keys for mark in binary.marks):
                name = binary.path.name if binary.is_archive else f"{binary.path.stem}.o"
                replaced[argument] = self._fresh(name)
                objects.replace_units(binary, rebuilt, replaced[argument])
        return replaced

    def _embedded(self, keys: set[str]) -> dict[Source, str]:
        found = {s.key: (s, arch) for b in self.inputs.values() for s, arch in objects.sources(b, keys)}
        return dict(found.values())

    def _linked_keys(self, runtime: list[str]) -> set[str]:
        """Only the linker knows which members of an archive the program takes, so ask it.

        It is shown the sequential program, in which the calls that kernels make are still there.
        """
        sure = {m.key for b in self.inputs.values() for m in b.marks if m.lto or not b.is_archive}
        if all(mark.key in sure for mark in self.marks):
            return sure
        waiting = list(self._embedded(self.deferred))
        sequential = {}
        for source in (*waiting, *(source for source in self.sources if source.has_directives)):
            sequential[source.key] = made = self._object_for(source)
            toolchain.compile_host(source, source.text, made, extra=["-O0"])
            objects.embed(made, objects.sections_for(source, None, False), self.work)
        program = self._fresh("trial")
        lenient = "-Wl,--unresolved-symbols=ignore-all,--no-gc-sections"
        done = tools.capture(
            [*self.command(self._with_units(waiting, sequential)), *runtime, lenient, "-o", program]
        )
        if done.returncode:
            raise ProgramError(done.stderr.rstrip())
        return sure | {mark.key for mark in objects.read(program).marks}

    def _has_other_code(self) -> bool:
        libraries = set(self.line.values("-l")) - {"m"}
        return bool(libraries or self.line.words("input") or self.line.values("-shared"))

    def compile_kernels(self, target: Target, runtime: list[str], partial: bool) -> None:
        from hicupy.compiler import Generated, analyse, translate  # slow, and most links do without it

        embedded = self._embedded(self._linked_keys(runtime))
        roots = [s for s in self.sources if s.has_directives] + [
            s for s in embedded if s.key in self.deferred
        ]
        sources = [*self.sources, *embedded]
        if partial or self._has_other_code():
            # Code out of sight may call the program's functions and change its variables.
            sources.append(Source("<other inputs>", "", self.driver, ()))
        # After `-r` there is another link, for the kernels that this one cannot finish.
        complete = not partial or not analyse(sources, True, roots).report.error_count
        generated = translate(sources, complete, roots, target.backend).generate()
        rebuilt = {made.source.key: self._object_for(made.source) for made in generated}

        def build(made: Generated) -> None:
            own = Target(target.backend, target.arch or asked_arch(embedded.get(made.source)))
            kernels = made.device.text if made.device and not made.deferred else None
            toolchain.compile_unit(made.source, made.host, kernels, own, path := rebuilt[made.source.key])
            objects.embed(path, objects.sections_for(made.source, own, made.deferred), path.parent)

        tools.in_parallel(build, generated)
        self.replaced = self._with_units(list(embedded), rebuilt)

    def set_own_names_apart(self, compiler: tuple[str, ...]) -> None:
        static = {a: b.path for a, b in self.inputs.items() if b.is_archive or b.is_object}
        own = static | self.replaced
        copies = own_names.set_apart(self.command(own), set(own.values()), compiler, self.work)
        self.replaced |= {argument: copies[path] for argument, path in own.items() if path in copies}

    def recipe(self, runtime: list[str]) -> recipe.Recipe:
        """An archive stays in the link for the members that hicupy did not compile, unless all are taken."""
        sources = [*self.sources, *self._embedded(self._linked_keys(runtime))]
        whole = bool(self.line.values("-Wl,--whole-archive"))
        rebuilt = {
            a for a, binary in self.inputs.items() if (whole if binary.is_archive else binary.is_object)
        }
        kept = [a for a in self.line.arguments if a.role not in ("source", "depend") and a not in rebuilt]
        flags = [word for a in kept if a.role not in ("input", "link") for word in a.words]
        rest = [word for a in kept if a.role in ("input", "link") for word in a.words]
        return recipe.Recipe(
            sorted(sources, key=lambda s: not s.has_directives), [*self.driver, *flags], rest
        )

    def correct_dependencies(self, written: Path, output: Path) -> None:
        """If the linker listed scratch files, as CMake has it do, the program would always be out of date."""
        names = {path: self.inputs[a].path for a, path in self.replaced.items() if a in self.inputs}
        for name in filter(os.path.isfile, self.line.values("-Wl,--dependency-file=")):
            text = os.fsdecode(Path(name).read_bytes())
            for scratch, real in (names | {written: output}).items():
                text = text.replace(str(scratch), str(real))
            kept = [line for line in text.splitlines(keepends=True) if str(self.work) not in line]
            tools.write_text(Path(name), "".join(kept))
