"""Keep a block from sharing an iteration whose ordinary loops would outweigh what it shares."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from hicupy.ir import build
from hicupy.ir.directives import Partition
from hicupy.ir.nodes import Body, Expr, Loop
from hicupy.ir.traverse import bodies_of, contains
from hicupy.rules.inner import Inner, longest_of
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import WARP, Mapping, if_worthwhile, per_processor
from hicupy.rules.nest import Nest, product

_FEW_ITERATIONS = 4  # for each multiprocessor: so few leave room to repeat their work


def longest_repeated(nest: Nest, body: Body) -> Expr | None:
    """The iterations of the longest nest that every thread of a team runs, of those that can be counted."""
    counts: list[Expr] = []
    for statement in body:
        if isinstance(statement, Partition):
            continue
        inner = [count for each in bodies_of(statement) if (count := longest_repeated(nest, each))]
        own = isinstance(statement, Loop) and not contains(statement, Partition) and nest.count_of(statement)
        counts += [product([own, *inner])] if own else inner
    return reduce(build.maximum, counts) if counts else None


def weighed(team: Mapping, loops: list[Inner], repeated: Expr, journal: Journal) -> Mapping:
    if not (longest := longest_of(loops)):
        return team
    light = build.binary("<=", repeated, build.div(longest, WARP))
    few = build.binary("<", team.nest.total, per_processor(_FEW_ITERATIONS))
    text = "a block shares an iteration only if its threads have little to repeat"
    worthwhile = if_worthwhile(team.nest, journal, [build.binary("||", light, few)], text)
    return replace(team, condition=build.conjunction([team.condition, worthwhile]))
