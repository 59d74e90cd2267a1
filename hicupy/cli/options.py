"""The options that the commands share, and the sources that they name."""

from __future__ import annotations

import argparse
import math
import os
import re
from collections.abc import Callable
from pathlib import Path

from hicupy.backends import recipe
from hicupy.backends.targets import (
    BACKENDS,
    asked_arch,
    asked_backend,
    host_compiler,
)
from hicupy.cli.gcc_arguments import parse
from hicupy.cli.originals import check_original, read_source
from hicupy.cli.steering import Steerer, disabled_rules, own_rules, rule_files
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


def taking_rules(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--host-cc", metavar="COMPILER", help="the compiler of host code (or HICUPY_CC)")
    parser.add_argument(
        "--rules", action="append", default=[], metavar="FILE", help="rewrite device code by these rules too"
    )
    return parser


def reading_c(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("files", nargs="+", metavar="FILE.c")
    for flag, (group, value) in _LISTED_FLAGS.items():
        joined = f"{flag}{{}}".format
        parser.add_argument(flag, dest=group, action="append", type=joined, default=[], metavar=value)
    parser.add_argument("--backend", metavar="|".join(BACKENDS), help="where kernels run (or HICUPY_BACKEND)")
    parser.add_argument("--arch", metavar="sm_XX", help="the GPU to build for (or HICUPY_ARCH)")
    taking_rules(parser)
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


def command_parser(name: str, summary: str) -> argparse.ArgumentParser:
    parser = reading_c(argparse.ArgumentParser(f"hicupy {name}", description=summary, allow_abbrev=False))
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


def parse_options(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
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


def read_sources(options: argparse.Namespace) -> list[Source]:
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


def checked_sources(options: argparse.Namespace, backend: Callable[[], str]) -> list[Source]:
    if options.built:
        return _built_sources(options)
    steerer = Steerer(options.disabled, options.tuning, options.no_tuning, backend, options.rule_files)
    sources = [steerer.steered(source) for source in read_sources(options)]
    for source in sources:
        check_original(source, [*options.cpp, *parse(options.flags).words("preprocess", "warn")])
    return sources
