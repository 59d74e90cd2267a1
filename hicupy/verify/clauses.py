"""Say whether a `reduction` clause would cure a race on a variable."""

from __future__ import annotations

from collections.abc import Iterable

from hicupy.analysis.origins import Origins, exposed_in
from hicupy.analysis.reducible import reduces
from hicupy.checks.sites import Loop
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Symbol
from hicupy.ir.paths import spell
from hicupy.ir.traverse import find, symbols
from hicupy.verify.elements import Array, Element


def _named(name: str, among: Iterable[Symbol], kernel: Kernel) -> Symbol | None:
    return next((s for s in among if (spell(kernel.paths[s]) if s in kernel.paths else s.name) == name), None)


def operator_for(name: str, told: Loop, kernel: Kernel) -> str | None:
    """Empty if none would, and None if that cannot be told from the loop's own statements."""
    loop = next((loop for loop in find(kernel.body, Partition) if loop.span == told.span), None)
    symbol = _named(name, symbols(loop), kernel)
    if not (loop and symbol):
        return None
    origins = Origins(kernel)
    if operator := reduces(origins.place_of(symbol), loop, kernel, origins):
        return operator
    return "" if ty.is_arithmetic(symbol.type) and symbol not in exposed_in(kernel) else None


def section_for(name: str, element: Element, array: Array | None, kernel: Kernel) -> str | None:
    """The section that holds the element, by the kernel's `name` for it. None if no clause can name it."""
    symbol = _named(name, symbols(kernel.body), kernel)
    if not symbol:  # a callee's parameter
        return None if array or "[" in element.text else element.text
    type = symbol.type.target if isinstance(symbol.type, ty.Pointer) else symbol.type
    if isinstance(ty.element_of(type), ty.Record):
        return element.text if "[" not in element.text and element.text.startswith(f"{name}.") else None
    if array and array.name == name:
        return None if array.row else array.spelt
    if isinstance(symbol.type, ty.Pointer):
        return name + "[...]"
    return name + "[*]" * len(ty.lengths_of(type))


def with_clause(operator: str, name: str) -> str:
    return f"add 'reduction({operator}: {name})' to this directive"


def without_clause(name: str) -> str:
    return (
        f"'{name}' passes from one iteration to the next in a way that no reduction replaces; "
        "work it out from the index, or drop this 'loop_partition'"
    )
