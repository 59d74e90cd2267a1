"""Find the inner loops whose accesses can go through shared memory."""

from __future__ import annotations

from functools import partial

from hicupy.analysis.accesses import Access, as_counted
from hicupy.analysis.origins import addressed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import AddressOf, CompoundLiteral, Expr, Label, Loop
from hicupy.ir.traverse import contains, find, targets_outside, walk
from hicupy.rules.journal import Inapplicable, Journal
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.speculate import always_exists
from hicupy.rules.tile_layout import Sweep


def sweeps_of(nest: Nest, journal: Journal) -> list[Sweep]:
    found = []
    for position, statement in enumerate(nest.body):
        if isinstance(statement, Loop):
            found.append(journal.attempt("stage", statement.span, partial(_sweep, nest, position, journal)))
        elif loop := next(find(statement, Loop), None):
            if any(access.lvalue and loop in access.loops for access in nest.accesses):
                journal.refused("stage", loop.span, "an iteration may not reach this loop")
    return list(filter(None, found))


def _sweep(nest: Nest, position: int, journal: Journal) -> Sweep | None:
    loop = nest.body[position]
    assert isinstance(loop, Loop)
    inside = [n for n, access in enumerate(nest.accesses) if access.loops[:1] and access.loops[0] is loop]
    accesses = [nest.accesses[n] for n in inside]
    if not any(access.lvalue for access in accesses):
        return None
    if not (counted := as_counted(loop, nest.origins)):
        raise Inapplicable("this loop does not step one index towards a fixed bound, or may end early")
    if not (axis := Axis.of(counted, loop.span, nest.invariants)):
        raise Inapplicable(
            "this loop's iterations are not the same for all threads, or not known before it starts"
        )
    _require_lasting(nest, position)
    moving = [a for a in accesses if not a.writes and a.lvalue and a.depends_on(axis.symbol)]
    guessed = _guessed(nest, moving, axis, journal)
    movable = [read for read in moving if read in guessed or _is_direct(nest, read, axis)]
    # Each iteration of the loop writes another element, which none before it has read.
    strides = {a: axis.stride(a) for a in accesses if a.writes and _is_direct(nest, a, axis)}
    moves = {
        a: nest.invariants.value(stride.expr(ty.LONG))
        for a, stride in strides.items()
        if stride and stride.terms
    }
    fresh = [write for write, move in moves.items() if move]
    unwritten = [
        read
        for read in movable
        if nest.is_unwritten(read, [a for a in accesses if not _follows(a, read, fresh, accesses)])
    ]
    late = [read for read in unwritten if not nest.is_unwritten(read, nest.accesses[: inside[0]])]
    # What an iteration has written is for its own block to load.
    unwritten = [
        read
        for read in unwritten
        if read not in late or (nest.apart and all(read.depends_on(each.symbol) for each in nest.axes))
    ]
    echoes = {
        read: write
        for write in fresh
        for read in accesses[accesses.index(write) :]
        if not read.writes and read.lvalue == write.lvalue and len(read.loops) == 1
    }
    writes = [
        write
        for write in fresh
        if not write.reads
        and nest.origins.effects(build.address(write.node)).reads.isdisjoint(nest.origins.memory)
        if all(
            a is write or echoes.get(a) is write or (a in unwritten and a.lvalue == write.lvalue)
            for a in accesses
            if nest.may_meet(a, write)
        )
    ]
    if moving and not unwritten and not writes:
        name = (movable or moving)[0].name
        raise Inapplicable(
            f"the loop, or a statement before it, may write '{name}'"
            if movable
            else f"'{name}' is read under a condition, in a deeper loop, or at a place that is computed"
        )
    given = tuple(dict.fromkeys(build.binary("!=", move, 0) for move in moves.values() if move))
    waits = any(read in unwritten for read in late)
    sweep = Sweep(position, axis, counted.declares, unwritten, writes, given, guessed, waits, echoes)
    return sweep if unwritten or writes else None


def _require_lasting(nest: Nest, position: int) -> None:
    """That the statements before a loop can run apart from it."""
    before = nest.body[:position]
    if contains(nest.body, Label) or targets_outside(before):
        raise Inapplicable("an iteration may jump past this loop")
    literals = (build.holder(node.operand) for node in find(before, AddressOf))
    if any(isinstance(whole, CompoundLiteral) for whole in literals) or not addressed_in(
        walk(before)
    ).isdisjoint(axis.symbol for axis in nest.axes):
        raise Inapplicable("a pointer to a compound literal or an index would have to last through this loop")


def _guessed(nest: Nest, reads: list[Access], axis: Axis, journal: Journal) -> dict[Access, Expr]:
    """The conditional reads that can be made regardless, and what the launcher must find true for each.

    A test of the indices often keeps a read in bounds, so it is not worth the tiles of the others.
    """
    others = any(_is_direct(nest, read, axis) for read in reads)
    found: dict[Access, Expr] = {}
    for read in reads:
        if not read.conditional or len(read.loops) > 1:
            continue
        if others and nest.is_movable(read, [axis.symbol], guarded=True):
            continue
        test = journal.attempt(
            "speculate", read.node.span, partial(always_exists, nest, read, [*nest.axes, axis])
        )
        if test and journal.allows("speculate", read.node.span):
            found[read] = test
    return found


def _is_direct(nest: Nest, access: Access, axis: Axis) -> bool:
    return len(access.loops) == 1 and nest.is_movable(access, [axis.symbol])


def _follows(write: Access, read: Access, fresh: list[Access], order: list[Access]) -> bool:
    return write in fresh and write.lvalue == read.lvalue and order.index(write) > order.index(read)
