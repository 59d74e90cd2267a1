"""Let all of a strip's threads work out the costly terms of its loop, which one warp then runs in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from hicupy.analysis.origins import exposed_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.library import UNBOUNDED
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Cast,
    Choice,
    Const,
    Declare,
    Eval,
    Expr,
    If,
    Intrinsic,
    Loop,
    Node,
    Real,
    Step,
    Stmt,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import children, map_children, node_count, symbols, walk
from hicupy.rules.mapping import BARRIER, THREAD_X, THREAD_Y, copy_of, element, named, repeat
from hicupy.rules.nest import Nest, divides
from hicupy.rules.tile_layout import Layout, Sweep, Term
from hicupy.rules.tile_sizes import is_slow

_MOST_TERMS = 2  # each takes a tile
_LARGEST = 300  # nodes, with its temporaries written out


def with_terms(nest: Nest, sweep: Sweep) -> Sweep:
    loop = nest.body[sweep.position]
    assert isinstance(loop, Loop)
    if not any(map(is_slow, walk(loop.body))):
        return sweep
    finder = _Finder(nest, sweep, loop)
    terms = [term for statement in opened(loop.body) for term in finder.statement(statement)]
    if not 0 < len(terms) <= _MOST_TERMS:
        return sweep
    used = symbols(term.value for term in terms)
    return replace(sweep, terms=terms, told=[symbol for symbol in used if symbol in finder.settled])


class _Finder:
    """A term is worked out whether or not the loop reaches it, so it holds nothing that can fail."""

    def __init__(self, nest: Nest, sweep: Sweep, loop: Loop) -> None:
        self.staged = {id(read.node): read.lvalue for read in sweep.reads}
        written, exposed = nest.origins.effects(loop).writes, exposed_in(nest.stage) | nest.origins.memory
        declared = (s.symbol for s in nest.body[: sweep.position] if isinstance(s, Declare))
        self.settled = {s for s in declared if s.storage != "static"} - written - exposed
        given = {capture.symbol for capture in nest.stage.captures if capture.kind == "value"}
        self.known = self.settled | given | {axis.symbol for axis in (*nest.axes, sweep.axis)}
        changes = Counter(map(_changed, walk(loop.body)))
        self.once = {symbol for symbol, count in changes.items() if count == 1} - exposed
        self.values: dict[Symbol, Expr] = {}

    def statement(self, node: Stmt) -> Iterator[Term]:
        yield from self._terms(node)
        match node:
            case Declare(symbol, Expr() as value) | Eval(Assign(_, Var(symbol=symbol), value, "")):
                if symbol in self.once and (found := self._value(value)):
                    self.values[symbol] = found

    def _terms(self, node: Node) -> Iterator[Term]:
        if not isinstance(node, Expr) or not (value := self._value(node)):
            for child in children(node) if not isinstance(node, Loop) else ():
                yield from self._terms(child)
        elif any(map(is_slow, walk(node, lambda part: id(part) in self.staged))):
            yield Term(node, value)

    def _value(self, expr: Expr) -> Expr | None:
        """The same, in terms that hold before the iteration starts. Staged reads are their lvalues."""
        parts = walk(expr, lambda part: id(part) in self.staged)
        if not ty.is_arithmetic(expr.type) or not all(map(self._is_harmless, parts)):
            return None

        def visit(node: Node) -> Node:
            known = self.values.get(node.symbol) if isinstance(node, Var) else self.staged.get(id(node))
            return known or map_children(node, visit)

        assert isinstance(value := visit(expr), Expr)
        return value if node_count(value) <= _LARGEST else None

    def _is_harmless(self, node: Node) -> bool:
        if not isinstance(node, Expr) or not isinstance(node.type, ty.Int | ty.Float):
            return False
        match node:
            case Var(symbol=symbol):
                return (symbol in self.known or symbol in self.values) and not symbol.volatile
            case Binary(ty.Int()):
                return not divides(node)
            case Intrinsic(name=name, pure=pure):
                return pure and name not in UNBOUNDED
        return isinstance(node, Const | Real | Unary | Binary | Cast | Choice)


def _changed(node: Node) -> Symbol | None:
    if isinstance(node, Assign | Step):
        return build.root(node.target)
    return node.symbol if isinstance(node, Declare) and node.value else None


def tell_crews(layout: Layout, works: Expr) -> Body:
    """Give every crew the variables that the terms use."""
    pairs = [(element(row, THREAD_X), build.var(symbol)) for symbol, row in layout.told.items()]
    span = layout.sweep.axis.span
    told = build.guarded(works, tuple(build.assign(cell, own, span) for cell, own in pairs), span)
    return (*told, BARRIER, *(build.assign(own, cell, span) for cell, own in pairs)) if pairs else ()


def work_out_terms(layout: Layout, first: Expr, done: Expr, buffer: Expr) -> Body:
    """For the tiles in one buffer. `first` numbers the block's first iteration."""
    if not layout.terms:
        return ()
    (side,), k, crews = layout.sides, layout.sweep.axis, layout.rows

    def row(n: Expr) -> Body:
        code: list[Stmt] = []
        deep = named("deep", build.add(build.mul(n, crews), THREAD_Y), code)
        tiles: dict[Node | None, Expr] = {
            read.lvalue: element(operand.tile, buffer, deep, THREAD_X if operand.side else place)
            for operand in layout.operands
            for place, read in enumerate(operand.reads)
        }

        def visit(node: Node) -> Node:
            return tiles.get(node) or map_children(node, visit)

        work: list[Stmt] = [k.declare(build.add(done, deep))]
        for term, tile in layout.terms.items():
            assert isinstance(value := visit(term.value), Expr)
            work += copy_of((build.assign(element(tile, deep, THREAD_X), value, term.node.span),))
        whole = build.const(1) if layout.depth % crews == 0 else build.binary("<", deep, layout.depth)
        return (Block((*code, *build.guarded(whole, tuple(work), k.span))),)

    # Past the end there are no proper values, and dividing such would hold up the last strip.
    number, rows = build.add(first, THREAD_X), repeat("row", -(-layout.depth // crews), row, "unroll 4")
    return If(layout.cuts[side.axis].exists(number), (side.axis.declare(number), *rows)), BARRIER
