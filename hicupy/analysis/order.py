"""What in a kernel may depend on the order in which its atomics happen."""

from __future__ import annotations

from collections.abc import Iterable

from hicupy.analysis.origins import Origins, Places
from hicupy.ir import atomics, build
from hicupy.ir.directives import SharedCopyOut
from hicupy.ir.forms import bare
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Call,
    Choice,
    Const,
    Declare,
    Eval,
    Expr,
    Intrinsic,
    Jump,
    Label,
    Node,
    Real,
    Return,
    Step,
    Stmt,
    Symbol,
    Target,
)
from hicupy.ir.traverse import children, targets_in, walk

_COMMUTING = {atomics.name_of(op): op for op in "+ * / << >> & | ^ min max".split()} | {
    atomics.name_of("-"): "+"
}


class Order:
    """`valued` holds the places whose values may depend on it, such as a ticket or the winner of an exchange.

    In the other `affected` places, it only decides where, or whether, something is written.
    """

    def __init__(self, kernel: Kernel, origins: Origins) -> None:
        self.origins = origins
        self.functions = {function.symbol: function for function in kernel.functions}
        self.valued: set[Symbol] = set()
        self.affected: set[Symbol] = set()
        # The jumps that it decides, and the functions that it decides to call or to leave.
        self._steered: set[Target | Symbol] = set()
        self._groups: dict[Symbol, str] = {}
        self._function: Symbol | None = None
        known = -1
        while known != (known := len(self.valued) + len(self.affected) + len(self._steered)):
            self._function = None
            self._sequence(kernel.body, self._has_steered_goto(kernel.body))
            for symbol, function in self.functions.items():
                self._function = symbol
                self._sequence(
                    function.body, symbol in self._steered or self._has_steered_goto(function.body)
                )

    def _has_steered_goto(self, body: Iterable[Node]) -> bool:
        return any(isinstance(node, Label) and node.target in self._steered for node in walk(body))

    def _depends(self, expr: Expr) -> bool:
        return not self.affected.isdisjoint(self.origins.effects(expr).reads) or any(
            atomics.is_atomic(node) or (isinstance(node, Call) and node.callee in self.affected)
            for node in walk(expr)
        )

    def _write(self, places: Places, valued: bool, placed: bool) -> None:
        self.valued.update(places if valued else ())
        self.affected.update(places if valued or placed else ())

    def _may_leave(self, node: Node) -> bool:
        jumps = {jump.target for jump in walk(node) if isinstance(jump, Jump)} & self._steered
        return bool(jumps - targets_in(node))

    def _sequence(self, nodes: Iterable[Node], steered: bool) -> None:
        for node in nodes:
            self._visit(node, steered)
            steered = steered or (isinstance(node, Stmt) and self._may_leave(node))

    def _visit(self, node: Node, steered: bool) -> None:
        match node:
            case Assign(target=target) | Step(target=target):
                valued = isinstance(node, Assign) and self._depends(node.value)
                self._write(
                    self.origins.places(target), valued, steered or self._depends(build.address(target))
                )
            case Declare(symbol, Expr() as value):
                self._write(frozenset([symbol]), self._depends(value), False)
            case Return(value) if self._function:
                self._write(frozenset([self._function]), bool(value and self._depends(value)), steered)
                self._steered.update([self._function] if steered else [])
            case Jump(target) if steered:
                self._steered.add(target)
            case Call(callee=callee, arguments=arguments):
                self._steered.update([callee] if steered else [])
                for parameter, argument in zip(self.functions[callee].parameters, arguments, strict=True):
                    self._write(frozenset([parameter]), self._depends(argument), False)
            case Intrinsic() if atomics.is_atomic(node):
                self._atomic(node, steered)
            case Intrinsic():
                self._write(self.origins.effects(node).writes, self._depends(node), steered)
            case SharedCopyOut(section=section):
                source = self.origins.viewed(section.variable.expr)
                self._write(
                    self.origins.effects(node).writes,
                    bool(source & self.valued),
                    bool(source & self.affected),
                )
            case Choice(condition=condition) | Binary(op="&&" | "||", left=condition):
                steered = steered or self._depends(condition)
            case Stmt() if not isinstance(node, Eval | Declare):
                tests = (part for part in children(node) if isinstance(part, Expr))
                steered = steered or any(map(self._depends, tests)) or self._repeats_or_not(node)
        self._sequence(children(node), steered)

    def _repeats_or_not(self, node: Stmt) -> bool:
        """Whether the order decides when a loop ends."""
        return hasattr(node, "next") and (
            getattr(node, "exit", None) in self._steered or self._may_leave(node)
        )

    def _atomic(self, node: Intrinsic, steered: bool) -> None:
        address, *operands = node.arguments
        places, group = self.origins.pointees(address), _group(node)
        mixed = {self._groups.setdefault(place, group) for place in places} != {group}
        valued = (not group and atomics.is_exchange(node)) or any(map(self._depends, operands))
        self._write(places, valued, steered or mixed or not group or self._depends(address))


def _group(atomic: Intrinsic) -> str:
    """Atomics of one group leave the same value in any order. Those with none may not."""
    operands = [bare(operand) for operand in atomic.arguments[1:]]
    if atomic.name in _COMMUTING:
        return _COMMUTING[atomic.name]
    if all(isinstance(operand, Const | Real) for operand in operands):
        return f"{atomic.name}{operands}"
    # `if (x < e) x = e;`
    return atomic.name if atomics.is_exchange(atomic) and operands[:1] == operands[1:] else ""
