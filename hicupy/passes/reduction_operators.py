"""How partial results are kept: their type, their value before any update, and how two become one."""

from __future__ import annotations

from functools import reduce

from hicupy.diagnostics import Span
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Assign, Eval, Expr, Intrinsic, Real, Stmt
from hicupy.passes.reduction_updates import Update

_NAMES = atomics.OPERATORS | {
    "fmin": "MinNumber",
    "fmax": "MaxNumber",
    "&&": "All",
    "||": "Any",
    "raise": "Raise",
}
_INFINITY, _NAN = Real(ty.FLOAT, "INFINITY"), Real(ty.FLOAT, "NAN")
# On truth values, these mean the same as the bitwise operators.
_ON_BOOL = {
    "+": "|",
    "max": "|",
    "fmax": "|",
    "||": "|",
    "raise": "|",
    "*": "&",
    "min": "&",
    "fmin": "&",
    "&&": "&",
}


@frozen
class Operator:
    """`op` takes a partial result, which has `type`, into a variable of type `variable`.

    `&&` and `||` leave a variable alone if no update runs, and otherwise make it 0 or 1. So their partial
    results are 0 for no update, 1 for updates that did not decide the result, and 2 for one that did.
    """

    op: str
    type: ty.Type
    variable: ty.Type

    @staticmethod
    def of(variable: ty.Type, updates: list[Update]) -> Operator:
        op = min((update.op for update in updates), key=len)  # `min` rather than `fmin`
        if variable == ty.BOOL:
            return Operator(_ON_BOOL.get(op, op), ty.UINT, variable)
        if op in ("&&", "||", "raise"):
            return Operator(op, ty.UINT, variable)
        if not isinstance(variable, ty.Int):
            return Operator(op, variable, variable)
        if op.endswith(("min", "max")):  # a term that does not win need not fit in the variable
            compared = reduce(ty.common_type, [variable, *(update.term.type for update in updates)])
            return Operator(op[-3:], compared, variable)
        # A part of a sum may overflow where the whole does not.
        return Operator(op, ty.unsigned(variable) if variable.size >= 4 else ty.UINT, variable)

    @property
    def _combining(self) -> str:
        return "max" if self.op in ("&&", "||", "raise") else self.op

    @property
    def combiner(self) -> str:
        """The runtime's name for what makes two partial results one."""
        return f"hicupy::{_NAMES[self._combining]}"

    @property
    def merger(self) -> str:
        return f"hicupy::{_NAMES[self.op]}"

    @property
    def is_exact(self) -> bool:
        """Whether the order makes no difference, and the hardware merges without retrying."""
        return isinstance(self.variable, ty.Int) and self.variable.size >= 4 and self.op != "*"

    @property
    def is_indivisible(self) -> bool:
        """Whether threads can merge into one variable at the same time."""
        return self.op != "*" or not isinstance(self.type, ty.Complex)

    @property
    def identity(self) -> Expr:
        type, op = self.type, self.op
        if isinstance(type, ty.Int):
            return build.const({"*": 1, "&": -1, "min": type.max, "max": type.min}.get(op, 0), type)
        if op == "*":
            return build.cast(build.const(1), type)
        if op == "+":  # only a negative zero leaves a negative zero as it is
            part = type.part if isinstance(type, ty.Complex) else type
            zero = build.unary("-", build.cast(build.const(0), part))
            return zero if part == type else Intrinsic(type, "hicupy::make_complex", (zero, zero))
        extreme = build.cast(_NAN if op.startswith("f") else _INFINITY, type)
        return build.unary("-", extreme) if op == "max" else extreme

    def partial(self, update: Update) -> Expr:
        """What one update brings. A floating term may be wider than `type`."""
        term = update.term
        if self.op in ("&&", "||"):
            true, false = (build.const(n, ty.UINT) for n in ((2, 1) if self.op == "||" else (1, 2)))
            return build.choice(term, true, false)
        if self.variable == ty.BOOL:
            truth = build.binary("&", term, 1) if update.op == "&" else term
            truth = build.binary(">", term, 0) if update.op.endswith("max") else truth
            return build.cast(build.cast(truth, ty.BOOL), ty.UINT)
        return term if self.op in ("+", "*") and not isinstance(self.type, ty.Int) else self.narrowed(term)

    def touched(self, partial: Expr) -> Expr:
        """Whether there is anything to merge. An element that no update has touched need not exist."""
        return Intrinsic(ty.BOOL, "hicupy::differs", (partial, self.identity))

    def narrowed(self, partial: Expr) -> Expr:
        return build.convert(partial, self.type)

    def accumulate(self, accumulator: Expr, partial: Expr, span: Span) -> Stmt:
        if self._combining in ("+", "*", "&", "|", "^"):
            return Eval(Assign(self.type, accumulator, partial, self.op, span=span), span=span)
        combined = Intrinsic(self.type, f"hicupy::combined<{self.combiner}>", (accumulator, partial))
        return build.assign(accumulator, combined, span)

    def merge(self, variable: Expr, partial: Expr, span: Span) -> Stmt:
        """Into a variable that no other thread has."""
        merged = Intrinsic(self.variable, f"hicupy::combined<{self.merger}>", (variable, partial))
        return build.assign(variable, merged, span)

    def accumulate_atomically(self, accumulator: Expr, partial: Expr, span: Span) -> Stmt:
        arguments = (build.address(accumulator), self.narrowed(partial))
        return effect(f"{atomics.MERGE}<{self.combiner}>", arguments, span)

    def merge_atomically(self, variable: Expr, partial: Expr, span: Span, runs: bool = False) -> Stmt:
        """With `runs`, the neighbours in a warp that have the same variable first combine their parts."""
        name = f"{atomics.MERGE}{'_runs' * runs}<{self.merger}>"
        return effect(name, (build.address(variable), self.narrowed(partial)), span)


def effect(name: str, arguments: tuple[Expr, ...], span: Span) -> Stmt:
    return Eval(Intrinsic(ty.VOID, name, arguments, pure=False, span=span), span=span)
