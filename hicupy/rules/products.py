"""Find the sums of products in a tiled loop, which tensor cores can add to the same bits."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.origins import addressed_in, declared_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Assign, Binary, Declare, Eval, Expr, Intrinsic, Loop, Node, Stmt, Symbol, Var
from hicupy.ir.sequential import opened
from hicupy.ir.traverse import node_count, substitute, symbols, walk
from hicupy.rules.journal import Inapplicable
from hicupy.rules.mapping import replaced
from hicupy.rules.nest import Axis, Nest
from hicupy.rules.tile_layout import Product, Products, Sweep

_LARGEST_VALUE = 200  # nodes, of a temporary that is written out wherever it is used


def products_in(nest: Nest, sweep: Sweep, pair: tuple[Axis, Axis], most: int) -> Products | None:
    """None if the loop has no product in `double`. A thread can keep the results of `most` iterations."""
    assert isinstance(loop := nest.body[sweep.position], Loop)
    if not any(map(_multiplies, walk(loop.body))):
        return None
    staged = {read.lvalue: build.temporary(read.name, read.node.type) for read in sweep.reads}
    values: dict[int, Expr] = {id(read.node): build.var(staged[read.lvalue]) for read in sweep.reads}
    inside = [a for a in nest.accesses if a.loops and a.loops[0] is loop]
    so_far = nest.accesses[: nest.accesses.index(inside[-1]) + 1]
    for access in (access for access in inside if access not in sweep.reads):
        movable = not access.writes and nest.is_movable(access, [sweep.axis.symbol])
        if not (movable and access.lvalue and nest.is_unwritten(access, so_far)):
            raise Inapplicable(f"the loop also uses '{access.name}' in a way that no other thread can")
        values[id(access.node)] = access.lvalue

    fixed = {capture.symbol for capture in nest.stage.captures} - nest.effects.writes
    fixed |= {axis.symbol for axis in (*nest.axes, sweep.axis)}
    usable = [
        (fixed - {other.symbol}) | {staged[r.lvalue] for r in sweep.reads if not r.depends_on(other.symbol)}
        for other in reversed(pair)
    ]
    found = []
    for product in _sums(nest, sweep, opened(replaced(loop.body, values))):
        x, y = product.factors
        fitting = (
            order
            for order in ((x, y), (y, x))
            if all(symbols(factor).keys() <= known for factor, known in zip(order, usable, strict=True))
        )
        if not (ordered := next(fitting, None)):
            raise Inapplicable(
                f"a product is not one factor for each '{pair[0].name}' times one for each '{pair[1].name}'"
            )
        found.append(replace(product, factors=ordered))
    if found and most < 4:
        raise Inapplicable("a thread cannot keep 2x2 results")
    return Products(found, staged) if found else None


def _sums(nest: Nest, sweep: Sweep, body: tuple[Stmt, ...]) -> list[Product]:
    """With the loop's temporaries replaced by their values, and the factors in any order."""
    kept = {s.symbol for s in nest.body[: sweep.position] if isinstance(s, Declare)}
    unused_later = declared_in(walk(nest.body)) - addressed_in(walk(nest.body))
    unused_later -= symbols(nest.body[sweep.position + 1 :]).keys()
    temporaries: dict[Symbol, Expr] = {}
    sums: dict[Symbol, Product] = {}

    def value_of(expr: Expr) -> Expr:
        effects = nest.origins.effects(expr)
        value = substitute(expr, temporaries)
        if effects.impure or effects.writes or node_count(value) > _LARGEST_VALUE:
            raise Inapplicable("the loop does more than add up products")
        return value

    for statement in body:
        match statement:
            case Declare(value=None):
                pass
            case Eval(Assign(ty.DOUBLE, Var(symbol=total) as target, value, op)) if total in kept and (
                product := _added(total, value_of(build.binary(op, target, value) if op else value))
            ):
                if total in sums:
                    raise Inapplicable("a sum takes more than one product in an iteration")
                sums[total] = product
            case Declare(symbol, Expr() as value) | Eval(Assign(_, Var(symbol=symbol), value, "")) if (
                ty.is_arithmetic(symbol.type) and symbol in unused_later and symbol not in sums
            ):
                temporaries[symbol] = build.cast(value_of(value), symbol.type)
            case _:
                raise Inapplicable("the loop does more than add up products")
    return list(sums.values())


def _multiplies(node: Node) -> bool:
    match node:
        case Binary(ty.DOUBLE, "*") | Intrinsic(ty.DOUBLE, "fma"):
            return True
    return False


def _added(total: Symbol, value: Expr) -> Product | None:
    """If the value is the total plus or minus a product."""
    match value:
        case Binary(ty.DOUBLE, "+" | "-" as sign, Var(symbol=added), Binary(ty.DOUBLE, "*", x, y)) | Binary(
            ty.DOUBLE, "+" as sign, Binary(ty.DOUBLE, "*", x, y), Var(symbol=added)
        ):
            x = build.cast(x, ty.DOUBLE)
            x = build.unary("-", x) if sign == "-" else x
        case Intrinsic(ty.DOUBLE, "fma", (x, y, Var(symbol=added))):
            pass
        case _:
            return None
    factors = build.cast(x, ty.DOUBLE), build.cast(y, ty.DOUBLE)
    return Product(total, factors, isinstance(value, Intrinsic)) if added is total else None
