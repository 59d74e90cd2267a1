"""The C function that works out a kernel's parameters and starts it."""

import os
from functools import reduce

from hicupy.backends.cxx_expressions import Expressions
from hicupy.backends.cxx_types import Types
from hicupy.backends.device_file import versions
from hicupy.backends.names import Names, c_string, legal
from hicupy.backends.templating import render
from hicupy.ir import types as ty
from hicupy.ir.geometry import GRID_LIMITS
from hicupy.ir.kernel import Kernel, Parameter
from hicupy.ir.nodes import Expr, Launched, Var
from hicupy.ir.traverse import walk
from hicupy.passes.context import geometry_of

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

    def __init__(self, kernel: Kernel) -> None:
        self.names = Names(["region", "parameters", "plan", "grid", "kernel"])
        self.printer = Expressions(self.names, Types())
        self.numbers = {capture.symbol: number for number, capture in enumerate(kernel.captures)}
        self.lines: list[str] = []

    def text(self, expr: Expr) -> str:
        for node in walk(expr):
            if isinstance(node, Launched) and node not in self.names:
                self._declare(node, node.name, node.type, self.text(node.value))
            elif isinstance(node, Var) and node.symbol not in self.names:
                given = (
                    f"*({_c_type(node.type)} *)hicupy_value_of(region, {self.numbers[node.symbol]}).address"
                )
                self._declare(node.symbol, node.symbol.name, node.type, given)
        return self.printer.text(expr).replace("(bool)", "(_Bool)")

    def _declare(self, owner: object, name: str, type: ty.Type, value: str) -> None:
        self.lines.append(f"{_c_type(type)} {self.names.declare(owner, name)} = {value}")

    def parameter(self, parameter: Parameter) -> str:
        if parameter.value is None:
            return f"hicupy_{_SOURCES[parameter.source]}(region, {parameter.number})"
        name = self.text(Launched(parameter.symbol.type, parameter.value, parameter.symbol.name))
        return f"{{&{name}, sizeof {name}}}"

    def is_usual(self, parameter: Parameter) -> str:
        if parameter.value is None:
            return f"grid[{parameter.number}] <= {GRID_LIMITS[parameter.number]}"
        return f"{self.names[Launched(parameter.symbol.type, parameter.value, '')]} == {parameter.usual}"


def _c_type(type: ty.Type) -> str:
    assert isinstance(type, ty.Int)
    return "_Bool" if type == ty.BOOL else type.name


def _sizes(space: str, axes: list[range]) -> list[str]:
    products = [
        reduce("hicupy_times({}, {})".format, (f"region->{space}[{d}]" for d in axis)) for axis in axes
    ]
    return [*products, "1", "1"][:3]


def render_launcher(kernel: Kernel, exported: bool = False) -> str:
    values, geometry = _Values(kernel), geometry_of(kernel)
    parameters = [values.parameter(parameter) for parameter in kernel.parameters]
    is_usual = " && ".join(values.is_usual(p) for p in kernel.parameters if p.usual is not None)
    tiles = ", ".join(dict.fromkeys(f"'{tile.name}'" for tile in kernel.tiles))
    return render(
        "launcher.c",
        linkage="" if exported else "static ",
        name=launcher_name(kernel),
        kernels=list(versions(kernel)),
        is_usual=is_usual,
        shared=values.text(kernel.shared_bytes) if kernel.shared_bytes else "0",
        values=values.lines,
        parameters=parameters,
        grid=_sizes("grid", geometry.grid_axes),
        block=_sizes("block", geometry.block_axes),
        tiles=c_string(os.fsencode(tiles)),
    )
