"""`hicupy run`, `translate` and `verify`, and the original `hicuda` command."""

from __future__ import annotations

import argparse
import math
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from hicupy import __version__, tools
from hicupy.backends import recipe
from hicupy.backends.targets import (
    BACKENDS,
    Target,
    asked_arch,
    asked_backend,
    choose_target,
    expected_backend,
    host_compiler,
)
from hicupy.cli.gcc_arguments import parse
from hicupy.cli.originals import check_original, read_source
from hicupy.cli.steering import Steerer, disabled_rules, own_rules, rule_files, tuning_path
from hicupy.diagnostics import UsageError
from hicupy.frontend.preprocess import Source

_COMPILER_FLAG = re.compile(r"-(O\w*|std=.+|f.+|m.+|g\w*|W.+|w|pthread|ansi|pedantic(-errors)?)")
_LISTED_FLAGS = {
    "-I": ("cpp", "DIR"),
    "-D": ("cpp", "NAME[=VALUE]"),
    "-U": ("cpp", "NAME"),
    "-L": ("libraries", "DIR"),
    "-l": ("libraries", "LIBRARY"),
}
# Programs of the original hicuda's age do these, which newer compilers refuse by default.
_OLD_HABITS = (
    "implicit-function-declaration",
    "implicit-int",
    "incompatible-pointer-types",
    "int-conversion",
)


def _tolerance(text: str) -> float:
    if not 0 <= (value := float(text)) < math.inf:
        raise ValueError(text)
    return value


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")
    return float(text)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from error


