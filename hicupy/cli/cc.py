"""`hicupy cc`: a C compiler that knows the directives."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hicupy import __version__, tools
from hicupy.backends.targets import asked_arch, asked_backend, choose_target, expected_backend, host_compiler
from hicupy.cli.gcc_arguments import Argument, CommandLine, parse
from hicupy.cli.originals import check_original, dependency_flags, plain_input, read_source, rereadable
from hicupy.diagnostics import ProgramError, UsageError
from hicupy.frontend.preprocess import OWN_FLAGS, Source

if TYPE_CHECKING:
    from hicupy.cli.steering import Steerer

HELP = """usage: hicupy-cc [options] FILE...

Takes what gcc takes. Its own options:
  --backend NAME       cuda, cpu or opencl (or HICUPY_BACKEND); by default cuda if nvcc is installed
  --arch sm_XX         the GPU to build for (or HICUPY_ARCH); by default the one present
  --host-cc COMPILER   the compiler of host code (or HICUPY_CC); by default cc
  --link-with DRIVER   link with g++, gfortran or the like
  --rules FILE         also apply the rewrite rules in this file to device code
  --disable-rule NAME  turn off rules of the optimiser: names with commas between, or all
  --tuning FILE        the tuned sizes to use; by default hicupy.tuning beside the source
  --no-tuning          use the default sizes
  --verify             keep the sources in the program, for 'hicupy verify' and 'hicupy tune'"""

_SOURCE_SUFFIXES = (".c", ".h", ".cu", ".cuh", ".cc", ".cpp", ".cxx", ".hpp", ".f", ".f90")
_LINKER_INPUTS = (".o", ".a", ".so")


def main(words: list[str]) -> int:
    if not words or words == ["--help"]:
        print(HELP, file=sys.stdout if words else sys.stderr)
        return 0 if words else 2
    line = parse(words)
    asked_backend(line.options.get("--backend"))
    asked_arch(line.options.get("--arch"))
    compiler = host_compiler(line.options.get("--host-cc"))
    if line.disabled_rules or line.rule_files or "--tuning" in line.options:
        _steerer(line)  # for its errors, even if no file has a directive
    if "--version" in line.host_words:
        print(f"hicupy-cc {__version__}, with the host compiler:", flush=True)
        return _pass_on([*compiler, "--version"])
    if not line.words("source", "input") and not (line.stage == "link" and line.values("-l")):
        return 2 * _pass_on([*compiler, *line.host_words])  # a question such as -dumpversion, or a mistake
    if line.stage == "none":
        return _pass_on([*compiler, *line.host_words, *OWN_FLAGS, *_flags_without_code(line, compiler)])
    _check_output(line)
    with tools.scratch() as work:
        if "-" in line.words("source"):  # its copy must find the headers that stdin would
            line.arguments.insert(0, Argument("preprocess", ("-iquote", ".")))
        line.arguments = [
            Argument("source", (rereadable(a.words[0], work / f"stream{n}"),)) if a.role == "source" else a
            for n, a in enumerate(line.arguments)
        ]
        if line.stage != "link":
            return _compile_each(line, compiler, work)
        from hicupy.cli.link import link  # not imported for each file of a build

        link(line, [_read(line, path, compiler) for path in line.words("source")], compiler, work)
        return 0


def _steerer(line: CommandLine) -> Steerer:
    from hicupy.cli.steering import Steerer, rule_files  # a file with no directive does without it

    return Steerer(
        line.disabled_rules,
        line.options.get("--tuning"),
        "--no-tuning" in line.options,
        lambda: expected_backend(line.options.get("--backend"), runs_here=False),
        rule_files(line.rule_files, host_compiler(line.options.get("--host-cc"))),
    )


def _read(line: CommandLine, path: str, compiler: tuple[str, ...]) -> Source:
    source = read_source(path, compiler, line.words("preprocess"), line.words("compile"))
    source.folder = os.getcwd() if "--verify" in line.options else ""
    return _steerer(line).steered(source) if source.has_directives else source


def _pass_on(command: list[str]) -> int:
    tools.require(command[0])
    return 1 if subprocess.run(command, check=False, close_fds=False).returncode else 0


def _flags_without_code(line: CommandLine, compiler: tuple[str, ...]) -> list[str]:
    """The preprocessor leaves directives alone, so `-E` keeps the macros that they will need."""
    if "-fsyntax-only" in line.host_words:
        return ["-Wno-unknown-pragmas"]
    if "-E" not in line.host_words or any(word.startswith(("-d", "-P")) for word in line.host_words):
        return []
    command = [*compiler, "-E", *line.words("preprocess", "compile"), *OWN_FLAGS, "-x", "c"]
    files = [path for path in line.words("source") if not tools.is_stream(Path(path)) and path != "-"]
    texts = (Source(path, tools.capture([*command, path]).stdout, (), ()) for path in files)
    return ["-dD"] * any(source.has_directives for source in texts)


def _check_output(line: CommandLine) -> None:
    """`cc -o main.c util.c` is an old way to lose a day's work."""
    if line.output == "":
        raise UsageError("'-o' needs a file name")
    if not line.output or not os.path.isfile(line.output):
        return
    if any(os.path.isfile(p) and os.path.samefile(line.output, p) for p in line.words("source", "input")):
        raise UsageError(f"the output {line.output} is also an input")
    if line.output.lower().endswith(_SOURCE_SUFFIXES):
        raise UsageError(f"the output {line.output} would overwrite a source file; name another after '-o'")


