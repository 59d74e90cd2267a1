"""Go round a tile in the launches where another of the kernel's pointers may lead to the same array.

Only the launch can tell whether two parameters overlap. If they might, what is written under one name must be
seen under the other, so both use global memory. The kernel's usual version knows that they do not.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce
from itertools import takewhile

from hicupy.analysis.origins import Origins, Places
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.launcher import share_a_copy
from hicupy.ir.nodes import (
    Assign,
    Block,
    Body,
    Call,
    Eval,
    Expr,
    If,
    Intrinsic,
    Launched,
    Step,
    Stmt,
    StmtExpr,
    Symbol,
)
from hicupy.ir.tiles import TileAlias, TileClose, TileOpen, TileStore
from hicupy.ir.traverse import bodies_of, contains, find, walk


def bypassed(kernel: Kernel, origins: Origins) -> dict[Symbol, Expr]:
    """The tiles that a launch may do without, each with the condition for that."""
    in_memory = (capture for capture in kernel.captures if capture.kind != "value" and not capture.constant)
    captures = {origins.place_of(capture.symbol): capture for capture in in_memory}
    arrays = {node.tile: origins.viewed(node.view.base) for node in find(kernel.body, TileOpen)}
    arrays = {tile: places for tile, places in arrays.items() if _only_stands_in(tile, kernel, origins)}
    known = {(node.tile, p) for node in find(kernel.body, TileAlias) for p in origins.pointees(node.pointer)}
    pairs: dict[tuple[Capture, Capture], None] = {}
    for tile, lifetime in _lifetimes(kernel.body):
        follows = set(_follows(lifetime, origins))
        for place, other in ((p, o) for p in captures if p in arrays.get(tile, ()) for o in captures):
            names = {other, *(second for second in arrays if other in arrays[second])}
            meet = any((tile, name) in follows or (name, tile) in follows for name in names)
            if meet and (tile, other) not in known and _may_overlap(captures[place], captures[other]):
                pairs[captures[place], captures[other]] = None
    if not pairs:
        return {}
    tests = (share_a_copy(build.var(one.symbol), build.var(other.symbol)) for one, other in pairs)
    overlap = Launched(ty.INT, reduce(partial(build.binary, "||"), tests), "overlap", usual=0)
    doubtful = {origins.place_of(capture.symbol) for pair in pairs for capture in pair}
    return {tile: overlap for tile, places in arrays.items() if places & doubtful}


def _may_overlap(one: Capture, other: Capture) -> bool:
    variables = all(capture.kind == "object" and build.root(capture.host) for capture in (one, other))
    return one is not other and not variables and not (one.symbol.restrict and other.symbol.restrict)


def _only_stands_in(tile: Symbol, kernel: Kernel, origins: Origins) -> bool:
    """Whether what is written to a tile is meant for its array, and not scratch or bound for another."""
    stores = [node for node in find(kernel.body, TileStore) if node.tile is tile]
    if stores:
        return all(node.to == node.view for node in stores)
    return tile not in _written(kernel.body, origins)


def _written(tree: Stmt | Body, origins: Origins) -> Places:
    """By the user's code, and not by the filling of a tile."""
    return origins.effects(n for n in walk(tree) if isinstance(n, Assign | Step | Call | Intrinsic)).writes


def _lifetimes(body: Body) -> Iterator[tuple[Symbol, Body]]:
    for position, statement in enumerate(body):
        if isinstance(statement, TileOpen):
            yield statement.tile, tuple(takewhile(partial(_lives_at, statement.tile), body[position + 1 :]))
        for inner in bodies_of(statement):
            yield from _lifetimes(inner)


def _lives_at(tile: Symbol, statement: Stmt) -> bool:
    return not (isinstance(statement, TileClose) and statement.tile is tile)


def _follows(body: Body, origins: Origins) -> Iterator[tuple[Symbol, Symbol]]:
    """Each place that is written, with each that may be used afterwards."""
    written: Places = frozenset()
    for statement in body:
        effects = origins.effects(statement)
        own = _written(statement, origins)
        if isinstance(statement, If | Block):
            for inner in bodies_of(statement):
                yield from _follows(inner, origins)
        elif not _writes_last(statement):
            written |= own
        yield from ((first, then) for first in written for then in effects.reads | effects.writes)
        written |= own


def _writes_last(statement: Stmt) -> bool:
    match statement:
        case Eval(Assign(value=value)):
            return not contains(value, (Assign, StmtExpr))
    return False
