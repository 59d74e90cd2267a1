"""The flow graph of a kernel's own body."""

from hicupy.analysis.flow import Flow
from hicupy.analysis.origins import Origins, Places
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Expr, Index


def kernel_flow(kernel: Kernel, origins: Origins) -> Flow:
    """Reads through pointers, and in callees, count as reads of every variable that they may reach."""

    def hidden(expr: Expr) -> Places:
        return origins.places(expr) if isinstance(expr, Index) else origins.effects(expr).reads

    return Flow(kernel.body, hidden)
