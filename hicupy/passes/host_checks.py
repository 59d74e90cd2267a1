"""Check the directives that stand outside every kernel."""

import math

from hicupy.diagnostics import Report
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.auto import Automatic
from hicupy.ir.directives import KERNEL_SIDE, Atomic, Region, Section, Transfer
from hicupy.ir.program import Function
from hicupy.ir.traverse import contains, walk_outside

CONSTANT_BYTES = 64 << 10


def check_host_directives(function: Function, report: Report) -> None:
    # No kernel can call `main`, or a function that holds a region.
    host_only = function.symbol.name == "main" or contains(function.body, Region)
    for node in walk_outside(function.body, (Region, Automatic)):
        if host_only and isinstance(node, (*KERNEL_SIDE, Atomic)):
            message = f"this '{node.span.token}' is outside every kernel, so it does nothing"
            report.warning("outside-kernel", node.span, message, "put it between 'kernel' and 'kernel_end'")
        elif isinstance(node, Transfer) and node.action not in ("free", "remove"):
            _check_size(node, report)


def _check_size(transfer: Transfer, report: Report) -> None:
    section, size = transfer.section, _bytes_in(transfer.section)
    if transfer.action == "constant" and size is not None and size > CONSTANT_BYTES:
        message = f"'{section.text}' has {size} bytes, and constant memory holds {CONSTANT_BYTES}"
        report.error("too-much-constant", section.span, message, "use 'global alloc' for it")
    if transfer.to and size is not None and _bytes_in(transfer.to) not in (size, None):
        message = f"'{section.text}' and '{transfer.to.text}' have different numbers of elements"
        report.error("section", transfer.to.span, message, "make the two sections the same size")


def _bytes_in(section: Section) -> int | None:
    counts = []
    for bounds, extent in zip(section.ranges, section.extents, strict=True):
        length = build.constant(extent)
        low = build.constant(bounds.low.expr) if bounds.low else 0
        high = build.constant(bounds.high.expr) if bounds.high else length
        if low is None or high is None or (extent and length is None):
            return None
        counts.append(max(0, high + 1 - low if length is None else min(high + 1, length) - max(low, 0)))
    return math.prod(counts) * (ty.size_of(section.element) or 0)
