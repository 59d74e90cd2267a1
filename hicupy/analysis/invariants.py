"""The values in a kernel that are the same for the whole launch, so that the launcher can compute them."""

from collections import Counter
from dataclasses import replace

from hicupy.analysis.origins import Origins
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.fold import fold
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Builtin,
    Cast,
    Choice,
    Const,
    Declare,
    Eval,
    Expr,
    Intrinsic,
    Launched,
    Node,
    Step,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.traverse import find, node_count, rewrite, substitute, walk

_LARGEST = 200


def is_launch_size(expr: Expr) -> bool:
    """A size of the grid or block, which is never zero in a kernel that runs."""
    return isinstance(expr, Launched) and isinstance(build.uncast(expr.value), Builtin)


def _is_safe_divisor(divisor: Expr) -> bool:
    return is_launch_size(build.uncast(divisor)) or (build.constant(divisor) or 0) > 0


def _guard_divisor(node: Node) -> Node:
    if not isinstance(node, Binary) or node.op not in ("/", "%") or not isinstance(node.type, ty.Int):
        return node
    divisor, one = node.right, build.const(1, node.type)
    guarded = isinstance(divisor, Choice) and (divisor.condition, divisor.otherwise) == (divisor.then, one)
    return (
        node
        if guarded or _is_safe_divisor(divisor)
        else replace(node, right=build.choice(divisor, divisor, one))
    )


class Invariants:
    """With `divides`, any divisor will do. A 0 counts as 1, since the program cannot use that result."""

    def __init__(self, kernel: Kernel, origins: Origins, divides: bool = False) -> None:
        self._divides = divides
        written = origins.effects(kernel.body).writes
        self._given = {c.symbol for c in kernel.captures if c.kind == "value" and c.symbol not in written}
        self._defined: dict[Symbol, Expr] = {}
        changes: Counter[Symbol | None] = Counter()
        for node in kernel.nodes():
            if isinstance(node, Assign | Step | AddressOf):
                changes[build.root(node.operand if isinstance(node, AddressOf) else node.target)] += 1
            elif isinstance(node, Partition):
                changes[build.root(node.index)] += 1
        started = {node.symbol for node in find(kernel.body, Declare) if node.value}
        for node in walk(kernel.body):
            match node:
                case Declare(symbol, Expr() as value) if not changes[symbol]:
                    self._define(symbol, value)
                # Unless its declaration gives one, a private has no value until this, its only assignment.
                case Eval(Assign(_, Var(symbol=symbol), value, "")) if (
                    changes[symbol] == 1 and symbol in kernel.privates and symbol not in started
                ):
                    self._define(symbol, value)

    def _define(self, symbol: Symbol, value: Expr) -> None:
        if (found := self.value(value)) and node_count(found) <= _LARGEST:
            self._defined[symbol] = found

    def value(self, expr: Expr) -> Expr | None:
        """The same value in terms of the kernel's arguments, if it is safe to compute on the host."""
        expr = fold(substitute(expr, self._defined))
        expr = rewrite(expr, _guard_divisor) if self._divides else expr
        return expr if all(map(self._is_plain, walk(expr))) else None

    def _is_plain(self, node: Node) -> bool:
        if not isinstance(node, Expr) or not isinstance(node.type, ty.Int):
            return False
        match node:
            case Var(symbol=symbol):
                return symbol in self._given
            case Binary(op="/" | "%", right=right):
                return self._divides or _is_safe_divisor(right)
            case Intrinsic(name=name):
                return name.startswith("hicupy_")
        return isinstance(node, Const | Unary | Binary | Choice | Cast | Launched)

    def hoisted(self, expr: Expr, name: str) -> Expr:
        """Leave the work to the launcher where it can do it."""
        value = self.value(expr)
        if value is None or isinstance(build.uncast(value), Const | Var | Launched):
            return value or expr
        return Launched(value.type, value, name)
