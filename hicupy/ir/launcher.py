"""What a launcher can compute and do. A kernel without a geometry leaves its sequential control to it."""

from __future__ import annotations

from hicupy.diagnostics import NOWHERE, Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.nodes import Builtin, Expr, If, Intrinsic, Launched, Stmt
from hicupy.ir.traverse import rewrite

_REGION = Builtin(ty.VOID_POINTER, "region")

# Workspace 0 holds the variables that outlast a launch. Its first bytes carry values to the launcher.
FRAME = 0
FETCHED = Intrinsic(ty.LONG, "hicupy_fetch", (_REGION,), pure=False)
PROCESSORS = Builtin(ty.INT, "hicupy_processors")
MOST_THREADS = Builtin(ty.INT, "hicupy_most_threads")
RESIDENT_BLOCKS = Builtin(ty.INT, "hicupy_resident_blocks")


def buffer(slot: int, bytes: Expr) -> Expr:
    return Intrinsic(
        ty.Pointer(ty.CHAR), "hicupy_workspace", (_REGION, build.const(slot), build.cast(bytes, ty.ULONG))
    )


def workspace(slot: int, bytes: Expr, type: ty.Type) -> Expr:
    """A pointer to `type`, in uninitialised device memory that later kernels use again."""
    return Launched(ty.Pointer(type), buffer(slot, bytes), "workspace")


def spelt_out(value: Expr) -> Expr:
    """For use outside a launch, where its named values do not exist."""
    return rewrite(value, lambda node: spelt_out(node.value) if isinstance(node, Launched) else node)


def argument(number: int, type: ty.Type) -> Expr:
    """The integer, or the device pointer, that the runtime has bound to a capture."""
    place = Intrinsic(ty.VOID_POINTER, "hicupy_bound", (_REGION, build.const(number)))
    return build.deref(
        build.cast(place, ty.Pointer(type if isinstance(type, ty.Int) else ty.Pointer(ty.CHAR)))
    )


def copy_number(number: int) -> Expr:
    """Tells the device copy of a capture from every other."""
    return Intrinsic(ty.LONG, "hicupy_copy_number", (_REGION, build.const(number)))


def share_a_copy(one: Expr, other: Expr) -> Expr:
    """Whether two captures lead into one device copy."""
    return Intrinsic(ty.INT, "hicupy_share_a_copy", (_REGION, one, other))


def copy_holds(copy: Expr, begin: Expr, end: Expr) -> Expr:
    """Whether the device copy with that number spans these device addresses."""
    return Intrinsic(ty.INT, "hicupy_copy_holds", (_REGION, copy, begin, end))


def copy_bytes(number: int) -> Expr:
    return Intrinsic(ty.ULONG, "hicupy_copy_bytes", (_REGION, build.const(number)))


@frozen
class Given:
    """Where the launcher has a value. For a pointer, `copy` numbers the memory that it leads into."""

    value: Expr
    copy: Expr


@frozen
class Launch:
    """One way to run a part of a region. `threads` has x first, and `blocks` is never 0."""

    role: str
    condition: Expr
    blocks: Expr
    threads: tuple[Expr, ...]
    most_threads: int
    least_blocks: int = 0  # that should fit on a multiprocessor, which limits the registers
    span: Span = NOWHERE  # of the nest, or of the first statement
    loops: tuple[tuple[str, Span], ...] = ()  # those that it divides, with their indices
    across: str = ""  # the index in which neighbouring threads differ
    together: bool = False  # its blocks wait for each other, so all must run at once


@frozen
class Start(Stmt):
    """Launch the first of these stages whose condition holds."""

    stages: tuple[int, ...]


@frozen
class Fork(If):
    """The optimiser's own choice between two ways to run a loop. `meaning` puts the condition in words."""

    meaning: str = ""
