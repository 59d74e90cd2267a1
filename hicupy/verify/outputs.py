"""Compare what the two programs print, allowing for rounding in numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, repeat, zip_longest
from pathlib import Path

from hicupy import tools

_NUMBER = re.compile(
    r"((?<![\w.])[-+]?(?:0x[\da-f]+\.?[\da-f]*p[-+]?\d+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b))",
    re.IGNORECASE,
)
_SHOWN = 120

Patterns = Sequence[re.Pattern[str]] | None


@dataclass(frozen=True)
class OutputComparison:
    lines: int
    difference: str | None
    differing: int = 0  # the line's number


def kept_lines(path: Path, ignore: Patterns) -> Iterator[tuple[int, str]]:
    with path.open(errors="surrogateescape", newline="\n") as file:
        yield from (
            (n, line) for n, line in enumerate(file, 1) if not any(p.search(line) for p in ignore or ())
        )


def sorted_lines(path: Path, ignore: Patterns, sequential_runs: tuple[Path, Path] | None) -> Path:
    """Without those that are ignored or do not repeat."""
    kept = compress(kept_lines(path, ignore), _steadiness(sequential_runs, ignore))
    tools.write_text(ordered := path.with_suffix(".sorted"), "".join(sorted(line for _, line in kept)))
    return ordered


def _steadiness(runs: tuple[Path, Path] | None, ignore: Patterns) -> Iterator[bool]:
    """For each line, whether two runs agree on it. Past the end of the shorter, they do not."""
    steady = True
    for one, other in zip_longest(*(kept_lines(run, ignore) for run in runs or ())):
        steady = bool(one and other)
        yield steady and one[1] == other[1]
    yield from repeat(steady)


def compare_outputs(
    expected: Path,
    actual: Path,
    rtol: float,
    atol: float,
    ignore: Patterns,
    name: str = "the output",
    sequential_runs: tuple[Path, Path] | None = None,
    rounded: Sequence[Path] = (),
) -> OutputComparison:
    """With a tolerance, numbers that are printed with a fraction may also differ in their last digit.

    Lines in which the `sequential_runs` differ are left out. `rounded` has the expected output with other
    rounding, which shows how far off each number may be.
    """
    count, steadiness = 0, _steadiness(sequential_runs, ignore)
    others = [kept_lines(path, ignore) for path in rounded]
    for one, other in zip_longest(kept_lines(expected, ignore), kept_lines(actual, ignore)):
        moved = [next(lines, (0, ""))[1] for lines in others]
        if not next(steadiness):
            continue
        if not (one and other and agree(one[1], other[1], rtol, atol, moved)):
            shown = [
                repr(line[1].removesuffix("\n")[:_SHOWN]) if line else "nothing" for line in (other, one)
            ]
            number = (one or other)[0]
            difference = (
                f"line {number} of {name} is {shown[0]}, and the sequential program prints {shown[1]}"
            )
            return OutputComparison(count, difference, number)
        count += 1
    return OutputComparison(count, None)


def split(line: str) -> tuple[list[str], list[str]]:
    """Its words and its numbers. A number that gains a sign or a digit takes it from the padding."""
    parts = _NUMBER.split(line)
    return [text.strip(" ") for text in parts[::2]], [text.lower() for text in parts[1::2]]


def agree(expected: str, actual: str, rtol: float, atol: float, moved: Sequence[str]) -> bool:
    if expected == actual or not (rtol or atol):
        return expected == actual
    (words, one), (other_words, other) = split(expected), split(actual)
    alike = [numbers for text, numbers in map(split, moved) if text == words]
    return words == other_words and all(
        _close(a, b, rtol, atol) or any(is_nearer(_value(a), _value(b), _value(far)) for far in others)
        for a, b, *others in zip(one, other, *alike, strict=True)
    )


def _value(text: str) -> float:
    return float.fromhex(text) if "x" in text else float(text)


def is_nearer(expected: float, actual: float, far: float) -> bool:
    """Twice as far is allowed, since the parallel program has errors of its own."""
    return 0 < abs(actual - expected) <= 2 * abs(far - expected) < math.inf


def _close(expected: str, actual: str, rtol: float, atol: float) -> bool:
    if expected == actual or "nan" in expected + actual:
        return expected.lstrip("+-") == actual.lstrip("+-")
    units = [unit for text in (expected, actual) if (unit := _last_digit(text)) is not None]
    if not units:
        return False
    a, b = _value(expected), _value(actual)
    return math.isfinite(a - b) and abs(a - b) <= atol + rtol * abs(a) + 1.001 * min(units)


def _last_digit(text: str) -> float | None:
    """What a unit in the last place is worth; None for an integer."""
    if "x" in text:
        return 0.0
    digits, _, exponent = text.partition("e")
    fraction = digits.partition(".")[2]
    return float(f"1e{int(exponent or 0) - len(fraction)}") if fraction or exponent else None
