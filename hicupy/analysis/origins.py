"""What each pointer in device code may point to, and so what each statement reads and writes.

A place is a symbol: a variable's own storage, the memory behind a pointer from the host, or
`REACHED` for whatever the pointers stored in host data lead to. Order and call sites are ignored.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import ClassVar, NamedTuple

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.atomics import is_atomic
from hicupy.ir.directives import Barrier, Partition, Section, SharedAlloc, SharedCopyOut, SharedRemove
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Call,
    Cast,
    CompoundLiteral,
    Const,
    Declare,
    Expr,
    Index,
    Intrinsic,
    Member,
    Node,
    Return,
    Step,
    StmtExpr,
    Symbol,
    Var,
)
from hicupy.ir.tiles import TileAlias, TileLoad, TileRef, TileStore
from hicupy.ir.traverse import children, find, is_same, walk

Places = frozenset[Symbol]
NOTHING: Places = frozenset()
REACHED = Symbol("reached", ty.VOID)
_AS_INTEGERS = Symbol("integers", ty.VOID)
COPIES = ("memcpy", "hicupy::memmove")
_WRITES_FIRST = (
    *COPIES,
    "memset",
    "hicupy::strcpy",
    "hicupy::strncpy",
    "hicupy::strcat",
    "hicupy::load",
    "hicupy::store",
    "hicupy::store_members",
    "hicupy::store_structs",
    "hicupy::start_copy",
)
_WRITES_REST = ("frexp", "modf", "remquo", "sincos")
_FLOWING = frozenset({Assign, Declare, CompoundLiteral, Return, Call, Cast, Intrinsic})


class Effects(NamedTuple):
    reads: Places = NOTHING
    writes: Places = NOTHING
    impure: bool = False

    @staticmethod
    def of(parts: Iterable[Effects]) -> Effects:
        some = [part for part in parts if part is not _NONE]
        if len(some) < 3:
            return some[0].joined(some[-1]) if some else _NONE
        reads, writes, impure = zip(*some, strict=True)
        return Effects(NOTHING.union(*reads), NOTHING.union(*writes), any(impure))

    def joined(self, other: Effects) -> Effects:
        if self is _NONE:
            return other
        if not other.writes and not other.impure and other.reads <= self.reads:
            return self
        return Effects(self.reads | other.reads, self.writes | other.writes, self.impure or other.impure)


_NONE = Effects()


@lru_cache(maxsize=1024)
def _reading(symbol: Symbol) -> Effects:
    return Effects(frozenset([symbol]))


def declared_in(nodes: Iterable[Node]) -> set[Symbol]:
    found = set()
    for node in [node for node in nodes if isinstance(node, (Declare, CompoundLiteral, Partition))]:
        if not isinstance(node, Partition):
            found.add(node.symbol)
        elif node.declares and isinstance(node.index, Var):
            found.add(node.index.symbol)
    return found


def addressed_in(nodes: Iterable[Node]) -> set[Symbol | None]:
    return {build.root(node.operand) for node in nodes if isinstance(node, AddressOf)}


def exposed_in(kernel: Kernel) -> set[Symbol | None]:
    """The variables that a pointer or a callee may use."""
    return addressed_in(kernel.nodes()) | kernel.in_callees()


def free_variables(kernel: Kernel) -> dict[Symbol, Var]:
    """The variables that come from outside, each with its first use."""
    nodes = list(kernel.nodes())
    own = declared_in(nodes).union(*[function.parameters for function in kernel.functions])
    found: dict[Symbol, Var] = {}
    types: set[int] = set()
    for node in nodes:
        if type(node) is Var and node.symbol not in own:
            found.setdefault(node.symbol, node)
        if isinstance(node, Expr) and id(node.type) not in types:
            types.add(id(node.type))
            for use in find(variable_lengths(node.type), Var):
                if use.symbol not in own:
                    found.setdefault(use.symbol, use)
    return found


def variable_lengths(type: ty.Type) -> list[Expr]:
    """The run-time lengths that it takes to step through a type."""
    if not isinstance(type, (ty.Array, ty.Pointer)):
        return []
    lengths = ty.lengths_of(type.element if isinstance(type, ty.Array) else type.target)
    return [length for length in lengths if isinstance(length, Expr)]


def _is_arithmetic(node: Node) -> bool:
    """Whether it only stores or converts a number, as most nodes that move values do."""
    value = node.operand if type(node) is Cast else getattr(node, "value", None)
    return value is not None and type(value.type) in (ty.Int, ty.Float)


class Origins:
    # A pass changes a small part of a kernel, and what was worked out for the rest usually still holds.
    _latest: ClassVar[Origins | None] = None

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._functions = kernel, {function.symbol: function for function in kernel.functions}
        self._objects = {capture.symbol for capture in kernel.captures if capture.kind == "object"}
        self._held: dict[Symbol, set[Symbol]] = defaultdict(set, {REACHED: {REACHED}})
        self._known: dict[int, tuple[Node, Effects]] = {}
        self._summaries: dict[Symbol, Effects] = {}
        self.behind: dict[Symbol, Symbol] = {}
        before = Origins._latest
        if before and before._objects == self._objects and kernel.has_code_of(before._kernel):
            self.behind, self._held = before.behind, before._held
        else:
            self._start(kernel, before.behind if before else {})
            self._solve(kernel)
        # Device memory, and what all the threads of a block see.
        self.global_memory: Places = frozenset({REACHED, *self._objects, *self.behind.values()})
        self.memory: Places = self.global_memory.union(kernel.tiles)
        if before and self._agrees_with(before):
            self._known, self._summaries = before._known, before._summaries
        else:
            self._summarise()
        Origins._latest = self

    def _start(self, kernel: Kernel, places: dict[Symbol, Symbol]) -> None:
        for symbol in free_variables(kernel):
            if ty.is_data_pointer(symbol.type) and symbol not in self._objects:
                self.behind[symbol] = places.get(symbol) or Symbol(symbol.name, symbol.type)
                self._held[symbol].add(self.behind[symbol])
            self._held[self.place_of(symbol)].add(REACHED)

    def place_of(self, symbol: Symbol) -> Symbol:
        """The memory behind a pointer from the host, or else the variable's own."""
        return self.behind.get(symbol, symbol)

    def _agrees_with(self, other: Origins) -> bool:
        """Effects depend only on the callees and on where pointers lead."""
        mine, theirs = ({s: held for s, held in origins._held.items() if held} for origins in (self, other))
        return mine == theirs and is_same([*self._functions.values()], [*other._functions.values()])

    def _solve(self, kernel: Kernel) -> None:
        flows: list[tuple[Expr, Expr]] = []
        bodies = [(None, kernel.body), *[(function.symbol, function.body) for function in kernel.functions]]
        for owner, body in bodies:
            for node in walk(body):
                if type(node) in _FLOWING and not _is_arithmetic(node):
                    flows += [pair for pair in self._flows(node, owner) if ty.holds_pointers(pair[1].type)]
        changed = True
        while changed:
            changed = False
            for target, value in flows:
                pointees = self.pointees(value)
                for place in self.places(target):
                    changed |= not pointees <= self._held[place]
                    self._held[place] |= pointees

    def _flows(self, node: Node, owner: Symbol | None) -> list[tuple[Expr, Expr]]:
        match node:
            case Assign(target=target, value=value):
                return [(target, value)]
            case Declare(symbol, Expr() as value) | CompoundLiteral(symbol=symbol, value=value):
                return [(build.var(symbol), value)]
            case Return(Expr() as value) if owner:
                return [(build.var(owner), value)]
            case Call(callee=callee, arguments=arguments) if callee in self._functions:
                return list(zip(map(build.var, self._functions[callee].parameters), arguments, strict=True))
            case Cast(ty.Int() as type, operand) if type != ty.BOOL:
                return [(build.var(_AS_INTEGERS), operand)]
            case Intrinsic(name=name, arguments=(target, source, _)) if name in COPIES:
                return [(build.deref(target), Index(ty.VOID_POINTER, source, build.const(0)))]
        return []

    def places(self, lvalue: Expr) -> Places:
        match build.holder(lvalue):
            case Var(symbol=symbol) | CompoundLiteral(symbol=symbol) | TileRef(tile=symbol):
                return frozenset([symbol])
            case Index(base=pointer):
                return self.pointees(pointer)
        return NOTHING

    def pointees(self, expr: Expr) -> Places:
        """Where a pointer, or any pointer inside a struct or array, may lead."""
        match expr:
            case AddressOf(operand=operand):
                return self.places(operand)
            case Var() | Index() | Member() | TileRef() | CompoundLiteral() if places := self.places(expr):
                held = NOTHING.union(*[self._held[place] for place in places])
                return held | {REACHED} if isinstance(build.holder(expr), TileRef) else held
            case Call(callee=callee):
                return frozenset(self._held[callee])
            case Cast(operand=Expr(type=ty.Int())):
                return frozenset(self._held[_AS_INTEGERS]) or frozenset([REACHED])
            case StmtExpr(result=result):
                return self.pointees(result) if result else NOTHING
            case TileAlias(tile=tile, pointer=pointer):
                return self.pointees(pointer) | {tile}
        parts = [part for part in children(expr) if isinstance(part, Expr) and ty.holds_pointers(part.type)]
        return NOTHING.union(*[self.pointees(part) for part in parts])

    def _summarise(self) -> None:
        own = {s: declared_in(walk(f.body)).union(f.parameters) for s, f in self._functions.items()}
        changed = True
        while changed:
            changed = False
            self._known.clear()
            for symbol, function in reversed(self._functions.items()):
                found = self.effects(function.body)
                summary = Effects(found.reads - own[symbol], found.writes - own[symbol], found.impure)
                changed |= summary != self._summaries.get(symbol)
                self._summaries[symbol] = summary

    def effects(self, tree: Node | Iterable[Node]) -> Effects:
        if type(tree) is Var:  # the commonest node, and quicker to work out than to look up
            return _reading(tree.symbol)
        if not isinstance(tree, Node):
            return Effects.of([self.effects(node) for node in tree])
        if (known := self._known.get(id(tree))) is None:
            known = self._known[id(tree)] = (tree, self._effects(tree))
        return known[1]

    def _effects(self, node: Node) -> Effects:
        own = _NONE
        match node:
            case Const():
                return _NONE
            case Binary():
                return self.effects(node.left).joined(self.effects(node.right))
            case Cast():
                return self.effects(node.operand)
            case Index() | Member() | TileRef():
                return Effects(self.places(node)).joined(self._locating(node))
            case AddressOf(operand=operand):
                return self._locating(operand)
            case Assign(target=target, value=value, op=""):
                return Effects.of(
                    [Effects(writes=self.places(target)), self._locating(target), self.effects(value)]
                )
            case Assign(target=target) | Step(target=target) | Partition(index=target):
                own = Effects(writes=self.places(target))
            case Declare(symbol=symbol) | CompoundLiteral(symbol=symbol) if symbol.storage != "static":
                own = Effects(writes=frozenset([symbol]))
            case Call() | Intrinsic():
                own = self.own_effects(node)
            case TileLoad(tile=tile, view=view):
                return Effects(self.viewed(view.base), frozenset([tile]), impure=True)
            case TileStore(tile=tile, to=view):
                return Effects(frozenset([tile]), self.viewed(view.base), impure=True)
            case SharedCopyOut(section=section, to=to):
                return Effects(writes=self.viewed((to or section).variable.expr), impure=True)
            case Barrier() | SharedAlloc() | SharedRemove():
                return Effects(impure=True)
        return own.joined(self.effects(children(node)))

    def own_effects(self, call: Call | Intrinsic) -> Effects:
        """Those of a call, apart from its arguments'."""
        return self._summaries.get(call.callee, _NONE) if isinstance(call, Call) else self._library(call)

    def viewed(self, base: Expr) -> Places:
        """The memory that a directive means by a variable."""
        return self.pointees(base) if isinstance(base.type, ty.Pointer) else self.places(base)

    def covered(self, section: Section) -> Places:
        """The memory that holds a section's elements, which may lie behind further pointers."""
        element = section.variable.expr
        for _ in {level.depth for level in section.levels}:
            element = build.index(element, 0)
        return self.places(element)

    def _locating(self, lvalue: Expr) -> Effects:
        """The effects of finding an lvalue, without reading it."""
        match lvalue:
            case Var():
                return _NONE
            case Member(base=base):
                return self._locating(base)
            case Index(base=base, index=index):
                inner = self._locating(base) if isinstance(base.type, ty.Array) else self.effects(base)
                return inner.joined(self.effects(index))
            case TileRef(subscripts=subscripts):
                return self.effects(subscripts)
        return self.effects(lvalue)

    def _library(self, call: Intrinsic) -> Effects:
        pointers = [
            self.pointees(argument) for argument in call.arguments if ty.is_data_pointer(argument.type)
        ]
        if not pointers and call.pure:
            return _NONE
        if is_atomic(call):
            return Effects(NOTHING.union(*pointers), pointers[0], impure=True)
        if call.name.partition("<")[0] in _WRITES_FIRST:
            return Effects(NOTHING.union(*pointers[1:]), pointers[0])
        if call.name in _WRITES_REST or call.name[:-1] in _WRITES_REST:
            return Effects(writes=NOTHING.union(*pointers))
        return Effects(NOTHING.union(*pointers), impure=not call.pure)
