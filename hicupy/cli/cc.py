"""`hicupy cc`: a C compiler that knows the directives."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

from hicupy import __version__, tools
from hicupy.backends import objects, toolchain
from hicupy.backends.targets import asked_backend, choose_target, host_compiler
from hicupy.cli.gcc_arguments import Argument, CommandLine, parse
from hicupy.cli.link import link
from hicupy.cli.originals import check_original, read_source
from hicupy.diagnostics import ProgramError, UsageError
from hicupy.frontend.preprocess import OWN_FLAGS, Source

HELP = """usage: hicupy-cc [options] FILE...

Takes what gcc takes. Its own options:
  --backend cuda|cpu   where kernels run (or HICUPY_BACKEND); by default cuda if nvcc is installed
  --arch sm_XX         the GPU to build for (or HICUPY_ARCH); by default the one present
  --host-cc COMPILER   the compiler of host code (or HICUPY_CC); by default cc
  --link-with DRIVER   link with g++, gfortran or the like"""


def main(words: list[str]) -> int:
    if not words or words == ["--help"]:
        print(HELP, file=sys.stdout if words else sys.stderr)
        return 0 if words else 2
    line = parse(words)
    asked_backend(line.options.get("--backend"))
    compiler = host_compiler(line.options.get("--host-cc"))
    if "--version" in words:
        print(f"hicupy-cc {__version__}, with the host compiler:", flush=True)
    if line.stage == "none" or not line.words("source", "input"):
        return _pass_on([*compiler, *line.host_words, *(OWN_FLAGS if line.words("source", "input") else ())])
    if line.output and any(_is_same_file(line.output, path) for path in line.words("source", "input")):
        raise UsageError(f"the output {line.output} is also an input")
    with tools.scratch() as work:
        line.arguments = [_from_stdin(work) if a == Argument("source", ("-",)) else a for a in line.arguments]
        cpp_flags, flags = line.words("preprocess"), line.words("compile")
        sources = [read_source(path, compiler, cpp_flags, flags) for path in line.words("source")]
        if line.stage == "link":
            link(line, sources, compiler, work)
            return 0
        return _compile_each(line, sources, compiler, work)


def _is_same_file(one: str, other: str) -> bool:
    return Path(one).is_file() and Path(other).is_file() and Path(one).samefile(other)


def _from_stdin(work: Path) -> Argument:
    (work / "-.c").write_bytes(sys.stdin.buffer.read())
    return Argument("source", (str(work / "-.c"),))


def _pass_on(command: list[str]) -> int:
    tools.require(command[0])
    return 1 if subprocess.run(command, check=False).returncode else 0


def _compile_each(line: CommandLine, sources: list[Source], compiler: tuple[str, ...], work: Path) -> int:
    others = [argument for argument in line.arguments if argument.role == "input"]
    if line.output and len(sources) + len(others) > 1:
        raise UsageError(f"'-o' with '{line.stage}' takes one file")
    flags = [*compiler, *line.words("preprocess", "depend", "warn", "compile"), *OWN_FLAGS, line.stage]
    status = (
        _pass_on([*flags, *line.words("input"), *(["-o", line.output] if line.output else [])])
        if others
        else 0
    )
    for source in sources:
        output = Path(line.output or Path(source.path).stem + (".o" if line.stage == "-c" else ".s"))
        try:
            if source.has_directives:
                _compile_annotated(line, source, output, work)
            elif _pass_on(
                [
                    *flags,
                    "-x",
                    "c",
                    source.path,
                    "-o",
                    str(output.absolute() if output.name == "-.o" else output),
                ]
            ):
                status = 1
            else:
                objects.embed(output, source, None, False, work)
        except ProgramError as error:
            print(error, file=sys.stderr)
            status = 1
    return status


def _dependency_flags(line: CommandLine, output: Path) -> list[str]:
    """The check of the original writes the dependencies, under the names that the real output implies."""
    flags = line.words("depend")
    if "-MD" in flags or "-MMD" in flags:
        flags += [] if line.values("-MF") else ["-MF", str(output.with_suffix(".d"))]
        flags += [] if line.values("-MT") or line.values("-MQ") else ["-MQ", str(output)]
    return flags


def _compile_annotated(line: CommandLine, source: Source, output: Path, work: Path) -> None:
    from hicupy.compiler import translate  # slow to import, and most files do without it

    check_original(source, [*line.words("preprocess", "warn"), *_dependency_flags(line, output)])
    (made,) = translate([source], complete=False).generate()
    target = choose_target(line.options.get("--backend"), line.options.get("--arch"), runs_here=False)
    if line.stage == "-S":
        toolchain.compile_host(source, made.host, built := work / "unit.s", "-S")
        tools.write_text(built, built.read_text(errors="surrogateescape") + objects.assembly(source, target))
    else:
        kernels = made.device.text if made.device and not made.deferred else None
        toolchain.compile_unit(source, made.host, kernels, target, built := work / "unit.o")
        objects.embed(built, source, target, made.deferred, work)
    if str(output) == "-":
        sys.stdout.buffer.write(built.read_bytes())
        return
    with tools.replacing(output) as path:
        shutil.copyfile(built, path)
