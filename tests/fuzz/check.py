"""Build a program with hicupy and with plain cc, and compare what they print.

To be quick, it is translated in this process, and built for the cpu back end without optimisation.
"""

import json
import os
import re
import subprocess
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hicupy import tools
from hicupy.backends import toolchain
from hicupy.backends.targets import Target
from hicupy.compiler import analyse
from hicupy.diagnostics import ProgramError
from hicupy.frontend.preprocess import preprocess
from hicupy.ir.kernel import Kernel
from hicupy.steering import Choice, Entry, Steering

from .dice import Dice
from .program import Program

# A correct program draws no other warning. One tuned size may rule out another, and `auto` may find no work.
_EXPECTED = ("stale-tuning", "sequential", "unknown-extent", "nan-reduction")
# On the cpu back end, a second run takes the blocks and the threads in the opposite order.
_BACKWARDS = """#include <stdlib.h>
void hicupy_cpu_run_backwards(void);
__attribute__((constructor)) static void choose(void) { if (getenv("BACKWARDS")) hicupy_cpu_run_backwards(); }
"""


@dataclass
class Outcome:
    """`kind` says how it failed, if it did. The sets name the rules applied and the versions launched."""

    kind: str = ""
    detail: str = ""
    rules: set[str] = field(default_factory=set)
    versions: set[str] = field(default_factory=set)


class Failure(Exception):
    """Holds an outcome's kind and detail."""


def attempted(action: Callable[[Path], Outcome]) -> Outcome:
    """Gives the action a scratch folder, and turns whatever goes wrong into an outcome."""
    with tools.scratch() as work:
        try:
            return action(work)
        except Failure as failure:
            kind, detail = failure.args
        except ProgramError as error:
            kind, detail = "does not build", str(error)
        except Exception:
            kind, detail = "traceback", traceback.format_exc()
        return Outcome(kind, detail.replace(f"{work}/", ""))


def _printed(program: Path, kind: str, **environment: str) -> str:
    try:
        done = subprocess.run(
            [program], env=os.environ | environment, capture_output=True, text=True, timeout=120
        )
    except subprocess.TimeoutExpired as error:
        raise Failure(kind, "it did not end") from error
    if done.returncode or not done.stdout:
        raise Failure(kind, f"status {done.returncode}: {done.stderr}")
    return done.stdout


def _tuned(kernels: list[Kernel], dice: Dice) -> tuple[Entry, ...]:
    return tuple(
        Entry(kernel.name, choices=tuple(Choice(knob.name, dice.pick(knob.options)) for knob in kernel.knobs))
        for kernel in kernels
        if kernel.knobs
    )


class Checker:
    """Keeps in `folder` what all programs share. Several processes may use one checker."""

    def __init__(self, backend: str, folder: Path, sanitizers: Sequence[str] = ()) -> None:
        self.target, self.sanitizers = Target(backend), sanitizers
        self.kernel_command = toolchain.kernel_command([], self.target)
        self.libraries = toolchain.runtime_flags(backend, ("cc",), folder)
        if backend == "cpu":
            self.kernel_command += ["-O0", "-I", str(folder)]
            header = tools.RUNTIME / "hicupy_device.cuh"
            tools.output(
                [*self.kernel_command, "-x", "c++-header", "-c", header, "-o", folder / f"{header.name}.gch"]
            )
            tools.output(["cc", "-x", "c", "-c", "-", "-o", folder / "backwards.o"], _BACKWARDS)
            self.libraries.insert(0, str(folder / "backwards.o"))

    def compile_kernels(self, text: str, output: Path, stage: str = "-c") -> None:
        if self.target.backend == "opencl":
            return toolchain.compile_kernels(text, [], self.target, output)
        tools.write_text(path := output.with_suffix(".cu"), text)
        tools.output([*self.kernel_command, "-I", tools.RUNTIME, stage, path, "-o", output])

    def check(self, program: Program) -> Outcome:
        return attempted(lambda work: self._compare(program, work))

    def _compare(self, program: Program, work: Path) -> Outcome:
        tools.write_text(path := work / "program.c", program.text)
        if problem := tools.capture(["cc", "-w", path, "-lm", "-o", work / "plain"]).stderr:
            raise Failure("invalid program", problem)
        expected = _printed(work / "plain", "invalid program")
        outcome = Outcome(rules=self._build(path, program, built := work / "built"))
        runs = [{"HICUPY_PROFILE": str(work / "profile.json")}, {"BACKWARDS": "1"}]
        for environment in runs[: 2 if self.target.backend == "cpu" else 1]:
            if (found := _printed(built, "stopped", **environment)) != expected:
                pairs = zip(expected.splitlines(), found.splitlines(), strict=False)
                lines = [f"cc:     {right}\nhicupy: {wrong}" for right, wrong in pairs if right != wrong]
                raise Failure(
                    "mismatch", "\n".join(["run backwards"] * ("BACKWARDS" in environment) + lines[:3])
                )
        for tool in self.sanitizers:
            done = tools.capture(["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", built])
            if done.returncode:
                raise Failure(tool, "\n".join(re.findall("(?m)^=====.*", done.stdout)[:12]) or done.stderr)
        if (profile := work / "profile.json").exists():
            kernels = json.loads(profile.read_text())["kernels"]
            outcome.versions = {name.split("_")[1] for k in kernels for name in k["versions"] if "_" in name}
        return outcome

    def _build(self, path: Path, program: Program, built: Path) -> set[str]:
        """Returns the rules that were applied."""
        source = preprocess(str(path), ("cc",), [], [])
        source.steering = Steering(program.disabled)
        translation = analyse([source], backend=self.target.backend)
        if program.tuning and (entries := _tuned(translation.kernels, Dice.seeded(program.tuning))):
            source.steering = Steering(program.disabled, "hicupy.tuning", entries)
            translation = analyse([source], backend=self.target.backend)
        if found := [one for one in translation.report.diagnostics if one.code not in _EXPECTED]:
            raise Failure(f"{found[0].severity} {found[0].code}", "\n".join(one.render() for one in found))
        (made,) = translation.generate()
        toolchain.compile_host(source, made.host, host := path.with_name("host.o"))
        self.compile_kernels(made.device.text if made.device else "", kernels := path.with_name("kernels.o"))
        tools.output(["cc", host, kernels, *self.libraries, "-o", built])
        return {d.rule for kernel in translation.kernels for d in kernel.decisions if d.outcome == "applied"}
