"""Long runs: `python -m tests.fuzz programs --count 3000`."""

import argparse
import gc
import multiprocessing
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TypeVar

from hicupy import tools
from hicupy.ir.decisions import RULES

from .check import Checker, Outcome
from .damage import answer, damaged
from .dice import Dice, simpler
from .program import FAMILIES, Program, program

_Result = TypeVar("_Result")
_task: Callable[[int], object]


def _perform(seed: int) -> tuple[int, object]:
    return seed, _task(seed)


def _results(task: Callable[[int], _Result], options: argparse.Namespace) -> Iterator[tuple[int, _Result]]:
    """For each seed, in any order. The workers are forks, so they have the task already."""
    global _task
    _task, deadline = task, time.monotonic() + options.seconds
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        for result in pool.imap_unordered(_perform, range(options.seed, options.seed + options.count)):
            yield result
            if time.monotonic() > deadline:
                return


def _program(dice: Dice, options: argparse.Namespace) -> Program:
    families = [family for family in FAMILIES if family.__name__ in (options.family or [family.__name__])]
    return program(dice, families, options.kernels)


def _save(options: argparse.Namespace, name: str, text: str) -> Path:
    options.folder.mkdir(parents=True, exist_ok=True)
    tools.write_text(path := options.folder / name, text)
    return path


def _report(options: argparse.Namespace, name: str, text: str, outcome: Outcome) -> None:
    print(f"{_save(options, name, text)}: {outcome.kind}\n{outcome.detail[-1500:]}\n", flush=True)


def _tally(title: str, counts: Counter[str]) -> None:
    print(f"{title}: {', '.join(f'{name} {count}' for name, count in sorted(counts.items())) or 'none'}")


def write(options: argparse.Namespace) -> int:
    """Write programs to the folder, and run nothing."""
    for seed in range(options.seed, options.seed + options.count):
        _save(options, f"seed_{seed}.c", _program(Dice.seeded(seed), options).text)
    return 0


def programs(options: argparse.Namespace) -> int:
    """Compare programs with their plain cc builds, and save those that fail."""
    kinds, rules, versions = Counter[str](), Counter(dict.fromkeys(RULES, 0)), Counter[str]()
    with tools.scratch() as shared:
        checker = Checker(options.backend, shared, options.sanitizer)
        for seed, outcome in _results(lambda s: checker.check(_program(Dice.seeded(s), options)), options):
            kinds[outcome.kind or "passed"] += 1
            rules.update(outcome.rules)
            versions.update(outcome.versions)
            if outcome.kind:
                _report(options, f"seed_{seed}.c", _program(Dice.seeded(seed), options).text, outcome)
    _tally("programs in which each rule applied", rules)
    _tally("programs that launched each version", versions)
    _tally(f"{kinds.total()} programs on {options.backend}", kinds)
    return int(kinds["passed"] < kinds.total())


def shrink(options: argparse.Namespace) -> int:
    """Save ever simpler programs that fail as this seed's does."""
    deadline = time.monotonic() + options.seconds
    with tools.scratch() as shared:
        check = cache(Checker(options.backend, shared, options.sanitizer).check)
        if not (kind := check(_program(original := Dice.seeded(options.seed), options)).kind):
            print(f"seed {options.seed} passes")
            return 0

        def fails(rolls: list[int]) -> list[int] | None:
            made = _program(dice := Dice.replaying(rolls), options)
            return dice.rolls if time.monotonic() < deadline and check(made).kind == kind else None

        for rolls in simpler(original.rolls, fails):
            made = _program(Dice.replaying(rolls), options)
            _report(options, f"seed_{options.seed}_shrunk.c", made.text, check(made))
    return 1


def damage(options: argparse.Namespace) -> int:
    """Translate damaged programs, and save those that get no proper answer."""
    answers, failed = Counter[str](), False
    with tools.scratch() as shared:
        checker = Checker("cpu", shared)
        for seed, outcome in _results(lambda seed: answer(damaged(Dice.seeded(seed)), checker), options):
            answers[outcome.kind or outcome.detail] += 1
            if outcome.kind:
                failed = True
                _report(options, f"damaged_{seed}.c", damaged(Dice.seeded(seed)), outcome)
    _tally(f"{answers.total()} damaged programs", answers)
    return int(failed)


def main() -> int:
    commands = {command.__name__: command for command in (programs, write, shrink, damage)}
    listing = "\n".join(f"  {name:<9} {command.__doc__}" for name, command in commands.items())
    parser = argparse.ArgumentParser(
        "python -m tests.fuzz", epilog=f"commands:\n{listing}", formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100, help="how many seeds")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this time")
    parser.add_argument("--backend", choices=["cpu", "cuda", "opencl"], default="cpu")
    parser.add_argument("--sanitizer", action="append", default=[], choices=["memcheck", "racecheck"])
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--kernels", type=int, default=1, help="in each program")
    names = sorted({family.__name__ for family in FAMILIES})
    parser.add_argument("--family", action="append", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="where programs are saved")
    options = parser.parse_args()
    gc.set_threshold(100_000)  # as the commands do
    return commands[options.command](options)


sys.exit(main())
