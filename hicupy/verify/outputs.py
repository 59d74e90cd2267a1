"""Run the two programs on the same input, and compare what they print."""

from __future__ import annotations

import math
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import IO

_NUMBER = re.compile(
    r"((?<![\w.])[-+]?(?:0x[\da-f]+\.?[\da-f]*p[-+]?\d+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b))",
    re.IGNORECASE,
)
_SHOWN = 120


@dataclass(frozen=True)
class Run:
    status: int
    output: Path
    errors: str


class Runner:
    """The first program reads the real standard input, and later ones get what it was given."""

    def __init__(self, name: str, arguments: list[str], work: Path) -> None:
        self.command, self.work = [name, *arguments], work
        self.recorded: Path | None = None

    def run(self, program: Path, **settings: str) -> Run:
        environment = {
            name: value for name, value in os.environ.items() if name != "HICUPY_PROFILE"
        } | settings
        output, errors = program.with_suffix(".out"), program.with_suffix(".err")
        first, self.recorded = self.recorded is None, self.work / "stdin"
        with (
            output.open("wb") as out,
            errors.open("wb") as err,
            self.recorded.open("wb" if first else "rb", buffering=0) as kept,
        ):
            given = subprocess.PIPE if first else kept
            process = subprocess.Popen(self.command, 0, program, given, out, err, env=environment)
            if process.stdin:
                # A pipe that nobody closes must not hold up a program that does not read it.
                threading.Thread(target=_forward, args=(process.stdin, kept), daemon=True).start()
            status = process.wait()
        with errors.open("rb") as err:
            err.seek(max(0, errors.stat().st_size - (1 << 16)))
            return Run(status, output, os.fsdecode(err.read()))


def _forward(pipe: IO[bytes], kept: IO[bytes]) -> None:
    with suppress(OSError, ValueError), pipe:
        while sys.stdin and (data := os.read(sys.stdin.fileno(), 1 << 16)):
            kept.write(data)
            pipe.write(data)


@dataclass(frozen=True)
class OutputComparison:
    lines: int
    difference: str | None


def _lines(path: Path, ignore: re.Pattern[str] | None) -> Iterator[tuple[int, str]]:
    with path.open(errors="surrogateescape", newline="\n") as file:
        yield from ((n, line) for n, line in enumerate(file, 1) if not (ignore and ignore.search(line)))


def sorted_lines(path: Path) -> Path:
    ordered = path.with_suffix(".sorted")
    ordered.write_bytes(b"".join(sorted(path.read_bytes().splitlines(keepends=True))))
    return ordered


def compare_outputs(
    expected: Path, actual: Path, rtol: float, atol: float, ignore: re.Pattern[str] | None
) -> OutputComparison:
    """With a tolerance, numbers that are printed with a fraction may also differ in their last digit."""
    count = 0
    for one, other in zip_longest(_lines(expected, ignore), _lines(actual, ignore)):
        if not (one and other and _agree(one[1], other[1], rtol, atol)):
            shown = [
                repr(line[1].removesuffix("\n")[:_SHOWN]) if line else "nothing" for line in (other, one)
            ]
            return OutputComparison(
                count,
                f"line {(one or other)[0]} of the output is {shown[0]}, "
                f"and the sequential program prints {shown[1]}",
            )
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
