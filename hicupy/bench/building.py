"""Build each distinct program once, and keep the peers' programs while their sources stand."""

import hashlib
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from hicupy import tools
from hicupy.backends.targets import Target
from hicupy.bench.notation import Words, expand
from hicupy.bench.processes import Finished, execute
from hicupy.bench.results import Status
from hicupy.bench.suite import Recipe, Suite
from hicupy.diagnostics import UsageError

_SOURCE_SUFFIXES = {".c", ".h", ".cu", ".cuh", ".cc", ".cpp", ".hpp", ".f90", ".mk"}


@dataclass(frozen=True)
class Built:
    status: Status
    program: Path
    detail: str = ""


class Builder:
    def __init__(self, suite: Suite, target: Target, flags: Sequence[str], folder: Path, work: Path) -> None:
        self._suite, self._target, self._folder, self._work = suite, target, folder, work
        self._path = f"{_write_compiler(work, target, flags)}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        if flags:
            self._check_flags()

    def build_all(self, recipes: Iterable[Recipe], advance: Callable[[], None]) -> dict[Recipe, Built]:
        recipes = list(recipes)
        for recipe in recipes:
            if not recipe.peer and (tool := self._missing_tool(recipe)):
                tools.require(tool)
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            jobs = {recipe: pool.submit(self._build, recipe) for recipe in recipes}
            for _ in as_completed(jobs.values()):
                advance()
        finally:
            pool.shutdown(cancel_futures=True)
        return {recipe: job.result() for recipe, job in jobs.items()}

    def _check_flags(self) -> None:
        """One clear error, where every build would otherwise fail in the same way."""
        (self._work / "empty.c").write_text("typedef int nothing;\n")
        done = execute(["hicupy-cc", "-c", "empty.c"], self._work, {"PATH": self._path})
        if done.problem:
            raise UsageError(f"--flags: {done.output.strip().removeprefix('hicupy: error: ')}")

    def _missing_tool(self, recipe: Recipe) -> str:
        tool = recipe.command[0]
        return "" if "{" in tool or shutil.which(tool, path=self._path) else tool

    def _command(self, recipe: Recipe, source: str, program: Path) -> Words:
        values = {"source": recipe.folder / source, "program": program, "arch": self._target.arch_flag}
        return expand(recipe.command, {**self._suite.places(recipe.folder), **values})

    def _compile(self, recipe: Recipe, source: str, program: Path) -> Finished:
        return execute(self._command(recipe, source, program), program.parent, {"PATH": self._path})

    def _build(self, recipe: Recipe) -> Built:
        key = _digest([repr((recipe.command, recipe.source, recipe.probe, recipe.peer)).encode()])[:8]
        folder = self._folder / f"{recipe.folder.name}-{recipe.variant}-{key}"
        program, stamp, inputs = folder / recipe.folder.name, folder / "stamp.txt", self._inputs(recipe)
        if recipe.peer and program.is_file() and stamp.is_file() and stamp.read_bytes() == inputs:
            return Built(Status.OK, program)
        if tool := self._missing_tool(recipe):
            return Built(Status.LEFT_OUT, program, f"cannot find '{tool}' on PATH")
        # Emptied, since make cannot see that the compiler or its flags have changed.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        done = self._compile(recipe, recipe.source, program)
        if not done.problem and not program.is_file():
            return Built(Status.FAILED, program, f"the build made no program called {program.name}")
        if not done.problem:
            stamp.write_bytes(inputs)
            return Built(Status.OK, program)
        if recipe.peer and recipe.probe and self._compile(recipe, recipe.probe, folder / "probe").problem:
            tool, probe = Path(recipe.command[0]).name, Path(recipe.probe).name
            return Built(Status.LEFT_OUT, program, f"this {tool} cannot build {probe}")
        return Built(Status.FAILED, program, f"the build failed: {done.account}")

    def _inputs(self, recipe: Recipe) -> bytes:
        """A digest of what a build can depend on. It holds no path, so a suite and its builds can move."""
        suite = self._suite.folder
        benchmarks = {case.folder for cases in self._suite.cases.values() for case in cases}
        shared = [path for path in sorted(suite.iterdir()) if path.resolve() not in benchmarks]
        files = [file for top in (recipe.folder, *shared) for file in (top, *sorted(top.rglob("*")))]
        files = [file for file in files if file.suffix in _SOURCE_SUFFIXES or file.name == "Makefile"]
        if not suite.is_relative_to(self._folder):
            files = [file for file in files if not file.is_relative_to(self._folder)]
        files.append(recipe.folder / recipe.source)
        arch = self._target.arch_flag * any("{arch}" in word for word in recipe.command)
        return _digest([arch.encode(), *(file.read_bytes() for file in files if file.is_file())]).encode()


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def _write_compiler(work: Path, target: Target, flags: Sequence[str]) -> Path:
    """A folder for PATH whose `hicupy-cc` is this hicupy with the run's options, even inside a Makefile."""
    (folder := work / "bin").mkdir()
    command = shlex.join([sys.executable, "-m", "hicupy", "cc", f"--backend={target.backend}"])
    after = shlex.join([*[f"--arch={target.arch}"] * bool(target.arch), *flags])
    tools.write_text(folder / "hicupy-cc", f'#!/bin/sh\nexec {command} "$@" {after}\n')
    (folder / "hicupy-cc").chmod(0o755)
    return folder
