"""The commands of `hicupy` that read C, and the original `hicuda` command."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from hicupy import __version__, tools
from hicupy.backends.targets import (
    Target,
    asked_arch,
    asked_backend,
    choose_target,
    expected_backend,
    host_compiler,
)
from hicupy.cli.options import (
    checked_sources,
    command_parser,
    parse_options,
    read_sources,
    reading_c,
    taking_rules,
)
from hicupy.cli.steering import own_rules, rule_files, tuning_path
from hicupy.diagnostics import UsageError

# Programs of the original hicuda's age do these, which newer compilers refuse by default.
_OLD_HABITS = (
    "implicit-function-declaration",
    "implicit-int",
    "incompatible-pointer-types",
    "int-conversion",
)


_SUMMARIES = {
    "run": "build a program and run it",
    "verify": "check every kernel, and the program's output, against the sequential original",
    "annotate": "add directives to a sequential program, and say why loops are left",
    "translate": "write host C, CUDA C or OpenCL C, the runtime and a Makefile",
    "explain": "show each kernel's launches, data, loops, and the rules applied and refused",
    "tune": "search launch shapes and tilings on the GPU, and save the best for later builds",
    "cc": "compile and link like gcc; also installed as hicupy-cc",
    "bench": "build, check and time each benchmark's variants side by side",
    "devices": "list each back end's devices, and the tools that are missing",
}


def main(words: list[str]) -> int:
    listing = "commands:\n" + "\n".join(f"  {name:<10} {summary}" for name, summary in _SUMMARIES.items())
    top = argparse.ArgumentParser(
        "hicupy", epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    top.description = "Compile C with #pragma hicuda directives into CUDA, and check it against the original."
    top.add_argument("--version", action="version", version=f"hicupy {__version__}")
    top.add_argument("command", choices=_SUMMARIES, metavar="COMMAND")
    name = top.parse_args(words[:1]).command
    if name == "devices":
        from hicupy.cli import devices

        return devices.main(words[1:], _SUMMARIES[name])
    if name == "explain" and "--list-rules" in words:
        from hicupy.explain.text import print_rules

        given, _ = taking_rules(
            argparse.ArgumentParser("hicupy explain", allow_abbrev=False)
        ).parse_known_args(words)
        print_rules(own_rules(rule_files(given.rules, host_compiler(given.host_cc))), "--json" in words)
        return 0
    options = parse_options(command_parser(name, _SUMMARIES[name]), words[1:])
    if name == "annotate":
        from hicupy.cli import annotate

        return annotate.run(checked_sources(options, lambda: "cpu"), options.output, options.diff)
    return {"run": _run, "translate": _translate, "verify": _verify, "explain": _explain, "tune": _tune}[
        name
    ](options)


def _run(options: argparse.Namespace) -> int:
    from hicupy.cli import cc

    own = ["--host-cc", options.host_cc] * bool(options.host_cc)
    own += [f"--disable-rule={names}" for names in options.disabled] + ["--no-tuning"] * options.no_tuning
    own += [f"--tuning={options.tuning}"] * (options.tuning is not None)
    own += [f"--rules={path}" for path in options.rules]
    if any(source.has_directives for source in read_sources(options)):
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


def _folder_backend(options: argparse.Namespace) -> str:
    return "opencl" if asked_backend(options.backend) == "opencl" else "cuda"


def _write_folder(options: argparse.Namespace, folder: Path, program: str, one_cu: bool) -> None:
    if options.backend == "cpu":
        raise UsageError("a translated folder is CUDA or OpenCL; drop --backend, or use 'hicupy cc'")
    target = Target(_folder_backend(options), asked_arch(options.arch))
    with ThreadPoolExecutor(2) as pool:
        sources = pool.submit(checked_sources, options, lambda: target.backend)
        # The GPU's driver is slow to start, and its answer is cached.
        pool.submit(lambda: target.backend == "cuda" and target.arch_flag)
        from hicupy.backends.folder import write_folder  # loads while the host compiler checks the files

        write_folder(sources.result(), folder, program, target, options.libraries, one_cu)


def _translate(options: argparse.Namespace) -> int:
    _write_folder(options, options.folder, Path(options.files[0]).stem, one_cu=False)
    return 0


def _verify(options: argparse.Namespace) -> int:
    from hicupy.verify.files import OutputFile
    from hicupy.verify.report import print_findings
    from hicupy.verify.session import Settings, verify

    sources = checked_sources(options, lambda: expected_backend(options.backend, runs_here=True))
    files = list(map(OutputFile.named, dict.fromkeys(options.output_files)))
    compared = options.rtol, options.atol, options.ignore, files
    settings = Settings(options.arguments, options.libraries, *compared, options.driver, options.name)
    choose = partial(choose_target, options.backend, options.arch, runs_here=True)
    findings = verify(sources, choose, settings, asked_backend(options.backend))
    print_findings(findings, options.json)
    return 0 if findings.passed else 1


def _explain(options: argparse.Namespace) -> int:
    from hicupy.explain.kernels import explain
    from hicupy.explain.text import print_explanations

    sources = checked_sources(options, lambda: expected_backend(options.backend, runs_here=False))
    print_explanations(explain(sources, options.kernels, asked_backend(options.backend)), options.json)
    return 0


def _tune(options: argparse.Namespace) -> int:
    began = time.monotonic()
    from hicupy.tune.results import print_results
    from hicupy.tune.session import Settings, tune

    if options.no_tuning:
        raise UsageError("'tune' saves what it finds, so it cannot take '--no-tuning'; try '--tuning FILE'")
    target = Target(asked_backend(options.backend) or "cuda", asked_arch(options.arch))
    if target.backend == "opencl":
        raise UsageError("'tune' has no opencl back end; pass --backend cuda or cpu")
    options.no_tuning = True  # the search starts from the defaults
    sources = checked_sources(options, lambda: target.backend)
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
    parser = reading_c(argparse.ArgumentParser("hicuda", description=summary, allow_abbrev=False))
    parser.add_argument("-o", dest="base", default="a.out", metavar="BASE")
    parser.add_argument("-keep", action="store_true", help="accepted; there are no intermediate files")
    parser.add_argument("-v", dest="verbose", action="store_true", help="list the files written")
    parser.add_argument(
        "-opencl",
        dest="backend",
        action="store_const",
        const="opencl",
        help="write BASE.opencl, with OpenCL kernels",
    )
    options = parse_options(parser, words)
    if "-m32" in options.flags:
        print("hicuda: warning: -m32 is ignored; CUDA is 64-bit only", file=sys.stderr)
    if not os.path.basename(options.base):
        raise UsageError(f"'-o {options.base}' names no program; write it as '-o folder/name'")
    options.flags = [flag for flag in options.flags if flag not in ("-m32", "-m64")]
    options.flags[:0] = [f"-Wno-error={habit}" for habit in _OLD_HABITS]
    folder = Path(f"{options.base}.{(backend := _folder_backend(options))}")
    _write_folder(options, folder, Path(options.base).name, one_cu=backend == "cuda")
    if options.verbose:
        print("\n".join(f"hicuda: wrote {path}" for path in sorted(folder.iterdir())), file=sys.stderr)
    return 0
