"""Compare outputs whose lengths depend on rounding, as a solver's log does.

Lines with the same words are of one kind, and each kind is compared by itself.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hicupy.verify.outputs import Patterns, agree, is_nearer, kept_lines, split

Kind = tuple[str, ...]


@dataclass(frozen=True)
class KindsComparison:
    lines: int
    differing: list[Kind]
    is_resized: bool  # rounding changes how many lines there are of some kind


def _by_kind(path: Path, ignore: Patterns) -> dict[Kind, list[str]]:
    kinds: dict[Kind, list[str]] = {}
    for _, line in kept_lines(path, ignore):
        kinds.setdefault(tuple(split(line)[0]), []).append(line)
    return kinds


def compare_kinds(
    outputs: tuple[Path, Path, Path], rounded: Sequence[Path], rtol: float, atol: float, ignore: Patterns
) -> KindsComparison:
    """`outputs` are those of two sequential runs, and the parallel one."""
    runs = [_by_kind(path, ignore) for path in (*outputs, *rounded)]
    lines, differing, is_resized = 0, [], False
    for kind in runs[0] | runs[2]:
        expected, again, actual, *others = (run.get(kind, []) for run in runs)
        wanted, found, *moved = map(len, (expected, actual, *others))
        steady = [n for n in range(min(wanted, found)) if expected[n : n + 1] == again[n : n + 1]]
        lines += len(steady)
        is_resized |= any(count != wanted for count in moved)
        if not (found == wanted or any(is_nearer(wanted, found, count) for count in moved)) or not all(
            agree(expected[n], actual[n], rtol, atol, [other[n] for other in others if n < len(other)])
            for n in steady
        ):
            differing.append(kind)
    return KindsComparison(lines, differing, is_resized)


def pattern_for(kind: Kind) -> str:
    """A regular expression for `--ignore`."""
    number = r"\s*\S+\s*"
    words = (re.escape(text.strip()).replace("\\ ", " ") for text in kind)
    return rf"^\s*{number.join(words)}$"
