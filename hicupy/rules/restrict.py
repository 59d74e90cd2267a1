"""Whether a stage's arguments overlap. The launcher tests what the compiler cannot tell."""

from itertools import combinations

from hicupy.analysis.origins import REACHED
from hicupy.ir import build
from hicupy.ir.kernel import Capture
from hicupy.ir.launcher import copy_number
from hicupy.ir.nodes import Expr, Symbol
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import listed
from hicupy.rules.nest import Nest


def _used(nest: Nest) -> dict[Capture, bool]:
    """The captures whose memory the nest uses, and whether it writes it."""
    places = {c: nest.origins.place_of(c.symbol) for c in nest.stage.captures if c.kind != "value"}
    used = nest.effects.reads | nest.effects.writes
    return {capture: place in nest.effects.writes for capture, place in places.items() if place in used}


def _doubtful(nest: Nest) -> list[tuple[Capture, Capture]]:
    used = _used(nest)
    return [
        pair
        for pair in combinations(used, 2)
        if any(used[capture] for capture in pair)
        if not all(capture.kind == "object" and build.root(capture.host) for capture in pair)
        if not all(capture.symbol.restrict for capture in pair)  # a plain pointer may be derived from one
        if not any(capture.given and capture.kind == "object" for capture in pair)
    ]


def copy_of_capture(capture: Capture) -> Expr:
    return capture.given.copy if capture.given else copy_number(capture.argument or 0)


def are_apart(nest: Nest) -> Expr:
    """That nothing which the nest writes shares a device copy with another argument."""
    return build.conjunction(
        build.binary("!=", copy_of_capture(one), copy_of_capture(other)) for one, other in _doubtful(nest)
    )


def unaliased(nest: Nest, journal: Journal) -> frozenset[Symbol]:
    used = _used(nest)
    if not nest.apart or not used:
        return frozenset()
    if REACHED in nest.effects.reads | nest.effects.writes:
        journal.refused("restrict", nest.span, "a pointer that is read from memory may lead into any array")
        return frozenset()
    if not journal.allows("restrict", nest.span):
        return frozenset()
    text = f"no other name leads to {listed(capture.symbol.name for capture in used)}"
    journal.applied("restrict", nest.span, text + ", which each launch checks" * bool(_doubtful(nest)))
    return frozenset(capture.symbol for capture in used)
