"""The generators' only source of chance, and the search for a simpler run of them.

A roll of 0 always stands for the simplest option, so smaller rolls make a smaller program.
"""

from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Self, TypeVar

_Item = TypeVar("_Item")


class Dice:
    def __init__(self, roll: Callable[[int], int]) -> None:
        self._roll = roll
        self.rolls: list[int] = []

    @classmethod
    def seeded(cls, seed: int) -> Self:
        return cls(Random(seed).randrange)

    @classmethod
    def replaying(cls, rolls: Sequence[int]) -> Self:
        rest = iter(rolls)
        return cls(lambda sides: next(rest, 0) % sides)

    def below(self, sides: int) -> int:
        self.rolls.append(self._roll(sides))
        return self.rolls[-1]

    def chance(self, percent: int) -> bool:
        return self.below(100) >= 100 - percent

    def pick(self, options: Sequence[_Item]) -> _Item:
        return options[self.below(len(options))]

    def shuffled(self, items: Sequence[_Item]) -> list[_Item]:
        rest = list(items)
        return [rest.pop(self.below(len(rest))) for _ in items]


def simpler(rolls: list[int], fails: Callable[[list[int]], list[int] | None]) -> Iterator[list[int]]:
    """Ever simpler rolls that fail. `fails` returns the rolls that a failing run used."""
    width = len(rolls)
    while width:
        start = 0
        while start < len(rolls):
            before, after = rolls[:start], rolls[start + width :]
            tried = (fails(other) for other in (before + after, before + [0] * width + after))
            used = next((u for u in tried if u is not None and (len(u), u) < (len(rolls), rolls)), None)
            if used is None:
                start += width
            else:
                yield (rolls := used)
        width = width * 2 // 3
