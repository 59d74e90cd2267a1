"""Note for `verify` which results may depend on the order of atomics, while the kernel is still one piece."""

from dataclasses import replace

from hicupy.analysis.order import Order
from hicupy.analysis.origins import REACHED, Origins
from hicupy.ir import atomics
from hicupy.ir.kernel import Dependence, Kernel
from hicupy.ir.paths import spell
from hicupy.passes.context import Context


def note_order(kernel: Kernel, context: Context) -> Kernel:
    if not any(map(atomics.is_atomic, kernel.nodes())):
        return kernel
    origins = Origins(kernel)
    order, written = Order(kernel, origins), origins.effects(kernel.body).writes
    names = {
        origins.place_of(c.symbol): spell(c.host) for c in kernel.captures if c.findable or c.kind != "value"
    }
    found: dict[str, Dependence] = {
        name: "values" if place in order.valued else "places" if place in order.affected else "none"
        for place, name in (names | {REACHED: ""}).items()
        if place in written
    }
    return replace(kernel, order=found, is_unordered=bool(order.affected))
