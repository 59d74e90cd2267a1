"""Replace `1 / sqrtf(x)` by one operation that gives the same bits."""

import re

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Binary, Cast, Expr, Intrinsic, Node, Real
from hicupy.rules.journal import Journal


def fuse_inverse_roots(kernel: Kernel, journal: Journal) -> Kernel:
    if kernel.unit.settings.reassociate:  # under fast maths, nvcc makes one instruction of it
        return kernel

    def fuse(node: Node) -> Node:
        match node:
            case Binary(ty.FLOAT, "/", one, Intrinsic(name="sqrtf") as root) if _is_one(one):
                if journal.allows("inverse-root", root.span):
                    journal.applied("inverse-root", root.span, "the root and the division need no branches")
                    return Intrinsic(ty.FLOAT, "hicupy::inverse_root", root.arguments, span=root.span)
        return node

    return kernel.rewritten(fuse)


def _is_one(value: Expr) -> bool:
    if isinstance(value, Cast):
        return _is_one(value.operand)
    if isinstance(value, Real):
        return re.fullmatch(r"1\.0*[fF]?", value.text) is not None
    return build.constant(value) == 1
