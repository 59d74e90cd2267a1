"""The C function that works out a kernel's parameters and starts it."""

import os
import re
from collections.abc import Iterable
from functools import reduce

from hicupy.backends.cxx_expressions import Expressions
from hicupy.backends.cxx_statements import FunctionPrinter
from hicupy.backends.cxx_types import Types
from hicupy.backends.device_file import versions
from hicupy.backends.names import Names, c_string, legal
from hicupy.backends.templating import render
from hicupy.diagnostics import Span
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.geometry import GRID_LIMITS
from hicupy.ir.kernel import Capture, Kernel, Parameter
from hicupy.ir.launcher import Start, argument
from hicupy.ir.nodes import Builtin, Declare, Expr, Intrinsic, Launched, Stmt, Symbol, Var
from hicupy.ir.traverse import walk
from hicupy.passes.context import geometry_of

_IN_C = {"bool": "_Bool", "true": "1", "false": "0"}
_SOURCES = {
    "argument": "value_of",
    "bounds": "bounds_of",
    "constant": "constant_of",
    "first_block": "first_block",
}


def launcher_name(kernel: Kernel) -> str:
    return f"hicupy_launch_{kernel.unit.key}_{legal(kernel.name)}"


class _Values:
    """The launcher's own variables, declared as they come to be needed."""

    def __init__(self, captures: Iterable[Capture], printer: Expressions, known: Iterable[Expr] = ()) -> None:
        self.printer, self.known = printer, set(known)
        self.sources = {
            c.symbol: c.given.value
            if c.given
            else argument(n if c.argument is None else c.argument, c.symbol.type)
            for n, c in enumerate(captures)
        }
        self.lines: list[str] = []

    def text(self, expr: Expr) -> str:
        for node in walk(expr):
            if isinstance(node, Launched) and node not in self.known:
                self._declare(node, node, node.name, node.value)
            elif isinstance(node, Var) and node not in self.known and node.symbol in self.sources:
                self._declare(node, node.symbol, node.symbol.name, self.sources[node.symbol])
        return self.printer.text(expr)

    def _declare(self, node: Expr, owner: object, name: str, value: Expr) -> None:
        text = self.text(value)
        self.known.add(node)
        self.lines.append(f"{_c_type(node.type)}{self.printer.names.declare(owner, name)} = {text}")

    def parameter(self, parameter: Parameter) -> str:
        if parameter.value is None:
            return f"hicupy_{_SOURCES[parameter.source]}(region, {parameter.number})"
        name = self.text(Launched(parameter.symbol.type, parameter.value, parameter.symbol.name))
        return f"{{&{name}, sizeof {name}}}"

    def is_usual(self, parameter: Parameter) -> str:
        if parameter.value is None:
            return f"grid[{parameter.number}] <= {GRID_LIMITS[parameter.number]}"
        return f"{self.text(Launched(parameter.symbol.type, parameter.value, ''))} == {parameter.usual}"

    def start(self, kernel: Kernel, grid: list[str], block: list[str]) -> list[str]:
        parameters = [self.parameter(parameter) for parameter in kernel.parameters]
        is_usual = " && ".join(self.is_usual(p) for p in kernel.parameters if p.usual is not None)
        tiles = ", ".join(dict.fromkeys(f"'{tile.name}'" for tile in kernel.tiles))
        return render(
            "start.c",
            kernels=list(versions(kernel)),
            is_usual=is_usual,
            role=kernel.launch and kernel.launch.role,
            shared=self.text(kernel.shared_bytes) if kernel.shared_bytes else "0",
            values=self.lines,
            parameters=parameters,
            grid=[*grid, "1", "1"][:3],
            block=[*block, "1", "1"][:3],
            tiles=c_string(os.fsencode(tiles)),
        ).splitlines()


def _c_type(type: ty.Type) -> str:
    """The launcher has no use for what a pointer leads to."""
    return f"{type.name} " if isinstance(type, ty.Int) else "char *"


class _StepPrinter(FunctionPrinter):
    """The sequential control of a kernel without a geometry."""

    def _mark(self, span: Span) -> None:
        """The launcher has no lines in the user's file."""

    def _statement(self, node: Stmt) -> None:
        if isinstance(node, Start):
            self._start([self.kernel.stages[number] for number in node.stages])
        else:
            super()._statement(node)

    def _start(self, stages: list[Kernel]) -> None:
        self._emit("{")
        self.depth += 1
        with self.names.scope():
            captures = [capture for stage in stages for capture in stage.captures]
            common = _Values(captures, self.expressions, map(build.var, self.variables))
            conditions = [common.text(self._condition(stage, stage is stages[-1])) for stage in stages]
            for line in common.lines:
                self._emit(line + ";")
            for number, (stage, condition) in enumerate(zip(stages, conditions, strict=True)):
                self._emit("} else " * bool(number) + f"if ({condition}) " * (condition != "1") + "{")
                with self.names.scope():
                    self._launch(stage, _Values(captures, self.expressions, common.known))
            self._emit("}")
        self.depth -= 1
        self._emit("}")

    def _condition(self, stage: Kernel, is_last: bool) -> Expr:
        """A version that the device has no room for leaves the work to the next."""
        assert (launch := stage.launch)
        if is_last or not self.kernel.unit.settings.portable:
            return launch.condition
        kernel = Builtin(ty.VOID_POINTER, f"&{list(versions(stage))[-1]}")
        fits = Intrinsic(ty.INT, "hicupy_fits", (kernel, build.product(launch.threads)))
        return build.conjunction([launch.condition, fits])

    @property
    def variables(self) -> list[Symbol]:
        return [step.symbol for step in self.kernel.steps if isinstance(step, Declare)]

    def _launch(self, stage: Kernel, values: _Values) -> None:
        assert stage.launch
        grid, block = [values.text(stage.launch.blocks)], [values.text(n) for n in stage.launch.threads]
        for line in values.start(stage, grid, block):
            self._emit("    " + line)


def _sizes(space: str, axes: list[range]) -> list[str]:
    return [reduce("hicupy_times({}, {})".format, (f"region->{space}[{d}]" for d in axis)) for axis in axes]


def render_launcher(kernel: Kernel, exported: bool = False) -> str:
    printer = Expressions(Names(["region", "parameters", "plan", "grid", "kernel"]), Types())
    if kernel.has_geometry:
        geometry = geometry_of(kernel)
        sizes = _sizes("grid", geometry.grid_axes), _sizes("block", geometry.block_axes)
        lines = [
            "{",
            *("    " + line for line in _Values(kernel.captures, printer).start(kernel, *sizes)),
            "}",
        ]
    else:
        lines = _StepPrinter(kernel, printer).function("", kernel.steps, kernel.span).splitlines()[1:]
    text = render(
        "launcher.c",
        linkage="" if exported else "static ",
        name=launcher_name(kernel),
        kernels=[name for part in kernel.parts for name in versions(part)],
        is_staged=len(kernel.parts) > 1,
        lines=lines,
    )
    return re.sub(r"\b(bool|true|false)\b", lambda word: _IN_C[word[0]], text)
