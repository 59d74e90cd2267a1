"""Expressions and statements of C. Every conversion is explicit, and every jump names its target."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from hicupy.diagnostics import NOWHERE, Span
from hicupy.ir.frozen import frozen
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


@frozen
class Node:
    span: Span = field(default=NOWHERE, compare=False, kw_only=True, repr=False)


@frozen
class Expr(Node):
    type: Type


@frozen
class Const(Expr):
    """An integer, or a null pointer."""

    value: int


@frozen
class Real(Expr):
    """A floating constant as the user spelt it."""

    text: str

    @property
    def decimal(self) -> float | None:
        """Its value, unless it is hexadecimal or a name such as NAN."""
        is_decimal = self.text[0] in "0123456789." and "x" not in self.text.lower()
        return float(self.text.rstrip("fFlL")) if is_decimal else None


@frozen
class String(Expr):
    """`data` is its memory, without the final zero."""

    data: bytes

    @property
    def units(self) -> list[int]:
        size = size_of(element_of(self.type)) or 1
        return [int.from_bytes(self.data[n : n + size], "little") for n in range(0, len(self.data), size)]


@frozen
class Var(Expr):
    symbol: Symbol


@frozen
class Index(Expr):
    """`base[index]`, where the base is an array or a pointer. `*p` is `p[0]`."""

    base: Expr
    index: Expr
    starred: bool = field(default=False, compare=False)


@frozen
class Member(Expr):
    base: Expr
    field: Field


@frozen
class AddressOf(Expr):
    """The only source of pointers: an array `a` used as a value is `&a[0]`."""

    operand: Expr
    decayed: bool = field(default=False, compare=False)


@frozen
class Unary(Expr):
    op: str
    operand: Expr


@frozen
class Binary(Expr):
    """In pointer arithmetic the pointer is on the left."""

    op: str
    left: Expr
    right: Expr


@frozen
class Assign(Expr):
    """`op` is empty for plain assignment."""

    target: Expr
    value: Expr
    op: str = ""


@frozen
class Step(Expr):
    target: Expr
    op: Literal["++", "--"]
    prefix: bool


@frozen
class Choice(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


@frozen
class Cast(Expr):
    operand: Expr
    implicit: bool = field(default=False, compare=False)


@frozen
class Call(Expr):
    callee: Symbol
    arguments: tuple[Expr, ...]
    # C text of the arguments, for host code that passes on their declared extents.
    spellings: tuple[str, ...] = field(default=(), compare=False, repr=False)


@frozen
class IndirectCall(Expr):
    pointer: Expr
    arguments: tuple[Expr, ...]


@frozen
class Builtin(Expr):
    """A value that the back end supplies, such as `threadIdx.x`."""

    name: str


@frozen
class Launched(Expr):
    """A value that the launcher works out once and passes to the kernel.

    A kernel has a faster version for the launches in which each has its `usual` value.
    """

    value: Expr = field(metadata={"child": False})
    name: str = field(compare=False)
    usual: int | None = field(default=None, compare=False)


@frozen
class Intrinsic(Expr):
    """A call of a function that the back end supplies. An impure one prints, stops or synchronises."""

    name: str
    arguments: tuple[Expr, ...]
    pure: bool = True


@frozen
class Aggregate(Expr):
    """A braced initialiser: `values[n]` goes to element or field `positions[n]`, and the rest is zero."""

    positions: tuple[int, ...]
    values: tuple[Expr, ...]


@frozen
class CompoundLiteral(Expr):
    """`symbol` names the object that the literal creates."""

    symbol: Symbol
    value: Expr


@frozen
class StmtExpr(Expr):
    body: Body
    result: Expr | None


@frozen
class Opaque(Expr):
    """Code that is left to the host compiler. It counts as using every variable named in it."""

    uses: tuple[Expr, ...]
    reason: str


@frozen
class Stmt(Node):
    pass


Body = tuple[Stmt, ...]


@frozen
class Eval(Stmt):
    expr: Expr


@frozen
class Declare(Stmt):
    symbol: Symbol
    value: Expr | None = None


@frozen
class Block(Stmt):
    body: Body
    exit: Target | None = None


@frozen
class If(Stmt):
    condition: Expr
    then: Body
    otherwise: Body = ()


@frozen
class Loop(Stmt):
    init: Body
    condition: Expr | None
    step: Expr | None
    body: Body
    exit: Target
    next: Target
    test_first: bool = True
    unroll: str | None = None


@frozen
class Switch(Stmt):
    selector: Expr
    body: Body
    exit: Target


@frozen
class Case(Stmt):
    """A label for the values `low` to `high`; `default` has neither."""

    low: Expr | None
    high: Expr | None


@frozen
class Label(Stmt):
    target: Target


@frozen
class Jump(Stmt):
    target: Target


@frozen
class Return(Stmt):
    value: Expr | None
