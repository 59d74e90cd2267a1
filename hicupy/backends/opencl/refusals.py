"""What CUDA can run and OpenCL cannot."""

from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from hicupy.analysis.calls import reachable
from hicupy.diagnostics import Report
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Call, Intrinsic
from hicupy.ir.traverse import find

_BESSEL = frozenset(name + suffix for name in ("j0", "j1", "jn", "y0", "y1", "yn") for suffix in ("", "f"))
_ELSEWHERE = "or use the cuda or cpu back end"


def check_expressible(kernel: Kernel, report: Report) -> None:
    for part in kernel.parts:
        for node in part.nodes():
            if isinstance(node, Intrinsic) and node.name in _BESSEL:
                message = f"OpenCL has no '{node.name}'"
                report.error("not-in-opencl", node.span, message, f"compute it on the host, {_ELSEWHERE}")
        _check_recursion(part, report)


def _check_recursion(kernel: Kernel, report: Report) -> None:
    functions = {function.symbol: function for function in kernel.functions}
    with suppress(CycleError):  # most kernels have no cycle, and this is the quick way to tell
        TopologicalSorter(
            {s: [call.callee for call in find(f.body, Call)] for s, f in functions.items()}
        ).prepare()
        return
    reached = {symbol: reachable(function.body, functions.get) for symbol, function in functions.items()}
    for symbol, function in functions.items():
        # A dispatcher has no lines of its own; the call that leads to it is reported.
        for call in find(function.body, Call) if symbol.span.file else ():
            if function in reached[call.callee]:
                how = "" if call.callee is symbol else f" through '{call.callee.name}'"
                how = how if call.callee.span.file else " through a function pointer"
                message = f"'{symbol.name}' can call itself{how}, and OpenCL has no recursion"
                report.error("not-in-opencl", call.span, message, f"write it as a loop, {_ELSEWHERE}")
