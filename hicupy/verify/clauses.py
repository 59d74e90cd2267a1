"""Say whether a `reduction` clause would cure a race on a variable."""

from __future__ import annotations

from hicupy.analysis.origins import Origins, exposed_in
from hicupy.analysis.reducible import reduces
from hicupy.checks.sites import Loop
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.kernel import Kernel
from hicupy.ir.traverse import find, symbols


def operator_for(name: str, told: Loop, kernel: Kernel) -> str | None:
    """Empty if none would, and None if that cannot be told from the loop's own statements."""
    loop = next((loop for loop in find(kernel.body, Partition) if loop.span == told.span), None)
    symbol = next((symbol for symbol in symbols(loop) if symbol.name == name), None)
    if not (loop and symbol):
        return None
    origins = Origins(kernel)
    if operator := reduces(origins.place_of(symbol), loop, kernel, origins):
        return operator
    return "" if ty.is_arithmetic(symbol.type) and symbol not in exposed_in(kernel) else None


def with_clause(operator: str, name: str) -> str:
    return f"add 'reduction({operator}: {name})' to this directive"


def without_clause(name: str) -> str:
    return (
        f"'{name}' passes from one iteration to the next in a way that no reduction replaces; "
        "work it out from the index, or drop this 'loop_partition'"
    )
