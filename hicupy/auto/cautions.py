"""Warn where a statement that `auto` gives to the device may not do quite what it does in C."""

from __future__ import annotations

from hicupy.diagnostics import Report
from hicupy.ir import types as ty
from hicupy.ir.auto import Part
from hicupy.ir.nodes import Assign, Call, Intrinsic, Node
from hicupy.ir.traverse import find


def warn_of_changes(part: Part, report: Report) -> None:
    if part.plan.kernel.unit.settings.reassociate:
        return  # -ffast-math gives up NaNs and errno on the host too
    for span in part.plan.nan_takers:
        message = "in C this takes a NaN and then starts afresh, but the device passes over NaNs"
        hint = "write it with 'fmax' or 'fmin', or as 'if (x > m) m = x;', which pass over them in C too"
        report.warning("nan-reduction", span, message, hint)
    if test := _errno_test(part):
        message = f"line {test.span.line} reads 'errno', which functions on the device do not set"
        report.warning("errno", part.span, message, "test the results with 'isfinite' instead")


def _errno_test(part: Part) -> Call | None:
    """The read in `errno = 0; part; if (errno)`, if the part calls a mathematical function."""
    kernel = part.plan.kernel
    uses = _errnos(kernel.host.body)
    stores = {id(use) for store in find(kernel.host.body, Assign) for use in _errnos((store.target,))}
    before = [use for use in uses if use.span.start < part.span.start]
    after = uses[len(before) :]
    if not (before and after) or id(before[-1]) not in stores or id(after[0]) in stores:
        return None
    calls = (node for node in kernel.nodes() if isinstance(node, Intrinsic))
    return after[0] if any(isinstance(call.type, ty.Float) for call in calls) else None


def _errnos(nodes: tuple[Node, ...]) -> list[Call]:
    return [call for call in find(nodes, Call) if call.callee.name == "__errno_location"]
