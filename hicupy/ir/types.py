"""C types on an LP64 target. Qualifiers do not tell types apart, and an enum is its integer type."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hicupy.ir.frozen import frozen

if TYPE_CHECKING:
    from hicupy.ir.nodes import Expr


@frozen
class Void:
    pass


@dataclass(frozen=True, slots=True, eq=False)
class Int:
    """There is one of each, so they compare and hash by identity, which is fast."""

    name: str
    size: int
    signed: bool
    rank: int
    min: int = field(init=False, repr=False)
    max: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "min", -(1 << 8 * self.size - 1) if self.signed else 0)
        object.__setattr__(self, "max", 1 if self.rank == 0 else (1 << 8 * self.size - self.signed) - 1)

    def holds(self, other: Int) -> bool:
        """Whether it has all the other's values."""
        return self.min <= other.min and other.max <= self.max

    def wrap(self, value: int) -> int:
        if self.rank == 0:
            return int(value != 0)
        return (value - self.min) % (1 << 8 * self.size) + self.min


@frozen
class Float:
    name: str
    size: int


@frozen
class Complex:
    part: Float


@frozen
class Pointer:
    target: Type
    # Those of the target. Only `_Generic` and its like can tell.
    qualifiers: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    space: str = field(default="", repr=False)  # of the target, in OpenCL, unless it is global


@frozen
class Array:
    element: Type
    length: int | Expr | None


@frozen
class Field:
    name: str
    type: Type
    offset: int
    bits: int | None = None
    aligned: int = 0
    packed: bool = False
    anonymous: bool = False
    first_bit: int = 0  # of a bit-field, within the byte at `offset`
    qualifiers: frozenset[str] = field(default=frozenset(), compare=False, repr=False)


@dataclass(eq=False, slots=True)
class Record:
    """A struct or union. It is filled in at its definition, since pointers to it come earlier."""

    tag: str
    union: bool
    fields: tuple[Field, ...] | None = field(default=None, repr=False)
    size: int = 0
    align: int = 1
    aligned: int = 0
    pack: int = 0
    flaw: str = ""  # why the layout is not known


@frozen
class Signature:
    result: Type
    parameters: tuple[Type, ...] | None  # None: declared without a prototype
    variadic: bool = False


@frozen
class Foreign:
    """A type that only the host has, such as `long double`. A size of 0 is unknown."""

    name: str
    size: int = 0
    align: int = 0  # if it is not the size

    @property
    def described(self) -> str:
        return f"'{self.name}'" if self.size else self.name


Type = Void | Int | Float | Complex | Pointer | Array | Record | Signature | Foreign

VOID = Void()
BOOL = Int("bool", 1, False, 0)
CHAR = Int("char", 1, True, 1)
SCHAR = Int("signed char", 1, True, 1)
UCHAR = Int("unsigned char", 1, False, 1)
PLAIN_UCHAR = Int("char unsigned", 1, False, 1)  # `char` under -funsigned-char, still a type of its own
SHORT = Int("short", 2, True, 2)
USHORT = Int("unsigned short", 2, False, 2)
INT = Int("int", 4, True, 3)
UINT = Int("unsigned", 4, False, 3)
LONG = Int("long", 8, True, 4)
ULONG = Int("unsigned long", 8, False, 4)
LLONG = Int("long long", 8, True, 5)
ULLONG = Int("unsigned long long", 8, False, 5)
FLOAT = Float("float", 4)
DOUBLE = Float("double", 8)
LONG_DOUBLE = Foreign("long double", 16)
VOID_POINTER = Pointer(VOID)

_UNSIGNED = {0: BOOL, 1: UCHAR, 2: USHORT, 3: UINT, 4: ULONG, 5: ULLONG}


def unsigned(type: Int) -> Int:
    return _UNSIGNED[type.rank]


def is_arithmetic(type: Type) -> bool:
    return isinstance(type, Int | Float | Complex)


def promote(type: Type) -> Type:
    return INT if isinstance(type, Int) and type.rank < INT.rank else type


def common_type(left: Type, right: Type) -> Type:
    """C's usual arithmetic conversions."""
    left, right = promote(left), promote(right)
    if left is right and isinstance(left, Int):
        return left
    if isinstance(left, Foreign) or isinstance(right, Foreign):
        return left if isinstance(left, Foreign) else right
    if isinstance(left, Int) and isinstance(right, Int):
        low, high = (left, right) if (left.rank, right.signed) <= (right.rank, left.signed) else (right, left)
        return unsigned(high) if high.signed and not low.signed and high.size == low.size else high
    parts = [t.part if isinstance(t, Complex) else t for t in (left, right)]
    real = DOUBLE if DOUBLE in parts else FLOAT
    return Complex(real) if isinstance(left, Complex) or isinstance(right, Complex) else real


def size_of(type: Type) -> int | None:
    """The size in bytes; None for a type that is incomplete or of variable size."""
    match type:
        case Int(size=size) | Float(size=size):
            return size
        case Complex(part):
            return 2 * part.size
        case Pointer():
            return 8
        case Array(element, int(length)):
            each = size_of(element)
            return None if each is None else each * length
        case Record(fields=tuple(), flaw=""):
            return type.size
        case Foreign(size=size):
            return size or None
    return None


def align_of(type: Type) -> int:
    match type:
        case Array(element) | Complex(element):
            return align_of(element)
        case Record():
            return type.align
        case Foreign(align=align) if align:
            return align
    return size_of(type) or 1


def element_of(type: Type) -> Type:
    """What is left below every array dimension."""
    while isinstance(type, Array):
        type = type.element
    return type


def lengths_of(type: Type) -> list[int | Expr | None]:
    lengths = []
    while isinstance(type, Array):
        lengths.append(type.length)
        type = type.element
    return lengths


def is_variable_array(type: Type) -> bool:
    return any(not isinstance(length, int | None) for length in lengths_of(type))


def is_data_pointer(type: Type) -> bool:
    return isinstance(type, Pointer) and not isinstance(type.target, Signature)


def holds_pointers(type: Type) -> bool:
    type = element_of(type)
    if isinstance(type, Record):
        return any(holds_pointers(member.type) for member in type.fields or ())
    return is_data_pointer(type)


def pointers_in(type: Type) -> Iterator[tuple[int, Pointer]]:
    """A value's data pointers, with their offsets. Those in a union do not count: they may be anything."""
    if not holds_pointers(type):
        return
    match type:
        case Pointer():
            yield 0, type
        case Array(element, int(length)):
            inner, each = list(pointers_in(element)), size_of(element) or 0
            yield from ((n * each + offset, pointer) for n in range(length) for offset, pointer in inner)
        case Record(union=False):
            for member in type.fields or ():
                yield from ((member.offset + offset, pointer) for offset, pointer in pointers_in(member.type))


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def member_path(type: Type, name: str) -> list[Field]:
    """The way to a member, through anonymous structs and unions; empty if there is none."""
    for member in (type.fields or ()) if isinstance(type, Record) else ():
        if member.name == name and not member.anonymous:
            return [member]
        if member.anonymous and (inner := member_path(member.type, name)):
            return [member, *inner]
    return []


def unsized(type: Type) -> Type:
    """A prototype's variable lengths mean nothing to its callers."""
    match type:
        case Pointer(target):
            return Pointer(unsized(target), type.qualifiers)
        case Array(element, length):
            return Array(unsized(element), length if isinstance(length, int) else None)
    return type
