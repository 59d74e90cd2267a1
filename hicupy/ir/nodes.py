"""Expressions and statements of C. Every conversion is explicit, and every jump names its target."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from hicupy.diagnostics import NOWHERE, Span
from hicupy.ir.types import Field, Type, element_of, size_of


@dataclass(eq=False, slots=True)
class Symbol:
    """A variable or function, compared by identity."""

    name: str
    type: Type
    storage: Literal["local", "parameter", "static", "shared", "file", "external"] = "local"
    span: Span = field(default=NOWHERE, repr=False)
    const: bool = False
    volatile: bool = False
    register: bool = False
    restrict: bool = False
    aligned: int = 0
    system: bool = False  # declared in a system header
    generated: bool = False  # made by the compiler, so dropped when unused
    # The initialiser of a static local, or the value of a constant.
    value: Expr | None = field(default=None, repr=False)
    # C text that gives the value at a launch, for one that has no variable on the host.
    host_text: str = ""

    @property
    def is_global(self) -> bool:
        return self.storage in ("file", "external")


@dataclass(eq=False, slots=True)
class Target:
    """Where a jump goes: a label, the end of a loop or block, or a loop's next iteration."""

    name: str


@dataclass(frozen=True, slots=True)
class Node:
    span: Span = field(default=NOWHERE, compare=False, kw_only=True, repr=False)


@dataclass(frozen=True, slots=True)
class Expr(Node):
    type: Type


@dataclass(frozen=True, slots=True)
class Const(Expr):
    """An integer, or a null pointer."""

    value: int


@dataclass(frozen=True, slots=True)
class Real(Expr):
    """A floating constant as the user spelt it."""

    text: str


@dataclass(frozen=True, slots=True)
class String(Expr):
    """`data` is its memory, without the final zero."""

    data: bytes

    @property
    def units(self) -> list[int]:
        size = size_of(element_of(self.type)) or 1
        return [int.from_bytes(self.data[n : n + size], "little") for n in range(0, len(self.data), size)]


@dataclass(frozen=True, slots=True)
class Var(Expr):
    symbol: Symbol


@dataclass(frozen=True, slots=True)
class Index(Expr):
    """`base[index]`, where the base is an array or a pointer. `*p` is `p[0]`."""

    base: Expr
    index: Expr
    starred: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Member(Expr):
    base: Expr
    field: Field


@dataclass(frozen=True, slots=True)
class AddressOf(Expr):
    """The only source of pointers: an array `a` used as a value is `&a[0]`."""

    operand: Expr
    decayed: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Unary(Expr):
    op: str
    operand: Expr


@dataclass(frozen=True, slots=True)
class Binary(Expr):
    """In pointer arithmetic the pointer is on the left."""

    op: str
    left: Expr
    right: Expr


@dataclass(frozen=True, slots=True)
class Assign(Expr):
    """`op` is empty for plain assignment."""

    target: Expr
    value: Expr
    op: str = ""


@dataclass(frozen=True, slots=True)
class Step(Expr):
    target: Expr
    op: Literal["++", "--"]
    prefix: bool


@dataclass(frozen=True, slots=True)
class Choice(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True, slots=True)
class Cast(Expr):
    operand: Expr
    implicit: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Call(Expr):
    callee: Symbol
    arguments: tuple[Expr, ...]
    # C text of the arguments, for host code that passes on their declared extents.
    spellings: tuple[str, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class IndirectCall(Expr):
    pointer: Expr
    arguments: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Builtin(Expr):
    """A value that the back end supplies, such as `threadIdx.x`."""

    name: str


@dataclass(frozen=True, slots=True)
class Launched(Expr):
    """A value that the launcher works out once and passes to the kernel.

    A kernel has a faster version for the launches in which each has its `usual` value.
    """

    value: Expr = field(metadata={"child": False})
    name: str = field(compare=False)
    usual: int | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Intrinsic(Expr):
    """A call of a function that the back end supplies. An impure one prints, stops or synchronises."""

    name: str
    arguments: tuple[Expr, ...]
    pure: bool = True


@dataclass(frozen=True, slots=True)
class Aggregate(Expr):
    """A braced initialiser: `values[n]` goes to element or field `positions[n]`, and the rest is zero."""

    positions: tuple[int, ...]
    values: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class CompoundLiteral(Expr):
    """`symbol` names the object that the literal creates."""

    symbol: Symbol
    value: Expr


@dataclass(frozen=True, slots=True)
class StmtExpr(Expr):
    body: Body
    result: Expr | None


@dataclass(frozen=True, slots=True)
class Opaque(Expr):
    """Code that is left to the host compiler. It counts as using every variable named in it."""

    uses: tuple[Expr, ...]
    reason: str


@dataclass(frozen=True, slots=True)
class Stmt(Node):
    pass


Body = tuple[Stmt, ...]


@dataclass(frozen=True, slots=True)
class Eval(Stmt):
    expr: Expr


@dataclass(frozen=True, slots=True)
class Declare(Stmt):
    symbol: Symbol
    value: Expr | None = None


@dataclass(frozen=True, slots=True)
class Block(Stmt):
    body: Body
    exit: Target | None = None


@dataclass(frozen=True, slots=True)
class If(Stmt):
    condition: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, slots=True)
class Loop(Stmt):
    init: Body
    condition: Expr | None
    step: Expr | None
    body: Body
    exit: Target
    next: Target
    test_first: bool = True
    unroll: str | None = None


@dataclass(frozen=True, slots=True)
class Switch(Stmt):
    selector: Expr
    body: Body
    exit: Target


@dataclass(frozen=True, slots=True)
class Case(Stmt):
    """A label for the values `low` to `high`; `default` has neither."""

    low: Expr | None
    high: Expr | None


@dataclass(frozen=True, slots=True)
class Label(Stmt):
    target: Target


@dataclass(frozen=True, slots=True)
class Jump(Stmt):
    target: Target


@dataclass(frozen=True, slots=True)
class Return(Stmt):
    value: Expr | None
