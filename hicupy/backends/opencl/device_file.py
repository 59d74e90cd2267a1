"""One file's kernels as OpenCL C. A C compiler reads the same text, and finds their descriptions."""

from __future__ import annotations

import os
from dataclasses import replace

from hicupy.backends.device_file import DeviceFile, heading_of, shielded, thread_bounds, versions
from hicupy.backends.names import c_string
from hicupy.backends.opencl.lowering import lower
from hicupy.backends.opencl.placing import place
from hicupy.backends.opencl.printing import Expressions, FunctionPrinter, builtin_name
from hicupy.backends.opencl.spaces import CONSTANT, Inference
from hicupy.backends.opencl.types import WORDS, Names, Types
from hicupy.backends.templating import render
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Builtin, Cast, Declare, Expr, Intrinsic, Node, Real
from hicupy.ir.program import Function
from hicupy.ir.traverse import find, walk
from hicupy.passes.context import geometry_of

_SEGMENTS = 32  # as in runtime/hicupy_opencl_internal.h
_LOCAL_ALIGNMENT = 16


def render_device_file(regions: list[Kernel]) -> DeviceFile:
    sections = [_Section(part) for region in regions for part in region.parts]
    return DeviceFile(
        render("opencl/kernels.cl", sections=sections, key=regions[0].unit.key, segments=range(_SEGMENTS)), {}
    )


def _block_of(kernel: Kernel) -> list[int]:
    """Empty if the launcher works it out."""
    if kernel.launch:
        sizes = list(kernel.launch.threads)
    else:
        geometry = geometry_of(kernel)
        sizes = [geometry.thread_count(axis) for axis in geometry.block_axes]
    constants = [build.constant(size) or 0 for size in sizes]
    return [*constants, 1, 1, 1][:3] if all(constants) else []


def _is_pun(node: Node) -> bool:
    """A cast of the user's through which memory may be read as another type."""
    match node:
        case Cast(ty.Pointer(seen), Expr(ty.Pointer(held))) if node.span.file:
            return ty.element_of(seen) != ty.element_of(held) and (ty.size_of(seen) or 1) > 1
    return False


class _Section:
    """A kernel with all that it uses, so that the device builds only those that a run launches."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.lowered = kernel, lower(kernel)
        *callees, main = place(
            Inference(
                self.lowered.main, self.lowered.functions, (t.symbol for t in self.lowered.statics.tables)
            )
        )
        self.nodes = list(walk(s for function in (*callees, main) for s in function.body))
        self.names = Names(WORDS | {builtin_name(n.name) for n in self.nodes if isinstance(n, Intrinsic)})
        self.types = Types(any(map(_is_pun, kernel.nodes())))
        self.expressions = Expressions(self.names, self.types)
        self.helpers = self.expressions.helpers

        self.name = self.names.declare(
            main, f"{kernel.name}_{kernel.launch.role if kernel.launch else 'kernel'}"
        )
        self.tables = [
            self._printer(ty.VOID).declaration(table, CONSTANT) for table in self.lowered.statics.tables
        ]
        self.functions = [*map(self._callee, callees), self._main(main)]
        self.records = self.types.render()
        self.shielded = shielded((self.names.used | self.types.tags.used | self.types.members) - WORDS)

        self.exports = list(versions(kernel))
        self.file, self.region = (c_string(os.fsencode(text)) for text in (kernel.span.file, kernel.title))
        self.most_threads, self.least_blocks = thread_bounds(kernel)
        shared = (node.symbol for node in find(main.body, Declare) if node.symbol.storage == "shared")
        self.local_bytes = sum(
            ty.round_up(ty.size_of(symbol.type) or 0, _LOCAL_ALIGNMENT) for symbol in shared
        )
        # A device without `double` takes 0.5 for a float.
        computed = {node.type for node in self.nodes if isinstance(node, Expr) and not isinstance(node, Real)}
        self.uses_double = bool(computed & {ty.DOUBLE, ty.Complex(ty.DOUBLE)})

    def _printer(self, result: ty.Type) -> FunctionPrinter:
        kernel = replace(self.kernel, restricted=self.lowered.restricted, read_only=self.lowered.read_only)
        return FunctionPrinter(kernel, self.expressions, result)

    def _callee(self, function: Function) -> str:
        assert isinstance(signature := function.symbol.type, ty.Signature)
        self.types.require(signature.result)
        # None of OpenCL's many functions ends so.
        name = self.expressions.functions[function.symbol] = self.names.declare(
            function.symbol, f"{function.symbol.name}_"
        )
        printer = self._printer(signature.result)
        with self.names.scope():
            parameters = heading_of(
                name + " " * 30, [printer.parameter(p) for p in function.parameters] or ["void"]
            )
            heading = "static " + self.types.declaration(signature.result, name + parameters)
            span = function.span._replace(line=max(1, function.span.line - 1))
            return printer.function(heading, function.body, span, signature.result != ty.VOID)

    def _main(self, main: Function) -> str:
        printer, builtins = (
            self._printer(ty.VOID),
            {n.name for n in self.nodes if isinstance(n, Builtin | Intrinsic)},
        )
        with self.names.scope():
            parameters = [printer.parameter(parameter) for parameter in main.parameters]
            first = ["__local char *hicupy_shared = (__local char *)hicupy_tiles;"] * (
                "hicupy_shared" in builtins
            )
            text = printer.function("\0", main.body, main.span, first=first)
        hidden = {
            "C": "__constant char *hicupy_constant_memory" * ("hicupy_constant_memory" in builtins),
            "T": "__local uint4 *hicupy_tiles, long hicupy_shared_bytes" * bool(first),
            "S": "__local uint4 *hicupy_scratch"
            * bool(self.helpers.scratch_bytes or self.helpers.scratch_bytes_each),
            "M": "HICUPY_SEGMENTS" * self.lowered.roams,
        }
        self.letters = self.lowered.letters + "".join(letter for letter in hidden if hidden[letter])
        block = ", ".join(map(str, _block_of(self.kernel)))
        start = f"__kernel {f'__attribute__((reqd_work_group_size({block}))) ' * bool(block)}void {self.name}"
        return text.replace("\0", start + heading_of(start, [*parameters, *filter(None, hidden.values())]), 1)