def _compile_each(line: CommandLine, compiler: tuple[str, ...], work: Path) -> int:
    others = [a for a in line.arguments if a.role == "input" and not a.words[0].endswith(_LINKER_INPUTS)]
    if line.output and len(line.words("source")) + len(others) > 1:
        raise UsageError(f"'-o' with '{line.stage}' takes one file")
    command = [*compiler, *line.words("preprocess", "depend", "warn", "compile"), *OWN_FLAGS, line.stage]
    status = 0
    if line.words("input"):
        status = _pass_on([*command, *line.words("input"), *(["-o", line.output] if line.output else [])])
    for path in line.words("source"):
        output = line.output or Path(path).stem + (".o" if line.stage == "-c" else ".s")
        try:
            if (source := _read(line, path, compiler)).has_directives:
                _compile_annotated(line, source, Path(output), work)
            else:
                _compile_plain(command, source, output, work)
        except ProgramError as error:
            print(error, file=sys.stderr)
            status = 1
    return status


def _compile_plain(command: list[str], source: Source, output: str, work: Path) -> None:
    """Straight to the output, after which the compiler names its other files, such as those of --coverage."""
    tools.check_writable(path := Path(output))
    with tools.started([*command, "-o", output, *plain_input(source.path)]) as finish:
        from hicupy.backends import objects  # loads, and packs the source, while the compiler runs

        sections = objects.sections_for(source, None, False)
        sys.stdout.write(tools.result(finish()))
    if output == "-" or tools.is_stream(path) or not path.is_file():
        return
    try:
        objects.embed(path, sections, work)
    except BaseException:
        path.unlink(missing_ok=True)  # make would take it for finished
        raise


def _compile_annotated(line: CommandLine, source: Source, output: Path, work: Path) -> None:
    from hicupy.backends import objects, toolchain
    from hicupy.compiler import translate  # slow to import, and most files do without it

    tools.check_writable(output)
    check_original(source, [*line.words("preprocess", "warn"), *dependency_flags(line, output)])
    (made,) = translate([source], False, backend=asked_backend(line.options.get("--backend"))).generate()
    target = choose_target(line.options.get("--backend"), line.options.get("--arch"), runs_here=False)
    if line.stage == "-S":
        toolchain.compile_host(source, made.host, built := work / "unit.s", "-S")
        data = built.read_bytes() + objects.assembly(source, target).encode()
    else:
        kernels = made.device.text if made.device and not made.deferred else None
        toolchain.compile_unit(source, made.host, kernels, target, built := work / "unit.o")
        objects.embed(built, objects.sections_for(source, target, made.deferred), work)
        data = built.read_bytes()
    if str(output) == "-":
        sys.stdout.buffer.write(data)
        return
    with tools.replacing(output) as path:
        path.write_bytes(data)
