"""Where the addresses of the host's variables go."""

from __future__ import annotations

from collections import defaultdict

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Region
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Call,
    Declare,
    Expr,
    Index,
    IndirectCall,
    Member,
    Opaque,
    Return,
    Symbol,
    Var,
)
from hicupy.ir.program import Function, Program
from hicupy.ir.traverse import children, find, symbols, walk_outside

_Copies = list[tuple[Symbol, Expr]]


class Escapes:
    """If it is `trusting`, functions that are out of sight keep no pointer."""

    def __init__(self, program: Program, callbacks: list[Symbol], trusting: bool = True) -> None:
        self.program, self.callbacks, self.trusting = program, callbacks, trusting
        self.addressed: set[Symbol] = set()
        self.passed: set[Symbol] = set()  # to a function outside the system's libraries
        self.unseen: set[str] = set()  # the functions out of sight that are given pointers
        self._keepers: dict[Function, set[Symbol]] = {}
        self._copies: dict[Function, _Copies] = {}
        self._stored: dict[Symbol, list[AddressOf]] = defaultdict(list)
        self._given_away: set[Symbol] = set()
        lent: set[int] = set()
        calls: list[Call | IndirectCall] = []
        for node in walk_outside(program.trees(), Region):
            if isinstance(node, Call | IndirectCall):
                calls.append(node)
                lent.update(id(build.unwrap(argument)) for argument in node.arguments)
            elif isinstance(node, AddressOf) and (symbol := build.root(node.operand)):
                self.addressed.add(symbol)
                self._stored[symbol] += [node] * (id(node) not in lent)
            elif isinstance(node, Opaque):
                self.addressed.update(symbols(node))
        for call in calls:
            for position, argument in enumerate(map(build.unwrap, call.arguments)):
                symbol = build.root(argument.operand) if isinstance(argument, AddressOf) else None
                if symbol and not (isinstance(call, Call) and call.callee.system):
                    self.passed.add(symbol)
                if symbol and symbol not in self._given_away and self._keeps(call, position):
                    self._given_away.add(symbol)
        # Variables whose address is kept somewhere, not only lent to a call.
        self.escaped = self._given_away.union(symbol for symbol, nodes in self._stored.items() if nodes)

    def holders(self, function: Function, symbol: Symbol) -> set[Symbol] | None:
        """The function's own variables that may hold a variable's address; None if anything else may."""
        if symbol not in self.escaped:
            return set()
        if symbol in self._given_away or symbol.storage not in ("local", "parameter"):
            return None
        kept, copies = self._kept(function), self._copies[function]
        taking = {id(node): copy for copy, value in copies for node in _addresses(value)}
        if any(id(node) not in taking for node in self._stored[symbol]):
            return None
        found = {taking[id(node)] for node in self._stored[symbol]}
        while more := {copy for copy, value in copies if _carried(value) & found} - found:
            found |= more
        lasting = any(holder.storage == "static" for holder in found)
        return None if lasting or found & (kept | self.addressed) else found

    def _keeps(self, call: Call | IndirectCall, position: int) -> bool:
        """Whether a pointer argument may outlast the call."""
        callees = [call.callee] if isinstance(call, Call) else self.callbacks
        functions = [u.functions[c] for c in callees for u in self.program.units if c in u.functions]
        if isinstance(call, Call) and not functions and not call.callee.system:
            self.unseen.add(call.callee.name)
            return not self.trusting
        return any(
            position < len(f.parameters) and f.parameters[position] in self._kept(f) for f in functions
        )

    def _kept(self, function: Function) -> set[Symbol]:
        """The variables of a function whose pointers it returns or stores outside its own variables."""
        if function in self._keepers:
            return self._keepers[function]
        kept = self._keepers[function] = set()
        copies = self._copies[function] = []
        calls: list[Call | IndirectCall] = []
        for node in walk_outside(function.body, Region):
            match node:
                case Assign(target=target, value=value):
                    own = build.root(target)
                    if own and own.storage in ("local", "parameter"):
                        copies.append((own, value))
                    else:
                        kept |= _carried(value)
                case Declare(symbol, Expr() as value):
                    copies.append((symbol, value))
                case Return(Expr() as value):
                    kept |= _carried(value)
                case Call() | IndirectCall():
                    calls.append(node)
        carrying, count = [(copy, _carried(value)) for copy, value in copies], -1
        while count != len(kept):
            count = len(kept)
            kept.update(*[sources for copy, sources in carrying if copy in kept])
            for call in calls:
                for position, argument in enumerate(call.arguments):
                    if (sources := _carried(argument)) and self._keeps(call, position):
                        kept |= sources
        return kept


def _addresses(value: Expr) -> list[AddressOf]:
    """Those that are in a value, if nothing on the way could keep them."""
    plain = ty.holds_pointers(value.type) and not any(
        isinstance(node, Assign | Call | IndirectCall) for node in find(value, Expr)
    )
    return list(find(value, AddressOf)) if plain else []


def _carried(expr: Expr) -> set[Symbol]:
    """The variables whose pointers may be in the value of an expression."""
    if not ty.holds_pointers(expr.type):
        return set()
    if isinstance(expr, AddressOf):
        whole = build.holder(expr.operand)
        return _carried(whole.base if isinstance(whole, Index) else whole)
    if isinstance(expr, Var | Index | Member):
        return {symbol} if (symbol := build.root(expr)) else set()
    return set().union(*[_carried(part) for part in children(expr) if isinstance(part, Expr)])
