"""Send the accesses to an array to its tile."""

from __future__ import annotations

from dataclasses import dataclass, replace

from hicupy.analysis.origins import Origins, Places
from hicupy.analysis.ranges import at_most
from hicupy.analysis.values import Values
from hicupy.diagnostics import Refusal
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Call,
    Expr,
    Index,
    Intrinsic,
    Member,
    Node,
    Step,
    Stmt,
    StmtExpr,
    Symbol,
    Var,
)
from hicupy.ir.poly import Poly, may_wrap
from hicupy.ir.tiles import TileAlias, TileRef, View
from hicupy.ir.traverse import contains, map_children, symbols

_FAR = 1 << 24  # an offset this large cancels an index that is as large


@dataclass(frozen=True, eq=False)
class LiveTile:
    """`names` are the expressions that mean the directive's variable.

    Where that variable is a row, or a pointer into the middle of the view's base, `prefix`
    holds the subscripts that lead to it, the last being an offset.
    """

    symbol: Symbol
    view: View
    names: tuple[Expr, ...]
    prefix: tuple[Expr, ...]
    places: Places
    changing: Places
    # Nothing writes the array while the tile lives, so other pointers may as well read the original.
    mirror: bool


def peel(base: Expr, subscripts: list[Expr], values: Values) -> tuple[Expr, list[Expr]] | None:
    """Look one step further into what `base[subscripts[0]]...` is a part of."""
    first, *rest = subscripts
    match base:
        case Var(ty.Pointer(), symbol) if symbol in values.known:
            return values.known[symbol][0], subscripts
        case Binary(ty.Pointer(), "+" | "-" as op, left, right):
            return left, [(build.add if op == "+" else build.sub)(first, right), *rest]
        case AddressOf(operand=Index(base=array, index=index)):
            return array, [build.add(index, first), *rest]
        case Index(ty.Array() | ty.Pointer(), array, index):
            return array, [index, *subscripts]
        case Member(ty.Array(element), Index(ty.Record() as record, array, index)):
            # A member of each struct in an array is a row of a matrix, with other members between the rows.
            pitch, rest_of_row = divmod(ty.size_of(record) or 0, ty.size_of(element) or 1)
            first_row = build.address(replace(base, base=build.index(array, 0)))
            rows = build.cast(first_row, ty.Pointer(ty.Array(element, pitch)))
            return None if rest_of_row else (rows, [index, *subscripts])
    return None


