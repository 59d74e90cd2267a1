"""`hicupy run`, `translate` and `verify`, and the original `hicuda` command."""

from __future__ import annotations

import argparse
import math
import re
import signal
import subprocess
import sys
from pathlib import Path

from hicupy import __version__, tools
from hicupy.backends.targets import BACKENDS, Target, asked_arch, asked_backend, choose_target, host_compiler
from hicupy.cli import cc
from hicupy.cli.originals import check_original, read_source
from hicupy.diagnostics import UsageError
from hicupy.frontend.preprocess import Source

_COMPILER_FLAG = re.compile(r"-(O\w*|std=.+|f.+|m.+|g\w*|W.+|w|pthread)")


def _tolerance(text: str) -> float:
    if not 0 <= (value := float(text)) < math.inf:
        raise ValueError(text)
    return value


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from error


def _reading_c(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("files", nargs="+", metavar="FILE.c")
    for flag, value in (("I", "DIR"), ("D", "NAME[=VALUE]"), ("U", "NAME")):
        parser.add_argument(
            f"-{flag}", dest="cpp", action="append", type=f"-{flag}{{}}".format, default=[], metavar=value
        )
    for flag, value in (("L", "DIR"), ("l", "LIBRARY")):
        parser.add_argument(
            f"-{flag}",
            dest="libraries",
            action="append",
            type=f"-{flag}{{}}".format,
            default=[],
            metavar=value,
        )
    parser.add_argument("--backend", metavar="|".join(BACKENDS), help="where kernels run (or HICUPY_BACKEND)")
    parser.add_argument("--arch", metavar="sm_XX", help="the GPU to build for (or HICUPY_ARCH)")
    parser.add_argument("--host-cc", metavar="COMPILER", help="the compiler of host code (or HICUPY_CC)")
    parser.epilog = "-O, -std=, -ffast-math, -ffp-contract=off and other -f, -m, -g and -W flags mean what they do for cc."
    return parser


def _command_parser(name: str, summary: str) -> argparse.ArgumentParser:
    parser = _reading_c(argparse.ArgumentParser(f"hicupy {name}", description=summary, allow_abbrev=False))
    if name == "translate":
        parser.add_argument("-o", dest="folder", required=True, type=Path, metavar="DIR")
    else:
        parser.usage = "%(prog)s [options] FILE.c... [-- ARGS]"
    if name == "verify":
        parser.add_argument("--json", action="store_true", help="print the findings as JSON")
        parser.add_argument("--rtol", type=_tolerance, help="relative tolerance for floating point")
        parser.add_argument("--atol", type=_tolerance, help="absolute tolerance for floating point")
        parser.add_argument(
            "--ignore", type=_pattern, metavar="REGEX", help="output lines not to compare, such as timings"
        )
    return parser


_SUMMARIES = {
    "run": "build a program and run it",
    "verify": "check every kernel, and the program's output, against the sequential original",
    "translate": "write host C, CUDA C, the runtime and a Makefile",
    "cc": "compile and link like gcc; also installed as hicupy-cc",
}


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """argparse cannot tell `-O2` or `-std=c99` from its own options, so those are taken out first."""
    cut = words.index("--") if "--" in words else len(words)
    options = parser.parse_intermixed_args(
        [word for word in words[:cut] if not _COMPILER_FLAG.fullmatch(word)]
    )
    options.flags = [word for word in words[:cut] if _COMPILER_FLAG.fullmatch(word)]
    options.arguments = words[cut + 1 :]
    asked_backend(options.backend)
    for path in options.files:
        if not path.endswith((".c", ".i")):
            raise UsageError(f"{path} is not a C file; a program's own arguments go after '--'")
    return options


def _sources(options: argparse.Namespace) -> list[Source]:
    warnings = [flag for flag in options.flags if flag.startswith(("-W", "-w"))]
    flags = [flag for flag in options.flags if flag not in warnings]
    sources = [
        read_source(path, host_compiler(options.host_cc), options.cpp, flags)
        for path in dict.fromkeys(options.files)
    ]
    for source in sources:
        check_original(source, [*options.cpp, *warnings])
    return sources


def main(words: list[str]) -> int:
    listing = "commands:\n" + "\n".join(f"  {name:<10} {summary}" for name, summary in _SUMMARIES.items())
    top = argparse.ArgumentParser(
        "hicupy", epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    top.description = "Compile C with #pragma hicuda directives into CUDA, and check it against the original."
    top.add_argument("--version", action="version", version=f"hicupy {__version__}")
    top.add_argument("command", choices=_SUMMARIES, metavar="COMMAND")
    name = top.parse_args(words[:1]).command
    options = _parse(_command_parser(name, _SUMMARIES[name]), words[1:])
    return {"run": _run, "translate": _translate, "verify": _verify}[name](options)


def _run(options: argparse.Namespace) -> int:
    compiler = host_compiler(options.host_cc)
    own = ["--host-cc", options.host_cc] * bool(options.host_cc)
    flags = [flag for flag in options.flags if not flag.startswith("-W")]
    if any(read_source(path, compiler, options.cpp, flags).has_directives for path in options.files):
        target = choose_target(options.backend, options.arch, runs_here=True)
        own += [f"--backend={target.backend}", f"--arch={target.arch}"]
    with tools.scratch() as work:
        program = str(work / "program")
        cc.main([*own, *options.cpp, *options.flags, *options.files, *options.libraries, "-o", program])
        status = subprocess.run(
            [Path(options.files[0]).stem, *options.arguments], executable=program, check=False
        ).returncode
    if status < 0 and status != -signal.SIGPIPE:
        print(f"hicupy: the program was stopped: {signal.strsignal(-status)}", file=sys.stderr)
    return status if status >= 0 else 128 - status


def _translate(options: argparse.Namespace) -> int:
    from hicupy.backends.folder import write_folder

    if options.backend not in (None, "cuda"):
        raise UsageError("'translate' writes CUDA only")
    target = Target("cuda", asked_arch(options.arch))
    write_folder(
        _sources(options),
        options.folder,
        Path(options.files[0]).stem,
        target,
        options.libraries,
        one_cu=False,
    )
    return 0


def _verify(options: argparse.Namespace) -> int:
    from hicupy.verify.report import print_findings
    from hicupy.verify.session import Settings, verify

    settings = Settings(options.arguments, options.libraries, options.rtol, options.atol, options.ignore)
    findings = verify(
        _sources(options), lambda: choose_target(options.backend, options.arch, runs_here=True), settings
    )
    print_findings(findings, options.json)
    return 0 if findings.passed else 1


def hicuda(words: list[str]) -> int:
    from hicupy.backends.folder import write_folder

    parser = _reading_c(
        argparse.ArgumentParser(
            "hicuda", description="Write the folder BASE.cuda, with BASE.cu and the host C."
        )
    )
    parser.add_argument("-o", dest="base", default="a.out", metavar="BASE")
    parser.add_argument("-keep", action="store_true", help="accepted; there are no intermediate files")
    parser.add_argument("-v", dest="verbose", action="store_true", help="list the files written")
    options = _parse(parser, words)
    if "-m32" in options.flags:
        print("hicuda: warning: -m32 is ignored; CUDA is 64-bit only", file=sys.stderr)
    # Programs of that age define a variable in a header, and use `inline` as gcc then did.
    options.flags = ["-fcommon", *(flag for flag in options.flags if flag not in ("-m32", "-m64"))]
    folder = Path(f"{options.base}.cuda")
    write_folder(
        _sources(options),
        folder,
        Path(options.base).name,
        Target("cuda", asked_arch(options.arch)),
        options.libraries,
        one_cu=True,
    )
    if options.verbose:
        print("\n".join(f"hicuda: wrote {path}" for path in sorted(folder.iterdir())), file=sys.stderr)
    return 0
