"""Which of a host function's arrays and pointers its own assignments may make overlap."""

from __future__ import annotations

from collections import defaultdict

from hicupy.ir import types as ty
from hicupy.ir.nodes import AddressOf, Assign, Call, Declare, Expr, Index, Member, Node, Symbol, Var
from hicupy.ir.program import Function
from hicupy.ir.traverse import children, walk


class HostAliases:
    def __init__(self, function: Function) -> None:
        self._given: dict[Symbol, set[Symbol]] = defaultdict(set)
        for node in walk(function.body):
            match node:
                case Declare(symbol=symbol, value=Expr() as value) | Assign(_, Var(_, symbol), value):
                    if ty.is_data_pointer(symbol.type):
                        self._given[symbol] |= _bases(value)

    def may_overlap(self, one: Symbol, other: Symbol) -> bool:
        """Two pointers that are swapped with each other are taken for two buffers."""
        first, second = self._sources(one), self._sources(other)
        return not first.isdisjoint(second) and not (other in first and one in second)

    def _sources(self, symbol: Symbol) -> set[Symbol]:
        found, pending = {symbol}, [symbol]
        while pending:
            new = self._given[pending.pop()] - found
            found |= new
            pending += new
        return found


def _bases(value: Node, addressed: bool = False) -> set[Symbol]:
    """The variables into whose memory a value may point."""
    match value:
        case Var(type, symbol):
            return {symbol} if addressed or isinstance(type, ty.Array | ty.Pointer) else set()
        case AddressOf(operand=operand):
            return _bases(operand, True)
        case Index(type, base) | Member(type, base):
            return _bases(base, True) if addressed or isinstance(type, ty.Array) else set()
        case Call():
            return set()
    return set().union(*map(_bases, children(value)))
