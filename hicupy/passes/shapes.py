"""Give each shared or reduced section the lengths of its dimensions, as values that the device has."""

from __future__ import annotations

from dataclasses import replace

from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition, Range, Section, Shape, SharedAlloc, SharedCopyOut, Spelt
from hicupy.ir.fold import fold
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Body, Declare, Expr, Intrinsic, Stmt, Symbol
from hicupy.ir.traverse import map_bodies, map_children, rewrite_statements, symbols
from hicupy.passes.context import Context

# The extents behind a pointer, or the host's pointer whose shape is looked up at the launch.
Known = dict[Expr, list[Expr] | Expr]


def resolve_shapes(kernel: Kernel, context: Context) -> Kernel:
    resolver = _Resolver(kernel, context)
    shapes = [shape for unit in context.program.units for shape in unit.shapes] + list(kernel.region.shapes)
    known: Known = {shape.variable.expr: resolver.host_extents(shape) for shape in shapes}
    kernel = replace(kernel, body=resolver.sequence(kernel.body, known))
    kernel = kernel.map_bodies(
        lambda body: rewrite_statements(body, lambda node: () if isinstance(node, Shape) else node)
    )
    return replace(kernel, paths=kernel.paths | resolver.lookups)


class _Resolver:
    def __init__(self, kernel: Kernel, context: Context) -> None:
        self.kernel, self.context = kernel, context
        self.own: set[Symbol] = set()
        self.lookups: dict[Symbol, Expr] = {}

    def host_extents(self, shape: Shape) -> list[Expr]:
        """The user's own expression where it still holds, so that flat subscripts can be seen through."""
        extents: list[Expr] = []
        for n, extent in enumerate(shape.extents):
            if shape.origin == "file" or self.context.host.keeps_value(
                self.kernel.host, extent.expr, shape.span.start
            ):
                extents.append(extent.expr)
            else:
                text = f"hicupy_shape_{shape.number}.extent[{n}]"
                extents.append(
                    build.var(Symbol(_length_name(shape.variable.expr, n), ty.LONG, host_text=text))
                )
        return extents

    def sequence(self, body: Body, known: Known) -> Body:
        known = dict(known)
        result: list[Stmt] = []
        for statement in body:
            if isinstance(statement, Shape):
                known[statement.variable.expr] = extents = []
                for n, extent in enumerate(statement.extents):
                    declared, value = build.bind(
                        _length_name(statement.variable.expr, n), fold(extent.expr), statement.span
                    )
                    result += declared
                    extents.append(value)
            elif isinstance(statement, SharedAlloc | SharedCopyOut):
                result.append(map_children(statement, lambda section: self._section(section, known)))
            else:
                if isinstance(statement, Partition) and statement.reductions:
                    resolved = (
                        replace(r, section=self._section(r.section, known)) for r in statement.reductions
                    )
                    statement = replace(statement, reductions=tuple(resolved))
                if isinstance(statement, Declare):
                    self.own.add(statement.symbol)
                    if statement.value and ty.is_data_pointer(statement.symbol.type):
                        known[build.var(statement.symbol)] = _behind(statement.value, known)
                result.append(map_bodies(statement, lambda inner: self.sequence(inner, known)))
        return tuple(result)

    def _section(self, section: Section, known: Known) -> Section:
        variable, ranges = section.variable.expr, section.ranges
        if isinstance(variable.type, ty.Pointer) and not ranges:
            zero = Spelt(build.const(0), "0")
            section = replace(section, ranges=(ranges := (Range(zero, zero),)))
        given = known.get(variable, variable)
        extents = list(given) if isinstance(given, list) else []
        while len(extents) > len(ranges) > 0 and not any(level.indirect for level in section.levels):
            extents[:2] = [build.mul(build.cast(extents[0], ty.LONG), extents[1])]
        lengths, filled = [], []
        for n, (level, bounds) in enumerate(zip(section.levels, ranges, strict=True)):
            length = level.length or (extents[n] if n < len(extents) else None)
            if length is None and (bounds.low is None or (n and not level.indirect)):
                length = self._looked_up(section, given, n)
            lengths.append(build.uncast(fold(length)) if length else build.const(0))
            if isinstance(constant := build.constant(lengths[-1]), int):
                lengths[-1] = build.const(constant)
            whole = Range(Spelt(build.const(0), "0"), Spelt(build.sub(lengths[-1], 1), ""))
            filled.append(whole if bounds.low is None else bounds)
        return replace(section, ranges=tuple(filled), lengths=tuple(lengths))

    def _looked_up(self, section: Section, pointer: list[Expr] | Expr, dimension: int) -> Expr:
        """A shape that a caller gave is known only at the launch."""
        if (
            isinstance(pointer, list)
            or not self.own.isdisjoint(symbols(pointer))
            or not isinstance(pointer.type, ty.Pointer)
        ):
            name = section.variable.text
            message = f"the extents of '{name}' are not known here"
            raise Refusal("unknown-extent", section.span, message, f"add '#pragma hicuda shape {name}[...]'")
        query = Intrinsic(
            ty.LONG, "hicupy_extent", (pointer, build.const(dimension), build.const(len(section.ranges)))
        )
        for symbol, asked in self.lookups.items():
            if asked == query:
                return build.var(symbol)
        symbol = Symbol(_length_name(pointer, dimension), ty.LONG)
        self.lookups[symbol] = query
        return build.var(symbol)


def _behind(pointer: Expr, known: Known) -> list[Expr] | Expr:
    if array := build.decayed(pointer):
        lengths = ty.lengths_of(array.type)
        if None not in lengths:
            return [build.lift(length) for length in lengths if length is not None]
    return known.get(build.unwrap(pointer), build.unwrap(pointer))


def _length_name(variable: Expr, dimension: int) -> str:
    return f"{next(iter(symbols(variable))).name}_length{dimension}"
