"""How each of a kernel's variables gets to the device and back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal

from hicupy.analysis.origins import Origins
from hicupy.explain.facts import Directive, Place, Variable
from hicupy.ir import types as ty
from hicupy.ir.auto import Part
from hicupy.ir.directives import Transfer
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Call,
    Cast,
    Declare,
    Expr,
    Index,
    Intrinsic,
    Member,
    Symbol,
    Var,
)
from hicupy.ir.paths import spell
from hicupy.ir.program import Program
from hicupy.ir.traverse import find, walk

# A variable, and the members that lead on from it.
Name = tuple[Symbol, tuple[str, ...]]
_MOST_MEMBERS = 4  # or a linked list would lead on for ever


def _name(expr: Expr) -> Name | None:
    """What a pointer or an lvalue is found from, whatever the offset."""
    match expr:
        case Var(symbol=symbol):
            return symbol, ()
        case Member(base=base, field=field):
            whole = _name(base)
            return whole and (whole[0], (*whole[1], field.name))
        case (
            AddressOf(operand=inner)
            | Cast(operand=inner)
            | Index(base=inner)
            | Binary(ty.Pointer(), "+" | "-", inner)
        ):
            return _name(inner)
    return None


def _closure(names: Iterable[Name], edges: list[tuple[Name, Name]]) -> set[Name]:
    found, pending = set(names), list(names)
    while pending:
        symbol, members = pending.pop()
        for (start, prefix), (end, path) in edges:
            new = end, path + members[len(prefix) :]
            leads = start is symbol and members[: len(prefix)] == prefix
            if leads and len(new[1]) <= _MOST_MEMBERS and new not in found:
                found.add(new)
                pending.append(new)
    return found


class Directives:
    """Finds the directives for a variable, also where a caller or a helper knows it by another name."""

    def __init__(self, program: Program) -> None:
        self.transfers = list(find(program.trees(), Transfer))
        named = (
            (_name(to), _name(given)) for to, given in _assignments(program) if ty.is_data_pointer(to.type)
        )
        self.sources = [(to, given) for to, given in named if to and given]

    def naming(self, path: Expr, follow: bool) -> list[Transfer]:
        names = set(filter(None, [_name(path)]))
        if follow:
            names = _closure(_closure(names, self.sources), [(given, to) for to, given in self.sources])
        return [
            transfer for transfer in self.transfers if _is_among(_name(transfer.section.variable.expr), names)
        ]


def _is_among(name: Name | None, names: set[Name]) -> bool:
    return any(
        name and name[0] is symbol and name[1][: len(members)] == members[: len(name[1])]
        for symbol, members in names
    )


def _assignments(program: Program) -> Iterator[tuple[Expr, Expr]]:
    for node in walk(program.trees()):
        match node:
            case Assign(target=target, value=value, op=""):
                yield target, value
            case Declare(symbol, Expr() as value):
                yield Var(symbol.type, symbol), value
            case Call(callee=callee, arguments=arguments) if not callee.system and (
                function := program.function(callee)
            ):
                yield from zip((Var(p.type, p) for p in function.parameters), arguments, strict=False)


def _described(transfer: Transfer) -> Directive:
    action = "constant copyin" if transfer.action == "constant" else transfer.action
    section = transfer.section.text + (f" to {transfer.to.text}" if transfer.to else "")
    return Directive(Place.of(transfer.span, transfer.span), action, section)


def _has_extent(kernel: Kernel, capture: Capture) -> bool:
    shaped = any(
        shape.variable.expr == capture.host for shape in (*kernel.region.shapes, *kernel.unit.shapes)
    )
    return capture.kind == "object" or capture.single or shaped


def data_of(kernel: Kernel, outlined: Kernel, directives: Directives) -> list[Variable]:
    """`outlined` is the kernel before its work is divided, when it reads only what the user's code does."""
    origins = Origins(outlined)
    reads = origins.effects(outlined.body).reads
    unread = [c.host for c in outlined.captures if origins.place_of(c.symbol) not in reads]
    variables = []
    for capture in kernel.captures:
        if isinstance(capture.host, Intrinsic) or capture.symbol.host_text:
            continue  # an extent that the compiler passes for itself
        by_value = capture.kind == "value"
        transfers = directives.naming(capture.host, not by_value) if capture.findable or not by_value else []
        transfers = [transfer for transfer in transfers if transfer.action not in ("free", "remove")]
        moved: Literal["value", "directives", "implicit", "runtime", "address", "auto"]
        if not capture.accessed and not by_value:
            moved, transfers = "address", []
        elif transfers or by_value:
            moved = "directives" if transfers else "value"
        elif isinstance(kernel.region, Part) and isinstance(capture.symbol.type, ty.Array | ty.Pointer):
            moved = "auto"
        else:
            moved = "implicit" if _has_extent(kernel, capture) and not capture.needs_copy else "runtime"
        read = moved != "address" and (not capture.written or capture.host not in unread)
        variables.append(
            Variable(spell(capture.host), read, capture.written, moved, list(map(_described, transfers)))
        )
    return variables