class Redirector:
    def __init__(self, tiles: list[LiveTile], values: Values, origins: Origins) -> None:
        self.tiles, self.values, self.origins = tiles, values, origins

    def visit(self, node: Node) -> Node:
        if isinstance(node, AddressOf):
            return replace(node, operand=self._inside(node.operand))
        if isinstance(node, Var | Index | Member):
            return self._access(node)
        if isinstance(node, Call):
            self._check_call(node)
        if atomics.is_atomic(node):
            location = build.address(self._access(build.deref(node.arguments[0])))
            return replace(node, arguments=(location, *map(self.value, node.arguments[1:])))
        node = map_children(node, self.visit)
        if isinstance(node, Intrinsic):
            return replace(node, arguments=tuple(map(self._aliased, node.arguments)))
        return node

    def value(self, expr: Expr) -> Expr:
        result = self.visit(expr)
        assert isinstance(result, Expr)
        return result

    def _inside(self, lvalue: Expr) -> Expr:
        """A pointer keeps the array's own address; only what it takes to find that is redirected."""
        if isinstance(lvalue, Member):
            return replace(lvalue, base=self._inside(lvalue.base))
        if isinstance(lvalue, Index):
            base = (
                self._inside(lvalue.base)
                if isinstance(lvalue.base.type, ty.Array)
                else self.value(lvalue.base)
            )
            return replace(lvalue, base=base, index=self.value(lvalue.index))
        return lvalue if isinstance(lvalue, Var) else self.value(lvalue)

    def _access(self, lvalue: Expr) -> Expr:
        if found := self._direct(lvalue):
            return found
        whole, lvalue = lvalue, self._inside(lvalue)
        while isinstance(whole, Member):
            whole = whole.base
        if not isinstance(whole, Index) or not self._tiles_at(self.origins.places(lvalue)):
            return lvalue
        return self._through_alias(lvalue)

    def _through_alias(self, lvalue: Expr) -> Expr:
        if isinstance(lvalue, Member):
            return replace(lvalue, base=self._through_alias(lvalue.base))
        return build.deref(self._aliased(build.address(lvalue)))

    def _direct(self, lvalue: Expr) -> Expr | None:
        """The same lvalue within a tile, if it is spelt as a part of the tiled array."""
        for tile in reversed(self.tiles):
            if (subscripts := self._match(lvalue, tile)) is not None:
                return self._element(tile, [self.value(subscript) for subscript in subscripts], lvalue)
        if isinstance(lvalue, Member) or (
            isinstance(lvalue, Index) and isinstance(lvalue.base.type, ty.Array)
        ):
            if base := self._direct(lvalue.base):
                lvalue = replace(lvalue, base=base)
                return (
                    replace(lvalue, index=self.value(lvalue.index)) if isinstance(lvalue, Index) else lvalue
                )
        return None

    def _match(self, lvalue: Expr, tile: LiveTile) -> list[Expr] | None:
        if not tile.view.depths:
            return [] if lvalue in tile.names else None
        state = (lvalue.base, [lvalue.index]) if isinstance(lvalue, Index) else None
        wanted = tile.view.depths[-1] + 1 - max(0, len(tile.prefix) - 1)
        while state:
            base, subscripts = state
            if len(subscripts) == wanted and (base in tile.names or self.values.expand(base) in tile.names):
                return with_prefix(tile.prefix, subscripts)
            state = peel(base, subscripts, self.values)
        return None

    def _element(self, tile: LiveTile, subscripts: list[Expr], original: Expr) -> Expr:
        depths, span = tile.view.depths, original.span
        coordinates: list[Expr] = []
        before: list[Stmt] = []
        for depth, subscript in enumerate(subscripts):
            if depths.count(depth) > 1 and contains(subscript, (Assign, Step, Call, StmtExpr)):
                declared, subscript = build.bind("subscript", subscript, span)
                before += declared
            elif depths.count(depth) == 1:
                subscript = self._in_terms_of(tile.view.lows[depths.index(depth)], subscript)
            coordinates += self._unflatten(tile, subscript, depths.index(depth), depths.count(depth))
        element = TileRef(original.type, tile.symbol, tuple(coordinates), span=span)
        if not before:
            return element
        return build.deref(
            StmtExpr(ty.Pointer(original.type), tuple(before), build.address(element), span=span)
        )

    def _in_terms_of(self, low: Expr, subscript: Expr) -> Expr:
        """Bounds are spelt without temporaries. So is a subscript, where that lets the two cancel."""
        if contains(subscript, (Assign, Step, Call, StmtExpr)):
            return subscript
        expanded = self.values.expand(subscript)
        hidden = set(Poly.of(expanded).atoms) - set(Poly.of(subscript).atoms)
        cancels = hidden.isdisjoint((Poly.of(expanded) - Poly.of(low)).atoms)
        return expanded if hidden and cancels else subscript

    def _unflatten(self, tile: LiveTile, flat: Expr, first: int, count: int) -> list[Expr]:
        """`i * n + j` as `i` and `j`. Where `j` may leave its row, the excess is carried at run time."""
        coordinates: list[Expr] = []
        whole, dimensions = flat, range(first + count - 1, first, -1)
        for dimension in dimensions:
            length, expanded = tile.view.lengths[dimension], Poly.of(self.values.expand(flat))
            row = _quotient(expanded, Poly.of(length))
            column = expanded - row * Poly.of(length)
            flat, within = row.expr(), column.expr()
            stays, is_far = self._stays_in_row(tile, column, dimension), abs(expanded.terms.get((), 0)) > _FAR
            # Where a part of the subscript may wrap, only C's own value will do.
            if is_far or (not stays and may_wrap(self.values.expand(whole))):
                return _divided(whole, [tile.view.lengths[n] for n in dimensions])
            if not stays:
                flat, within = _carried(flat, within, length, (row + Poly.of(length)).type)
            coordinates.insert(0, within)
        if count == 1:
            return [flat]
        return [tile.view.exact(first + n, coordinate) for n, coordinate in enumerate([flat, *coordinates])]

    def _stays_in_row(self, tile: LiveTile, column: Poly, dimension: int) -> bool:
        view, facts = tile.view, self.values.facts
        limits = [(Poly(), Poly.of(view.lengths[dimension]) - 1)]
        if tile.changing.isdisjoint(symbols([view.lows[dimension], view.highs[dimension]])):
            limits.append((Poly.of(view.lows[dimension]), Poly.of(view.highs[dimension])))
        return any(at_most(low, column, facts) for low, _ in limits) and any(
            at_most(column, high, facts) for _, high in limits
        )

    def _tiles_at(self, places: Places) -> list[LiveTile]:
        return [tile for tile in self.tiles if not tile.mirror and tile.places & places]

    def _aliased(self, pointer: Expr) -> Expr:
        if not ty.is_data_pointer(pointer.type):
            return pointer
        for tile in reversed(self._tiles_at(self.origins.pointees(pointer))):
            pointer = TileAlias(pointer.type, tile.symbol, pointer, span=pointer.span)
        return pointer

    def _check_call(self, call: Call) -> None:
        effects = self.origins.effects(call)
        arguments = self.origins.effects(call.arguments)
        for tile in self._tiles_at((effects.reads - arguments.reads) | (effects.writes - arguments.writes)):
            message = (
                f"'{call.callee.name}' is recursive, so it cannot use the shared tile of '{tile.symbol.name}'"
            )
            raise Refusal("recursive", call.span, message, "call it after 'shared remove'")


