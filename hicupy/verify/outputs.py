"""Compare what the two programs print, allowing for rounding in numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat, zip_longest
from pathlib import Path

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


def _lines(path: Path, ignore: Patterns) -> Iterator[tuple[int, str]]:
    with path.open(errors="surrogateescape", newline="\n") as file:
        yield from (
            (n, line) for n, line in enumerate(file, 1) if not any(p.search(line) for p in ignore or ())
        )


def sorted_lines(path: Path) -> Path:
    ordered = path.with_suffix(".sorted")
    ordered.write_bytes(b"".join(sorted(path.read_bytes().splitlines(keepends=True))))
    return ordered


def _steadiness(runs: tuple[Path, Path], ignore: Patterns) -> Iterator[bool]:
    """For each line, whether two runs agree on it. Past the end of the shorter, they do not."""
    steady = True
    for one, other in zip_longest(*(_lines(run, ignore) for run in runs)):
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
) -> OutputComparison:
    """With a tolerance, numbers that are printed with a fraction may also differ in their last digit.

    Lines in which the `sequential_runs` differ are left out.
    """
    count, steadiness = 0, _steadiness(sequential_runs, ignore) if sequential_runs else repeat(True)
    for one, other in zip_longest(_lines(expected, ignore), _lines(actual, ignore)):
        if not next(steadiness):
            continue
        if not (one and other and _agree(one[1], other[1], rtol, atol)):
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


def _agree(expected: str, actual: str, rtol: float, atol: float) -> bool:
    if expected == actual or not (rtol or atol):
        return expected == actual
    one, other = _NUMBER.split(expected), _NUMBER.split(actual)
    # A number that gains a sign or a digit takes it from the padding.
    same_text = [text.strip(" ") for text in one[::2]] == [text.strip(" ") for text in other[::2]]
    return same_text and all(
        _close(a.lower(), b.lower(), rtol, atol) for a, b in zip(one[1::2], other[1::2], strict=True)
    )


def _close(expected: str, actual: str, rtol: float, atol: float) -> bool:
    if expected == actual or "nan" in expected + actual:
        return expected.lstrip("+-") == actual.lstrip("+-")
    units = [unit for text in (expected, actual) if (unit := _last_digit(text)) is not None]
    if not units:
        return False
    a, b = (float.fromhex(text) if "x" in text else float(text) for text in (expected, actual))
    return math.isfinite(a - b) and abs(a - b) <= atol + rtol * abs(a) + 1.001 * min(units)


def _last_digit(text: str) -> float | None:
    """What a unit in the last place is worth; None for an integer."""
    if "x" in text:
        return 0.0
    digits, _, exponent = text.partition("e")
    fraction = digits.partition(".")[2]
    return float(f"1e{int(exponent or 0) - len(fraction)}") if fraction or exponent else None
