"""Run the edges of a nest in launches of their own, where subscripts wrap around, are clamped or tested.

Away from the edges, `(i + 1) % n` and `i > 0 ? i - 1 : 0` are plain sums, which the other rules can follow.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from hicupy.analysis.accesses import Access, as_counted
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.launcher import spelt_out
from hicupy.ir.nodes import Assign, Binary, Case, Choice, Expr, If, Label, Loop, Node, Symbol, Target
from hicupy.ir.traverse import contains, symbols, walk
from hicupy.rules.find_parallel import extend_nest
from hicupy.rules.interior import Interior, interior_of
from hicupy.rules.journal import Journal
from hicupy.rules.mapping import at_least, copy_of, listed, per_processor
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.packed import WORD
from hicupy.rules.restrict import are_apart
from hicupy.rules.unflatten import in_whole_rows
from hicupy.rules.versions import prepared

_LEAST_ITERATIONS = 32_768  # for each multiprocessor, to pay for the extra launches
_MOST_TESTS = 2  # for each axis, which cost less than those launches unless the elements are narrow


class Peeled(NamedTuple):
    """The launcher should start the `inside` and the `edges` if the `condition` holds."""

    inside: Kernel
    edges: list[Kernel]
    condition: Expr


def peeled(stage: Kernel, journal: Journal) -> Peeled | None:
    if not (found := _straight(stage, trial := journal.silent())):
        return None
    nest, tests = found
    result, insides = nest, dict[Axis, Interior]()
    for axis in (order := nest.ordered(nest.accesses)):
        # The rows of a volume are short, and their ends lie scattered through memory.
        if order[2:] and axis is order[-1] and _is_nearly_even(result):
            break
        if inside := interior_of(nest, axis, result.body):
            simpler = nest.with_body(inside.body)
            if _places(simpler) != _places(result):
                result, insides[axis] = simpler, inside
    if not _gains(nest, result):
        return None
    tests += (inside.condition for inside in insides.values())
    if journal.allows("fill-device", nest.span):
        tests.append(at_least(nest.total, per_processor(_LEAST_ITERATIONS)))
    if not journal.allows("peel", nest.span):
        return None
    journal.adopt([decision for decision in trial.decisions if decision.outcome == "applied"])
    names = listed(axis.name for axis in insides)
    journal.applied(
        "peel", nest.span, f"the ends of {names} run apart, and the iterations between them need no tests"
    )
    loops, edges = {axis: nest.loop_of(axis) for axis in nest.axes}, []
    for axis, inside in insides.items():
        if inside.front or inside.back:
            edges.append(_edges(nest, loops, axis, inside))
        loop = loops[axis]
        start, bound = build.add(loop.start, inside.front), build.sub(loop.bound, inside.back)
        loops[axis] = replace(loop, start=start, bound=bound)
    middle = replace(nest.stage_of(list(loops.values()), result.body), assumptions=())
    return Peeled(middle, edges, spelt_out(build.conjunction(dict.fromkeys(tests))))


def _straight(stage: Kernel, journal: Journal) -> tuple[Nest, list[Expr]] | None:
    """As a nest without inner loops that may gain, and what the launcher must find true of that."""
    if contains(stage.body, (Label, Case)) or not any(map(_is_uneven, stage.nodes())):
        return None
    nest = Nest(stage := prepared(stage, journal), apart=False)
    if nest.shares_variables or all(_is_even(nest, access) for access in nest.accesses):
        return None
    tests: list[Expr] = []
    if (extended := extend_nest(stage, journal)) is not stage:
        tests += (are_apart(nest), *extended.assumptions)
        nest = Nest(extended, apart=True)
    if contains(nest.body, (Loop, Partition, Label, Case)):
        return None
    if rows := in_whole_rows(nest.stage):
        return Nest(rows[0], nest.apart), [*tests, rows[1]]
    return nest, tests


def _is_uneven(node: Node) -> bool:
    return isinstance(node, Choice | If) or (isinstance(node, Binary | Assign) and node.op == "%")


def _is_even(nest: Nest, access: Access) -> bool:
    """Whether it is always made, at an address that is a polynomial in the sizes and indices."""
    loops = (as_counted(loop, nest.origins) for loop in access.loops)
    known = nest.given | {loop.index.symbol for loop in loops if loop}
    is_plain = symbols(access.lvalue).keys() <= known and not any(map(_is_uneven, walk(access.lvalue)))
    return is_plain and not access.conditional


def _places(nest: Nest) -> list[tuple[Expr | None, tuple[Expr, ...] | None]]:
    return [(access.lvalue, access.guards) for access in nest.accesses]


def _uneven(nest: Nest) -> list[Access]:
    return [
        access
        for access in nest.accesses
        if not symbols(access.lvalue).keys() <= nest.given
        or any(axis.stride(access) is None for axis in nest.axes)
    ]


def _tests(nest: Nest) -> int:
    return len({access.guards for access in nest.accesses if access.conditional})


def _is_nearly_even(nest: Nest) -> bool:
    uneven = _uneven(nest)
    return len(uneven) + _tests(nest) <= _MOST_TESTS and set(uneven) <= set(nest.early_reads(guarded=True))


def _gains(nest: Nest, inside: Nest) -> bool:
    """Whether more accesses move evenly, or the tests that are gone took longer than the accesses."""
    narrow = any(access.size < WORD for access in inside.accesses if access.lvalue)
    borne = 0 if narrow else _MOST_TESTS * len(nest.axes)
    return len(_uneven(inside)) < len(_uneven(nest)) or _tests(nest) - _tests(inside) > borne


def _edges(nest: Nest, loops: dict[Axis, Partition], axis: Axis, inside: Interior) -> Kernel:
    """The iterations at both ends of an axis."""
    number, zero = build.var(Symbol(f"{axis.name}_edge", ty.INT, generated=True)), build.const(0)
    ends = zero, "<", build.const(inside.front + inside.back), build.const(1)
    both = Partition(number, *ends, (), Target("next_iteration"), True, "", False, span=axis.span)
    skipped = build.sub(build.cast(spelt_out(axis.count), ty.INT), inside.front + inside.back)
    place = build.add(number, build.choice(build.binary("<", number, inside.front), zero, skipped))
    body = (axis.declare(place), *copy_of(nest.body, renamed=False))
    headers = loops | {axis: replace(both, reductions=loops[axis].reductions)}
    return nest.stage_of(list(headers.values()), body)