def _carried(row: Expr, column: Expr, length: Expr, least: ty.Type) -> tuple[Expr, Expr]:
    type = ty.common_type(column.type, least)
    carry = Intrinsic(type, "hicupy::carry", (build.cast(column, type), build.cast(length, type)))
    return build.add(row, carry), build.sub(column, build.mul(carry, build.cast(length, type)))


def _divided(flat: Expr, lengths: list[Expr]) -> list[Expr]:
    """The coordinates of a flat subscript. The `lengths` are innermost first."""
    if not lengths:
        return [flat]
    row, column = _carried(build.const(0), build.cast(flat, ty.LONG), lengths[0], ty.LONG)
    return [*_divided(row, lengths[1:]), column]


def with_prefix(prefix: tuple[Expr, ...], subscripts: list[Expr]) -> list[Expr]:
    return [*prefix[:-1], build.add(prefix[-1], subscripts[0]), *subscripts[1:]] if prefix else subscripts


def _quotient(flat: Poly, length: Poly) -> Poly:
    """A guess at the row. Any guess is sound, since the column is what remains."""
    if (size := length.constant) is not None:
        size = max(1, size)
        multiples = {monomial: c // size for monomial, c in flat.terms.items() if monomial and c % size == 0}
        return Poly(multiples) + round(flat.terms.get((), 0) / size)
    products = [atom for monomial in flat.terms if len(monomial) > 1 for atom in monomial]
    factors = [atom for atom in length.atoms if atom in flat.atoms]
    factors += [atom for atom in products if isinstance(atom, Var) and atom.symbol.storage != "local"]
    return flat.split(factors[0])[0] if factors else Poly()