def _taking_rules(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--host-cc", metavar="COMPILER", help="the compiler of host code (or HICUPY_CC)")
    parser.add_argument(
        "--rules", action="append", default=[], metavar="FILE", help="rewrite device code by these rules too"
    )
    return parser


def _reading_c(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("files", nargs="+", metavar="FILE.c")
    for flag, (group, value) in _LISTED_FLAGS.items():
        joined = f"{flag}{{}}".format
        parser.add_argument(flag, dest=group, action="append", type=joined, default=[], metavar=value)
    parser.add_argument("--backend", metavar="|".join(BACKENDS), help="where kernels run (or HICUPY_BACKEND)")
    parser.add_argument("--arch", metavar="sm_XX", help="the GPU to build for (or HICUPY_ARCH)")
    _taking_rules(parser)
    parser.add_argument(
        "--disable-rule",
        dest="disabled",
        action="append",
        default=[],
        metavar="NAME",
        help="turn off rules of the optimiser: names with commas between, or all",
    )
    parser.add_argument(
        "--tuning", metavar="FILE", help="the tuned sizes; by default hicupy.tuning beside the source"
    )
    parser.add_argument("--no-tuning", action="store_true", help="use the default sizes")
    parser.epilog = (
        "-O, -std=, -ffast-math, -ffp-contract=off and other -f, -m, -g and -W flags are as for cc."
    )
    return parser


def _command_parser(name: str, summary: str) -> argparse.ArgumentParser:
    parser = _reading_c(argparse.ArgumentParser(f"hicupy {name}", description=summary, allow_abbrev=False))
    if name == "translate":
        parser.add_argument("-o", dest="folder", required=True, type=Path, metavar="DIR")
    elif name == "annotate":
        parser.add_argument(
            "-o", dest="output", type=Path, metavar="OUT.c", help="by default, standard output"
        )
        parser.add_argument("--diff", action="store_true", help="print the change, and not the whole file")
    elif name == "explain":
        parser.add_argument(
            "--list-rules", action="store_true", help="list the optimiser's rules, and read no file"
        )
    else:
        parser.usage = "%(prog)s [options] FILE.c... [-- ARGS]"
    if name in ("verify", "tune"):
        parser.usage = "%(prog)s [options] FILE.c...|PROGRAM [-- ARGS]"
    if name == "tune":
        parser.add_argument("--budget", type=_seconds, default=120, metavar="SECONDS", help="by default 120")
    if name in ("explain", "tune"):
        parser.add_argument(
            "--kernel", dest="kernels", action="append", default=[], metavar="NAME", help="only this one"
        )
    if name in ("verify", "explain", "tune"):
        parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    if name in ("verify", "tune"):
        parser.add_argument("--rtol", type=_tolerance, help="relative tolerance for floating point")
        parser.add_argument("--atol", type=_tolerance, help="absolute tolerance for floating point")
    if name == "verify":
        parser.add_argument(
            "--ignore",
            type=_pattern,
            action="append",
            default=[],
            metavar="REGEX",
            help="output lines not to compare, such as timings",
        )
        parser.add_argument(
            "--output-file",
            dest="output_files",
            action="append",
            default=[],
            metavar="FILE[:float32|:float64]",
            help="also compare this file that the program writes",
        )
    return parser


_SUMMARIES = {
    "run": "build a program and run it",
    "verify": "check every kernel, and the program's output, against the sequential original",
    "annotate": "add directives to a sequential program, and say why loops are left",
    "translate": "write host C, CUDA C, the runtime and a Makefile",
    "explain": "show each kernel's launches, data, loops, and the rules applied and refused",
    "tune": "search launch shapes and tilings on the GPU, and save the best for later builds",
    "cc": "compile and link like gcc; also installed as hicupy-cc",
    "bench": "build, check and time each benchmark's variants side by side",
}


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """argparse cannot tell `-O2` or `-std=c99` from its own options, so those are taken out first."""
    cut = words.index("--") if "--" in words else len(words)
    flags = [word for word in words[:cut] if _COMPILER_FLAG.fullmatch(word)]
    options = parser.parse_intermixed_args([word for word in words[:cut] if word not in flags])
    options.flags = [flag for flag in flags if not flag.startswith("-Wl,")]
    options.libraries += [flag for flag in flags if flag.startswith("-Wl,")]
    options.files = list(dict.fromkeys(options.files))
    options.arguments = words[cut + 1 :]
    if options.arguments and "ARGS" not in (parser.usage or ""):
        parser.error("it runs nothing, so it takes no arguments after '--'")
    asked_backend(options.backend)
    asked_arch(options.arch)
    options.driver, options.name = [], Path(options.files[0]).stem
    options.built = (
        "PROGRAM" in (parser.usage or "") and len(options.files) == 1 and recipe.is_program(options.files[0])
    )
    options.rule_files = rule_files(options.rules, host_compiler(options.host_cc))
    if not options.built:
        disabled_rules(options.disabled, own_rules(options.rule_files))
    elif options.rules:
        raise UsageError(f"{options.files[0]} is built already; give '--rules' to the build instead")
    if options.built and (options.cpp or options.flags or options.libraries or options.host_cc):
        raise UsageError(f"{options.files[0]} is built already; give compiler flags to the build instead")
    for path in options.files:
        if not path.endswith((".c", ".i")) and not options.built:
            if "PROGRAM" in (parser.usage or "") and not os.path.lexists(path):
                raise UsageError(f"{path}: no such file; a program's own arguments go after '--'")
            way_out = "a program's own arguments go after '--', and 'hicupy cc' links objects"
            raise UsageError(f"{path} is not a C file; {way_out}")
    return options


def _read(options: argparse.Namespace) -> list[Source]:
    flags, compiler = parse(options.flags), host_compiler(options.host_cc)
    cpp_flags = [*options.cpp, *flags.words("preprocess")]
    return [read_source(path, compiler, cpp_flags, flags.words("compile")) for path in options.files]


def _built_sources(options: argparse.Namespace) -> list[Source]:
    """They keep the rules and sizes that they were built with, unless the command line takes some away."""
    if options.tuning is not None and not options.no_tuning:
        raise UsageError(f"{options.files[0]} is built already; give '--tuning' to the build instead")
    sources, options.driver, options.libraries = recipe.read(Path(options.files[0]))
    options.name = options.files[0]
    own = [name for source in sources for name in own_rules(source.steering.rule_files)]
    for source in sources:
        kept = source.steering._replace(tuning="", entries=()) if options.no_tuning else source.steering
        source.steering = kept._replace(disabled=(*kept.disabled, *disabled_rules(options.disabled, own)))
    return sources


def _sources(options: argparse.Namespace, backend: Callable[[], str]) -> list[Source]:
    if options.built:
        return _built_sources(options)
    steerer = Steerer(options.disabled, options.tuning, options.no_tuning, backend, options.rule_files)
    sources = [steerer.steered(source) for source in _read(options)]
    for source in sources:
        check_original(source, [*options.cpp, *parse(options.flags).words("preprocess", "warn")])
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
    if name == "explain" and "--list-rules" in words:
        from hicupy.explain.text import print_rules

        given, _ = _taking_rules(
            argparse.ArgumentParser("hicupy explain", allow_abbrev=False)
        ).parse_known_args(words)
        print_rules(own_rules(rule_files(given.rules, host_compiler(given.host_cc))), "--json" in words)
        return 0
    options = _parse(_command_parser(name, _SUMMARIES[name]), words[1:])
    if name == "annotate":
        from hicupy.cli import annotate

        return annotate.run(_sources(options, lambda: "cpu"), options.output, options.diff)
    return {"run": _run, "translate": _translate, "verify": _verify, "explain": _explain, "tune": _tune}[
        name
    ](options)


def _run(options: argparse.Namespace) -> int:
    from hicupy.cli import cc

    own = ["--host-cc", options.host_cc] * bool(options.host_cc)
    own += [f"--disable-rule={names}" for names in options.disabled] + ["--no-tuning"] * options.no_tuning
    own += [f"--tuning={options.tuning}"] * (options.tuning is not None)
    own += [f"--rules={path}" for path in options.rules]
    if any(source.has_directives for source in _read(options)):
        target = choose_target(options.backend, options.arch, runs_here=True)
        own += [f"--backend={target.backend}", f"--arch={target.arch}"]
    with tools.scratch() as work:
        program = str(work / "program")
        cc.main([*own, *options.cpp, *options.flags, *options.files, *options.libraries, "-o", program])
        status = _execute(program, [Path(options.files[0]).stem, *options.arguments])
    if status < 0 and -status not in (signal.SIGPIPE, signal.SIGINT):
        print(f"hicupy: the program was stopped: {signal.strsignal(-status)}", file=sys.stderr)
    return status if status >= 0 else 128 - status


def _execute(program: str, arguments: list[str]) -> int:
    """The program gets our open files, and decides for itself what a signal means."""
    # The terminal sends this one to both. Unlike SIG_IGN, a handler does not pass to the program.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)
    with subprocess.Popen(arguments, executable=program, close_fds=False) as child:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: child.send_signal(number))
        return child.wait()


def _write_folder(options: argparse.Namespace, folder: Path, program: str, one_cu: bool) -> None:
    if options.backend not in (None, "cuda"):
        raise UsageError("a translated folder is always CUDA; drop --backend, or use 'hicupy cc'")
    target = Target("cuda", asked_arch(options.arch))
    with ThreadPoolExecutor(2) as pool:
        sources = pool.submit(_sources, options, lambda: "cuda")
        pool.submit(lambda: target.arch_flag)  # the GPU's driver is slow to start, and its answer is cached
        from hicupy.backends.folder import write_folder  # loads while the host compiler checks the files

        write_folder(sources.result(), folder, program, target, options.libraries, one_cu)


def _translate(options: argparse.Namespace) -> int:
    _write_folder(options, options.folder, Path(options.files[0]).stem, one_cu=False)
    return 0


def _verify(options: argparse.Namespace) -> int:
    from hicupy.verify.files import OutputFile
    from hicupy.verify.report import print_findings
    from hicupy.verify.session import Settings, verify

    sources = _sources(options, lambda: expected_backend(options.backend, runs_here=True))
    files = list(map(OutputFile.named, dict.fromkeys(options.output_files)))
    compared = options.rtol, options.atol, options.ignore, files
    settings = Settings(options.arguments, options.libraries, *compared, options.driver, options.name)
    findings = verify(sources, lambda: choose_target(options.backend, options.arch, runs_here=True), settings)
    print_findings(findings, options.json)
    return 0 if findings.passed else 1


def _explain(options: argparse.Namespace) -> int:
    from hicupy.explain.kernels import explain
    from hicupy.explain.text import print_explanations

    sources = _sources(options, lambda: expected_backend(options.backend, runs_here=False))
    print_explanations(explain(sources, options.kernels), options.json)
    return 0


def _tune(options: argparse.Namespace) -> int:
    began = time.monotonic()
    from hicupy.tune.results import print_results
    from hicupy.tune.session import Settings, tune

    if options.no_tuning:
        raise UsageError("'tune' saves what it finds, so it cannot take '--no-tuning'; try '--tuning FILE'")
    target = Target(asked_backend(options.backend) or "cuda", asked_arch(options.arch))
    options.no_tuning = True  # the search starts from the defaults
    sources = _sources(options, lambda: target.backend)
    file_for = partial(tuning_path, given=options.tuning)
    settings = Settings(
        options.arguments,
        options.libraries,
        options.kernels,
        began,
        options.budget,
        options.rtol,
        options.atol,
        file_for,
        options.driver,
        options.name,
    )
    results = tune(sources, target, settings)
    print_results(results, options.json)
    return int(any(kernel.outcome == "failed" for kernel in results.kernels))


def hicuda(words: list[str]) -> int:
    summary = "Write the folder BASE.cuda, with BASE.cu and the host C."
    parser = _reading_c(argparse.ArgumentParser("hicuda", description=summary, allow_abbrev=False))
    parser.add_argument("-o", dest="base", default="a.out", metavar="BASE")
    parser.add_argument("-keep", action="store_true", help="accepted; there are no intermediate files")
    parser.add_argument("-v", dest="verbose", action="store_true", help="list the files written")
    options = _parse(parser, words)
    if "-m32" in options.flags:
        print("hicuda: warning: -m32 is ignored; CUDA is 64-bit only", file=sys.stderr)
    if not os.path.basename(options.base):
        raise UsageError(f"'-o {options.base}' names no program; write it as '-o folder/name'")
    options.flags = [flag for flag in options.flags if flag not in ("-m32", "-m64")]
    options.flags[:0] = [f"-Wno-error={habit}" for habit in _OLD_HABITS]
    _write_folder(options, folder := Path(f"{options.base}.cuda"), Path(options.base).name, one_cu=True)
    if options.verbose:
        print("\n".join(f"hicuda: wrote {path}" for path in sorted(folder.iterdir())), file=sys.stderr)
    return 0
