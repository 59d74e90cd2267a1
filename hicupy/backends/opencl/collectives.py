"""What all threads of a block do together, as steps in local memory with barriers between them.

Nothing here depends on warps. The steps are helpers in templates/opencl/blocks.cl.j2.
"""

import re

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier
from hicupy.ir.nodes import Body, Builtin, Declare, Eval, Expr, If, Intrinsic, Node, Stmt, StmtExpr
from hicupy.passes.qualifiers import is_barrier
from hicupy.passes.reductions import IS_FIRST_THREAD

_THREAD, _THREADS = (Builtin(ty.UINT, f"hicupy::thread_{word}()") for word in ("number", "count"))
_EXTREMES = {"least_in_block": "Min", "most_in_block": "Max"}
_WAIT = Barrier()


def _step(name: str, *arguments: Expr) -> Eval:
    return Eval(Intrinsic(ty.VOID, f"hicupy::{name}", arguments, pure=False))


def _first_tells(value: Expr) -> If:
    return If(IS_FIRST_THREAD, (_step("tell", value),))


def lower_collective(node: Node) -> Node:
    if not isinstance(node, Intrinsic) or not is_barrier(node):
        return node
    name, *options = re.findall(r"\w+", node.name.replace("hicupy::", ""))
    bound = [build.bind("offered", argument, node.span) for argument in node.arguments]
    value, *rest = (argument for _, argument in bound)
    result: Expr = Intrinsic(node.type, "hicupy::told", (build.const(0),), pure=False)
    steps: Body
    match name:
        case "__syncthreads_or":
            steps = (_first_tells(build.const(0)), _WAIT, If(value, (_step("tell", build.const(1)),)), _WAIT)
        case "from_first":
            steps = (_first_tells(value), _WAIT)
        case "is_last_block":
            steps = (
                _WAIT,
                _first_tells(Intrinsic(node.type, "hicupy::arrives_last", (value, *rest), False)),
                _WAIT,
            )
        case "reduce_to_first":
            steps, result = (_step("offer", value), _WAIT), _gathered(options[0], value, *rest)
        case _:
            size = rest[0] if rest else _THREADS
            rank = build.binary("%", _THREAD, size) if rest else _THREAD
            gathered = _gathered(_EXTREMES.get(name) or options[0], value, rank, size, build.const(1))
            steps = (_step("offer", value), _WAIT, Eval(gathered), _WAIT)
            result = Intrinsic(node.type, "hicupy::told", (build.sub(_THREAD, rank),), pure=False)
    kept = build.temporary("agreed", node.type)
    named: list[Stmt] = [declaration for declared, _ in bound for declaration in declared]
    return StmtExpr(
        node.type, (*named, *steps, Declare(kept, result), _WAIT), build.var(kept), span=node.span
    )


def _gathered(combiner: str, value: Expr, *group: Expr) -> Expr:
    numbers = (build.cast(number, ty.INT) for number in group)
    return Intrinsic(value.type, f"hicupy::gather<{combiner}>", (value, *numbers), pure=False)
