"""The floating sums that `auto` reorders, in the user's text, so that `verify` can measure their rounding."""

from __future__ import annotations

import re
from collections.abc import Iterable

from hicupy.analysis.origins import declared_in
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.auto import Part
from hicupy.ir.directives import Partition, Range, Section, Spelt
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Eval, Expr, Loop, Symbol, Var
from hicupy.ir.traverse import find, symbols, walk

_LVALUE = re.compile(r"[\w*(][^,;\n]*")


def summed_by(loop: Loop, kernels: Iterable[Kernel], text: str) -> list[Section]:
    """`loop` is as the user wrote it, in the preprocessed `text`."""
    planned = [kernel.region.plan.kernel for kernel in kernels if isinstance(kernel.region, Part)]
    updates = {
        statement.span: bool(reduction.section.ranges)
        for kernel in planned
        for divided in find(kernel.body, Partition)
        if divided.span == loop.span
        for reduction in divided.reductions
        if reduction.op == "+" and isinstance(reduction.section.element, ty.Float)
        for statement in find(divided.body, Eval)
        if isinstance(statement.expr, Assign)
        and next(iter(symbols(statement.expr.target))) in symbols(reduction.section.variable)
    }
    if not updates:
        return []
    own, found = declared_in(walk(loop)), dict[str, Section]()
    for statement in find(loop.body, Eval):
        if statement.span in updates and isinstance(statement.expr, Assign):
            target = statement.expr.target
            section = (
                _whole(build.holder(target))
                if updates[statement.span]
                else _single(target, text[statement.span.start : statement.span.end])
            )
            if section and own.isdisjoint(symbols(section.variable if section.ranges else target)):
                found[section.text] = section
    return list(found.values())


def _whole(array: Expr) -> Section | None:
    if not isinstance(array, Var) or not isinstance(array.type, ty.Array):
        return None
    ranges = (Range(None, None),) * len(ty.lengths_of(array.type))
    return Section(Spelt(array, array.symbol.name), ranges, None, array.symbol.name)


def _single(target: Expr, statement: str) -> Section | None:
    spelt = statement.partition("=")[0].rstrip("+- \t")
    if (
        not _LVALUE.fullmatch(spelt)
        or any(spelt.count(a) != spelt.count(b) for a, b in ("[]", "()"))
        or not isinstance(target.type, ty.Float)
    ):
        return None
    variable = target if isinstance(target, Var) else build.var(Symbol(spelt, target.type))
    return Section(Spelt(variable, spelt), (), None, spelt)
