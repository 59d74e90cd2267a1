"""Whether interleaved measurements show a candidate to be faster than the default."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import NamedTuple

LEAST_ROUNDS = 5
# However steady the times, a smaller gain may not outlast a change of addresses or of temperature.
_LEAST_GAIN, _LEAST_MS = 0.01, 0.0005


class Verdict(NamedTuple):
    """`noise` is a fraction of the default's time."""

    wins: bool
    noise: float


def mean_ms(times: Sequence[float], counts: Sequence[int]) -> float:
    return sum(ms * count for ms, count in zip(times, counts, strict=True)) / sum(counts)


def _gain_and_noise(default: Sequence[float], other: Sequence[float]) -> tuple[float, float]:
    """In milliseconds. The noise is the sum of the two interquartile ranges."""
    (low, middle, high), (other_low, other_middle, other_high) = (
        statistics.quantiles(times, method="inclusive") for times in (default, other)
    )
    return middle - other_middle, max(high - low + other_high - other_low, _LEAST_GAIN * middle, _LEAST_MS)


def judge(
    default: Sequence[Sequence[float]], other: Sequence[Sequence[float]], counts: Sequence[int]
) -> Verdict:
    """Each has, for every round, a time for each captured launch. None of those may become slower."""
    totals = [[mean_ms(times, counts) for times in rounds] for rounds in (default, other)]
    gain, noise = _gain_and_noise(*totals)
    each = map(_gain_and_noise, zip(*default, strict=True), zip(*other, strict=True))
    wins = gain > noise and all(-own_gain <= own_noise for own_gain, own_noise in each)
    return Verdict(wins, noise / max(statistics.median(totals[0]), _LEAST_MS))
