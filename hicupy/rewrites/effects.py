"""What a piece of the program may read and write, before its pointers have been traced.

Every answer errs on the side of not applying a rule.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from hicupy.analysis.origins import declared_in
from hicupy.ir import build, library
from hicupy.ir import types as ty
from hicupy.ir.directives import SHARED, Barrier, Reduction, Shape
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Call,
    Const,
    Expr,
    Index,
    IndirectCall,
    Member,
    Node,
    Opaque,
    Step,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.traverse import children, contains, symbols, walk
from hicupy.passes.context import Context

Code = tuple[Node, ...]


@frozen
class Access:
    """Of the variable `base`, or of what it points to if `indirect`. With no `base` it may be anywhere."""

    base: Symbol | None
    indirect: bool
    type: ty.Type
    writes: bool
    subscripts: tuple[Expr, ...] = ()

    @property
    def name(self) -> str:
        return f"'{self.base.name}'" if self.base else "memory that a call, a directive or a pointer reaches"


_ANYTHING = Access(None, True, ty.VOID, True)


class Effects:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._of_calls: dict[Symbol, list[Access]] = {}

    def of(self, code: Code) -> list[Access]:
        """Leaves out the variables that the code declares."""
        own = {symbol for symbol in declared_in(walk(code)) if symbol.storage != "static"}
        found = (access for node in code for access in self._accesses(node))
        return [
            replace(access, base=None) if access.base in own else access
            for access in found
            if access.indirect or access.base not in own
        ]

    def _accesses(self, node: Node) -> Iterator[Access]:
        match node:
            case Var() | Index() | Member():
                yield from self._place(node, "volatile" in build.qualifiers_of(node))
            case Assign(target=target) | Step(target=target):
                yield from self._place(target, True)
                yield from self._accesses(node.value) if isinstance(node, Assign) else ()
            case AddressOf(operand=operand):
                yield from list(self._place(operand, False))[1:]
            case Reduction() | Shape():
                pass
            case _:
                if isinstance(node, (IndirectCall, Opaque, Barrier, *SHARED)):
                    yield _ANYTHING
                yield from self._call(node.callee) if isinstance(node, Call) else ()
                for child in children(node):
                    yield from self._accesses(child)

    def _place(self, lvalue: Expr, writes: bool) -> Iterator[Access]:
        """The access itself, and then those that find its address."""
        part, subscripts, operands = lvalue, list[Expr](), list[Expr]()
        while isinstance(part, Member) or (isinstance(part, Index) and isinstance(part.base.type, ty.Array)):
            operands += [part.index] if isinstance(part, Index) else []
            subscripts = [part.index, *subscripts] if isinstance(part, Index) else []
            part = part.base
        # Through a member, as in a union, the memory may have any type.
        type = ty.VOID if isinstance(lvalue, Member) else lvalue.type
        if isinstance(part, Var):
            yield Access(part.symbol, False, type, writes, tuple(subscripts))
        elif isinstance(part, Index):
            base = part.base.symbol if isinstance(part.base, Var) else None
            yield Access(base, True, type, writes, (part.index, *subscripts))
            operands += [part.base, part.index]
        else:
            yield Access(None, True, type, writes)
            operands.append(part)
        for operand in operands:
            yield from self._accesses(operand)

    def _call(self, callee: Symbol) -> list[Access]:
        if callee not in self._of_calls:
            self._of_calls[callee] = [_ANYTHING]  # also the answer for a recursive call
            signature = library.SIGNATURES.get(callee.name)
            if function := self.context.program.function(callee):
                self._of_calls[callee] = [
                    replace(access, base=None if access.indirect else access.base, subscripts=())
                    for access in self.of(function.body)
                    if access.indirect or access.base not in function.parameters
                ]
            elif signature and callee.name not in library.IMPURE:
                if not any(map(ty.is_data_pointer, signature.parameters or ())):
                    self._of_calls[callee] = []
        return self._of_calls[callee]

    def is_pure(self, code: Code) -> bool:
        return not any(access.writes for access in self.of(code))

    def changes(self, code: Code, other: Code) -> bool:
        """Whether `code` may write something that `other` uses."""
        writes, used = [access for access in self.of(code) if access.writes], self.of(other)
        return any(self._may_overlap(write, use) for write in writes for use in used)

    def conflict(self, index: Symbol, first: Code, second: Code) -> str:
        """Why `first` in one iteration and `second` in another may depend on their order; empty if not."""
        ones, others = (list(dict.fromkeys(self.of(code))) for code in (first, second))
        writes = [access for access in ones + others if access.writes]
        inner = declared_in(walk(first + second))

        def is_steady(symbol: Symbol) -> bool:
            use = Access(symbol, False, symbol.type, False)
            return symbol not in inner and not any(self._may_overlap(write, use) for write in writes)

        def tells_apart(subscript: Expr) -> bool:
            plain = not contains(subscript, (Index, Member, Call, IndirectCall, Assign, Step))
            return plain and _is_one_to_one(subscript, index) and all(map(is_steady, symbols(subscript)))

        if not is_steady(index):
            return f"'{index.name}' may change inside the loop"
        for one, other in ((a, b) for a in ones for b in others if a.writes or b.writes):
            if not self._may_overlap(one, other):
                continue
            if not (one.base and other.base):
                return f"{(other if one.base else one).name} may be used by both"
            if (one.base, one.indirect) != (other.base, other.indirect):
                return f"{one.name} and {other.name} may overlap, unless the pointers are 'restrict'"
            shared = (a for a, b in zip(one.subscripts, other.subscripts, strict=False) if a == b)
            if not any(map(tells_apart, shared)) or (one.indirect and not is_steady(one.base)):
                return f"what one iteration writes in {one.name} may be used by another"
        return ""

    def _may_overlap(self, one: Access, other: Access) -> bool:
        if not one.indirect and not other.indirect:
            return one.base is other.base
        if not _may_alias(one.type, other.type):
            return False
        pointer, rest = (one, other) if one.indirect else (other, one)
        if rest.base and not rest.indirect:
            if pointer.base and pointer.base.restrict and pointer.base.storage == "parameter":
                return False
            variable = rest.base
            exposed = variable.storage in ("external", "file", "static") or isinstance(
                variable.type, ty.Array
            )
            return exposed or variable in self.context.host.addressed
        if not (one.base and other.base) or one.base is other.base:
            return True
        return not (one.base.restrict and other.base.restrict)


def _may_alias(one: ty.Type, other: ty.Type) -> bool:
    """C lets memory be used only as its own type, whatever its sign, or as bytes."""
    kinds = (ty.Int, ty.Float, ty.Pointer)
    if not (isinstance(one, kinds) and isinstance(other, kinds)) or 1 in (ty.size_of(one), ty.size_of(other)):
        return True
    return type(one) is type(other) and ty.size_of(one) == ty.size_of(other)


def _is_one_to_one(subscript: Expr, index: Symbol) -> bool:
    match build.uncast(subscript):
        case Var(symbol=symbol):
            return symbol is index
        case Unary(op="-", operand=operand):
            return _is_one_to_one(operand, index)
        case Binary(op="+" | "-" | "*" as op, left=left, right=right):
            moving, rest = (left, right) if index in symbols(left) else (right, left)
            fixed = isinstance(rest, Const) and rest.value != 0 if op == "*" else index not in symbols(rest)
            return fixed and _is_one_to_one(moving, index)
    return False
