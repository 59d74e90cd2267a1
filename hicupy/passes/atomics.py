"""Turn the statement after each `atomic` into one indivisible operation."""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.origins import Origins
from hicupy.diagnostics import Refusal, Span
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.directives import Atomic, Broken
from hicupy.ir.forms import MIRRORED, bare, unbraced
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Cast,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Intrinsic,
    Member,
    Node,
    Step,
    Stmt,
    Var,
)
from hicupy.ir.traverse import walk
from hicupy.passes.context import Context

_COMMUTATIVE = ("+", "*", "&", "|", "^")
_FORMS = (
    "write 'x op= e', 'x++', 'v = x++', 'if (x < e) x = e;', 'if (x < e) x++;', '{ v = x; x = e; }' "
    "or '{ v = x; if (x == a) x = b; }'"
)


@frozen
class _Change:
    """`if (location test bound) location op= operand`, where the test may be missing."""

    location: Expr
    op: str
    operand: Expr
    test: str = ""
    bound: Expr | None = None


def lower_atomics(kernel: Kernel, context: Context) -> Kernel:
    if not any(isinstance(node, Atomic) for node in kernel.nodes()):
        return kernel
    origins = Origins(kernel)

    def lower(node: Node) -> Node | Body:
        if not isinstance(node, Atomic):
            return node
        try:
            span = next((statement.span for statement in node.body if statement.span.file), node.span)
            return _Lowering(origins, span).statement(node.body)
        except Refusal as refusal:
            context.report.add(refusal.diagnostic)
            return (Broken(span=node.span), *node.body)

    return kernel.rewritten(lower)


class _Lowering:
    def __init__(self, origins: Origins, span: Span) -> None:
        self.origins, self.span = origins, span

    def _refusal(self, message: str, hint: str) -> Refusal:
        return Refusal("atomic-form", self.span, message, hint)

    def statement(self, body: Body) -> Body:
        match unbraced(body):
            case (only,) if (saved := _saved(only)) and (change := self._capture(saved)) and change.op:
                step = bare(saved)
                return self._captured(only, change, old=isinstance(step, Step) and not step.prefix)
            case (only,) if (change := self._change(only)) and (change.op or change.test):
                return (Eval(self._operation(change), span=self.span),)
            case (first, second):
                for keep, update, old in ((first, second, True), (second, first, False)):
                    saved, change = _saved(keep), self._change(update)
                    if not saved or not change or bare(saved) != change.location:
                        continue
                    if old or (change.op and not change.test):
                        self._require_steady(change.location)
                        return (Block(self._in_order(keep, change, old), span=self.span),)
        raise self._refusal("this statement is not of a form that 'atomic' can make indivisible", _FORMS)

    def _capture(self, value: Expr) -> _Change | None:
        return self._update(bare(value)) if isinstance(bare(value), Assign | Step) else None

    def _in_order(self, keep: Stmt, change: _Change, old: bool) -> Body:
        """The operands are evaluated before the value is saved, so they cannot use it."""
        operands = [change.location, change.operand, *filter(None, [change.bound])]
        if old and any(node == _keeper(keep) for node in walk(operands)):
            message = "this atomic update uses the value that it saves"
            raise self._refusal(message, "update the location itself, as in 'v = x++' or 'v = x += e'")
        return self._captured(keep, change, old)

    def _captured(self, keep: Stmt, change: _Change, old: bool) -> Body:
        before: Body = ()
        if not old:
            before, operand = build.bind("operand", change.operand, self.span)
            change = replace(change, operand=operand)
        value: Expr = self._operation(change)
        if not old:
            value = build.cast(build.binary(change.op, value, change.operand), change.location.type)
        if isinstance(keep, Declare):
            return (*before, replace(keep, value=build.convert(value, keep.symbol.type)))
        return (*before, build.assign(_keeper(keep), value, self.span))

    def _change(self, statement: Stmt) -> _Change | None:
        if isinstance(statement, Eval):
            return self._update(statement.expr)
        if not isinstance(statement, If) or statement.otherwise:
            return None
        match statement.condition, unbraced(statement.then):
            case Binary(op=test, left=left, right=right), (Eval(expr),) if test in MIRRORED:
                if change := self._update(expr):
                    for side, op, bound in ((left, test, right), (right, MIRRORED[test], left)):
                        if bare(side) == change.location:
                            self._require_steady(change.location, bound, change.operand)
                            return replace(change, test=op, bound=bound)
        return None

    def _update(self, expr: Expr) -> _Change | None:
        match expr:
            case Cast(ty.Void(), operand):
                return self._update(operand)
            case Step(target=target, op=op):
                return _Change(target, op[0], build.const(1))
            case Assign(target=target, value=value, op=""):
                if isinstance(inner := bare(value), Binary) and inner.op in atomics.OPERATORS:
                    sides = [(inner.left, inner.right), (inner.right, inner.left)]
                    for same, other in sides[: 1 + (inner.op in _COMMUTATIVE)]:
                        if bare(same) == target and inner.op not in MIRRORED:
                            self._require_steady(target)
                            return _Change(target, inner.op, other)
                return _Change(target, "", value)
            case Assign(target=target, value=value, op=op):
                return _Change(target, op, value)
        return None

    def _require_steady(self, *parts: Expr) -> None:
        if self.origins.effects(parts).writes:
            message = "a part of this atomic statement has a side effect, and is evaluated more than once"
            raise self._refusal(message, "compute it in a statement before the 'atomic'")

    def _operation(self, change: _Change) -> Intrinsic:
        location, operand, bound = change.location, change.operand, change.bound
        operands = [operand, *filter(None, [bound])]
        if not all(isinstance(part.type, ty.Int | ty.Float) for part in (location, *operands)):
            message = "'atomic' works on integers, 'float' and 'double'"
            raise self._refusal(message, "update an index instead of a pointer, and each part of a complex")
        if not _is_addressable(location):
            message = "a bit-field or a member of a packed struct cannot be updated atomically"
            raise self._refusal(message, "make it an ordinary member")
        if any(node == location for node in walk(operands)):
            raise self._refusal("this atomic statement reads its location a second time", _FORMS)
        if bound is None:
            return atomics.update(location, change.op, operand, self.span)
        extreme = isinstance(location.type, ty.Int) and not change.op and change.test[0] in "<>"
        if extreme and bound.type == location.type and bound == operand:
            return atomics.update(location, "max" if change.test[0] == "<" else "min", operand, self.span)
        return atomics.update_if(location, change.test, bound, change.op, operand, self.span)


def _saved(statement: Stmt) -> Expr | None:
    """`e` in `v = e`."""
    match statement:
        case Eval(Assign(value=value, op="")) | Declare(value=Expr() as value):
            return value
    return None


def _keeper(statement: Stmt) -> Expr:
    """`v` in `v = e`."""
    if isinstance(statement, Declare):
        return build.var(statement.symbol)
    assert isinstance(statement, Eval) and isinstance(statement.expr, Assign)
    return statement.expr.target


def _is_addressable(location: Expr) -> bool:
    """Whether it fills whole bytes, at an address that is a multiple of its size."""
    size = ty.align_of(location.type)
    while isinstance(location, Member | Index) and not isinstance(location.base.type, ty.Pointer):
        if isinstance(location, Member):
            field = location.field
            if field.bits is not None or field.offset % size or ty.align_of(location.base.type) < size:
                return False
        location = location.base
    return isinstance(location, Var | Index)
