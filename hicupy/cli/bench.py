"""`hicupy bench`: run a suite, or show saved results again."""

import argparse
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from hicupy import tools
from hicupy.backends.opencl.devices import chosen_device
from hicupy.backends.targets import BACKENDS, asked_arch, asked_backend, choose_target, gpu_arch
from hicupy.bench import results, session
from hicupy.bench.notation import Words, split
from hicupy.bench.running import Limits
from hicupy.bench.suite import Suite, read_suite, select
from hicupy.diagnostics import UsageError

_DEFAULT_TIMEOUT = 600
_DEFAULT_BASELINE_LIMIT = 10
_LONGEST_TIMEOUT = 1e6
_RUN_OPTIONS = ("size", "variant", "flags", "backend", "arch", "build_dir", "build_only", "timeout", "list")
_MEASURING_OPTIONS = ("without", "datasets", "runs", "baseline_limit")


def _flags(text: str) -> Words:
    try:
        return split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) <= _LONGEST_TIMEOUT:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number of seconds, above 0 and up to {_LONGEST_TIMEOUT:.0f}")


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 5 and int(text) > 0):
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 9999")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hicupy bench",
        usage="%(prog)s SUITE_DIR [NAME...] [options]\n       %(prog)s RESULTS.json [NAME...] [--chart FILE]",
        description="Build, check and time each benchmark's variants side by side.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("suite", type=Path, metavar="SUITE_DIR", help="a suite, or saved results to show again")
    add("names", nargs="*", default=[], metavar="NAME", help="cases or benchmarks; * and ? are wildcards")
    add("--size", help="one of the suite's sizes, such as small")
    add("--variant", action="append", default=[], metavar="NAME[,NAME]", help="only these variants")
    add("--without", action="append", default=[], metavar="NAME[,NAME]", help="all variants but these")
    add("--datasets", type=Path, metavar="DIR", help="use the published data here, if the suite can")
    add("--runs", type=_count, metavar="N", help="time so many runs after a warm-up, however long they take")
    limit = f"stop the sequential baseline after this; {_DEFAULT_BASELINE_LIMIT} by default"
    add("--baseline-limit", type=_seconds, metavar="SECONDS", help=limit)
    add("--compare", type=Path, metavar="FILE", help="show the speed against these saved results")
    add("--flags", action="extend", type=_flags, default=[], help="more options for hicupy-cc, in one word")
    add("--json", type=Path, metavar="FILE", help="save the results")
    add("--chart", type=Path, metavar="FILE", help="draw them, as FILE.png or FILE.svg")
    add("--list", action="store_true", help="only list the cases, their sizes and their variants")
    add("--build-dir", type=Path, metavar="DIR", help="keep the programs here, and reuse those of peers")
    add("--build-only", action="store_true", help="run nothing; needs --build-dir")
    add("--timeout", type=_seconds, metavar="SECONDS", help=f"for each run; {_DEFAULT_TIMEOUT} by default")
    add("--backend", metavar="|".join(BACKENDS), help="where kernels run (or HICUPY_BACKEND)")
    add("--arch", metavar="sm_XX", help="the GPU to build for (or HICUPY_ARCH)")
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    parser, rest = _parser(), iter(words)
    # argparse would take the value in `--flags -O2` for an option.
    joined = [
        f"--flags={value}" if word == "--flags" and (value := next(rest, None)) is not None else word
        for word in rest
    ]
    options = parser.parse_intermixed_args(joined)
    if options.suite.is_file():
        for name in (*_RUN_OPTIONS, *_MEASURING_OPTIONS):
            if getattr(options, name):
                parser.error(
                    f"--{name.replace('_', '-')} needs a suite's folder, and {options.suite} is a file"
                )
    if options.build_only and not options.build_dir:
        parser.error("--build-only needs --build-dir, or the programs would be thrown away")
    if (options.build_only or options.list) and (options.json or options.chart or options.compare):
        parser.error(
            "--list and --build-only run nothing, so there is nothing for --json, --chart or --compare"
        )
    if options.chart and options.chart.suffix.lower() not in (".png", ".svg"):
        parser.error(f"the chart {options.chart} must end in .png or .svg")
    asked_backend(options.backend)
    asked_arch(options.arch)
    return options


def _check_outputs(options: argparse.Namespace) -> None:
    """Before the run, which may take minutes."""
    for path in filter(None, (options.json, options.chart)):
        tools.check_writable(path)
    if options.json and options.chart and options.json.resolve() == options.chart.resolve():
        raise UsageError(f"--json and --chart both name {options.json}")
    for package in ["rich", *["matplotlib"] * bool(options.chart)]:
        if not find_spec(package):
            raise UsageError(f"cannot find the Python package {package}; run 'pip install {package}'")


def _report(found: results.Results, earlier: results.Results | None, options: argparse.Namespace) -> None:
    from hicupy.bench.programs_table import print_programs_table
    from hicupy.bench.table import print_table

    if options.json:
        results.save(found, options.json)
    if options.chart:
        from hicupy.bench.chart import write_chart

        write_chart(found, options.chart)
    (print_programs_table if found.baseline or found.recorded else print_table)(found, earlier)


def _names(lists: list[str]) -> list[str]:
    return [name for listed in lists for name in listed.split(",")]


def _settings(suite: Suite, options: argparse.Namespace) -> session.Settings:
    if options.baseline_limit and not suite.baseline:
        raise UsageError(f"--baseline-limit: the suite {suite.folder.name} has no baseline")
    timeout = options.timeout or _DEFAULT_TIMEOUT
    return session.Settings(
        names=options.names,
        variants=_names(options.variant),
        size=options.size or (suite.cpu_size if options.datasets else suite.default_size),
        flags=options.flags,
        build_folder=options.build_dir,
        limits=Limits(timeout, options.baseline_limit or min(timeout, _DEFAULT_BASELINE_LIMIT), options.runs),
        without=_names(options.without),
        datasets=options.datasets,
    )


def main(words: list[str]) -> int:
    options = _parse(words)
    _check_outputs(options)
    if options.compare and not options.compare.is_file():
        raise UsageError(f"--compare: {options.compare} is not a file")
    earlier = results.load(options.compare) if options.compare else None
    if options.suite.is_file():
        saved = results.load(options.suite)
        chosen = tuple(select(saved.cases, options.names, saved.bandwidth))
        _report(replace(saved, cases=chosen), earlier, options)
        return 0

    suite = read_suite(options.suite)
    settings = _settings(suite, options)
    if options.list:
        cases = session.choose_cases(suite, settings)
        rows = [(case.name, case.size, " ".join(variant.name for variant in case.variants)) for case in cases]
        widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
        for name, extents, listed in rows:
            print(f"{name:{widths[0]}}  {extents:{widths[1]}}  {listed}")
        return 0

    target = choose_target(options.backend, options.arch, runs_here=not options.build_only)
    if target.backend == "cpu" or (
        target.backend == "opencl" and not options.build_only and not chosen_device().is_gpu
    ):
        settings = replace(settings, size=options.size or suite.cpu_size)
    if options.build_only:
        return 0 if session.build_only(suite, target, settings) else 1
    if target.backend == "cuda" and not gpu_arch():
        raise UsageError("no GPU was found; pass --backend cpu, or --build-only to build for another machine")
    found = session.measure(suite, target, settings)
    _report(found, earlier, options)
    return 0 if found.passed else 1
