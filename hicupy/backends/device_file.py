"""One file's kernels as CUDA C++. Both back ends compile this text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from hicupy.backends.cxx_expressions import Expressions
from hicupy.backends.cxx_statements import FunctionPrinter
from hicupy.backends.cxx_types import Types
from hicupy.backends.names import Names, legal
from hicupy.backends.templating import render
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.frozen import frozen
from hicupy.ir.geometry import MAX_THREADS
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Intrinsic, Symbol
from hicupy.ir.program import Function
from hicupy.passes.context import geometry_of
from hicupy.passes.qualifiers import has_barriers

_WIDTH = 110


def namespace_of(kernel: Kernel) -> str:
    return f"file_{kernel.unit.key}"


class Version(NamedTuple):
    """A kernel's template arguments, in C++ and as they are mangled."""

    written: str = ""
    mangled: str = ""


def versions(kernel: Kernel) -> dict[str, Version]:
    """The general version, then the usual one if there is one, by exported name."""
    stage = f"_{kernel.launch.role}" if kernel.launch else ""
    name = f"hicupy_kernel{stage}_{kernel.unit.key}_{legal(kernel.name)}"
    if not kernel.has_usual_version:
        return {name: Version()}
    return {name: Version("<false>", "ILb0EE"), f"{name}__usual": Version("<true>", "ILb1EE")}


@frozen
class _Export:
    symbol: str
    function: str
    barriers: str
    together: str


@frozen
class DeviceFile:
    text: str
    function_names: dict[str, str]  # in C++, by exported name


def render_device_file(regions: list[Kernel]) -> DeviceFile:
    kernels = [part for region in regions for part in region.parts]
    called = {node.name for kernel in kernels for node in kernel.nodes() if isinstance(node, Intrinsic)}
    names, types = Names(called), Types()
    named = [(k, names.declare(id(k), k.name + (f"_{k.launch.role}" if k.launch else ""))) for k in kernels]
    functions = _Functions(names, types)
    bodies = [_kernel(kernel, name, functions.add(kernel)) for kernel, name in named]
    constants = any(capture.constant for kernel in kernels for capture in kernel.captures)
    text = render(
        "kernels.cu",
        namespace=namespace_of(regions[0]),
        shielded=shielded(names.used | types.tags.used | types.members),
        records=types.render(),
        constants=constants,
        prototypes=functions.prototypes,
        functions=[*functions.definitions.values(), *bodies],
        exports=[export for kernel, name in named for export in _exports(kernel, name)],
    )
    return DeviceFile(text, {symbol: name for kernel, name in named for symbol in versions(kernel)})


def _exports(kernel: Kernel, name: str) -> list[_Export]:
    flags = [
        str(flag).lower() for flag in (has_barriers(kernel), bool(kernel.launch and kernel.launch.together))
    ]
    return [_Export(symbol, name + version.written, *flags) for symbol, version in versions(kernel).items()]


def heading_of(start: str, parameters: list[str]) -> str:
    line = f"({', '.join(parameters)})"
    return line if len(start) + len(line) <= _WIDTH else "(\n    " + ",\n    ".join(parameters) + ")"


def shielded(names: Iterable[str]) -> list[str]:
    """The device's headers bring in macros that the user's file did not have."""
    return sorted(name for name in names if re.fullmatch(r"[A-Z]\w*[A-Z_]\w+", name))


def thread_bounds(kernel: Kernel) -> tuple[int, int]:
    """The most threads in a block, and how many blocks should fit on a multiprocessor, or 0."""
    if launch := kernel.launch:
        return launch.most_threads, launch.least_blocks
    return min(build.constant(geometry_of(kernel).thread_count()) or MAX_THREADS, MAX_THREADS), 0


def _kernel(kernel: Kernel, name: str, expressions: Expressions) -> str:
    bounds = ", ".join(str(bound) for bound in thread_bounds(kernel) if bound)
    start = f"__global__ void __launch_bounds__({bounds}) {name}"
    printer = FunctionPrinter(kernel, expressions)
    with expressions.names.scope():
        parameters = [printer.parameter(parameter.symbol) for parameter in kernel.parameters]
        text = printer.function(start + heading_of(start, parameters), kernel.body, kernel.span)
    return "template <bool hicupy_usual>\n" * kernel.has_usual_version + text


class _Functions:
    """Kernels share their callees where those come out the same."""

    def __init__(self, names: Names, types: Types) -> None:
        self.names, self.types = names, types
        self.definitions: dict[str, str] = {}
        self.prototypes: list[str] = []

    def add(self, kernel: Kernel) -> Expressions:
        expressions = Expressions(self.names, self.types)
        printed = self._print_all(
            kernel, expressions, {f.symbol for f in kernel.functions if f.symbol not in self.names}
        )
        if any(self.definitions.get(name, text) != text for name, (_, text) in printed.items()):
            unsettled = {symbol for symbol, name in expressions.functions.items() if name in self.definitions}
            printed = self._print_all(kernel, expressions, unsettled)
        for name, (prototype, text) in printed.items():
            self.prototypes += [] if name in self.definitions else [prototype]
            self.definitions[name] = text
        return expressions

    def _print_all(
        self, kernel: Kernel, expressions: Expressions, fresh: set[Symbol]
    ) -> dict[str, tuple[str, str]]:
        for symbol in (function.symbol for function in kernel.functions):
            expressions.functions[symbol] = (
                self.names.declare(symbol, symbol.name) if symbol in fresh else self.names[symbol]
            )
        return {
            expressions.functions[f.symbol]: self._print(f, kernel, expressions) for f in kernel.functions
        }

    def _print(self, function: Function, kernel: Kernel, expressions: Expressions) -> tuple[str, str]:
        assert isinstance(signature := function.symbol.type, ty.Signature)
        printer, name = FunctionPrinter(kernel, expressions), expressions.functions[function.symbol]
        self.types.require(signature.result)
        with self.names.scope():
            parameters = heading_of(
                name + " " * 30, [printer.parameter(parameter) for parameter in function.parameters]
            )
            heading = "static __device__ " + self.types.declaration(signature.result, name + parameters)
            span = function.span._replace(line=max(1, function.span.line - 1))
            return heading, printer.function(heading, function.body, span, signature.result != ty.VOID)
