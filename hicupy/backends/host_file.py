"""The user's own text, with directives and regions replaced by calls of the runtime."""

from __future__ import annotations

import os
from itertools import groupby

from hicupy.analysis.calls import callers_closure
from hicupy.backends.auto_host import write_automatic
from hicupy.backends.descriptors import Descriptors, shape_text, site
from hicupy.backends.host_scopes import Scopes
from hicupy.backends.launchers import launcher_name, render_launcher
from hicupy.backends.names import c_string, legal
from hicupy.backends.splice import Splicer
from hicupy.backends.templating import render
from hicupy.ir import types as ty
from hicupy.ir.directives import KERNEL_SIDE, Region, Shape, Transfer, Wait
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.lasting import lasting_shapes
from hicupy.ir.nodes import (
    AddressOf,
    Block,
    Call,
    IndirectCall,
    Node,
    Symbol,
    Var,
)
from hicupy.ir.paths import spell
from hicupy.ir.program import Function, Program, Unit
from hicupy.ir.traverse import contains, find, symbols, walk, walk_outside


class HostFiles:
    """What the units of one program need to know about each other."""

    def __init__(self, program: Program, kernels: list[Kernel], descriptors: Descriptors) -> None:
        self.program, self.kernels, self.descriptors = program, kernels, descriptors
        self.accessors: dict[Unit, list[str]] = {unit: [] for unit in program.units}
        self.arguments = {id(kernel): self._arguments(kernel) for kernel in kernels}
        defined = {function.symbol for function in program.functions()}

        def is_active(node: Node) -> bool:
            unseen = isinstance(node, Call) and node.callee not in defined and not node.callee.system
            return unseen or isinstance(node, Region | Transfer | IndirectCall)

        # The functions that may make or use a device copy.
        self.active = callers_closure(program.functions(), is_active)
        self.defined = defined

    def is_active(self, function: Symbol) -> bool:
        return function in self.active or (function not in self.defined and not function.system)

    def _arguments(self, kernel: Kernel) -> tuple[list[str], list[str]]:
        """The initialisers for a launch, and declarations of the functions that they call."""
        shapes = {shape.variable.expr: shape for shape in kernel.region.shapes}
        named, arguments, declarations = symbols(kernel.region), [], []
        for number, capture in enumerate(kernel.captures):
            first = next(iter(symbols(capture.host)))
            if not first.is_global or (first in named and named[first].type == first.type):
                arguments.append(self.descriptors.argument(capture, shapes, kernel.span))
                continue
            # Only a callee names it, so here it may be hidden, declared later, or in another file.
            owner = self._owner(first)
            name = f"hicupy_argument_{kernel.unit.key}_{legal(kernel.name)}_{number}"
            own_shapes = {shape.variable.expr: shape for shape in owner.shapes}
            argument = self.descriptors.argument(capture, own_shapes, kernel.span)
            self.accessors[owner].append(render("accessor.c", name=name, argument=argument))
            declarations.append(f"hicupy_argument {name}(void);")
            arguments.append(f"{name}()")
        return arguments, declarations

    def _owner(self, symbol: Symbol) -> Unit:
        units = [unit for unit in self.program.units if symbol in unit.declared]
        return next((unit for unit in units if symbol in unit.variables), units[0])

    def render(self, unit: Unit, writer: HostWriter) -> str:
        for shape in unit.shapes:
            writer.file_shape(shape)
        for function in unit.functions.values():
            writer.function(function)
        kernels = [kernel for kernel in self.kernels if kernel.unit is unit]
        return render(
            "host.c",
            declarations=[
                line
                for kernel in kernels
                for line in (*writer.prototypes(kernel), *self.arguments[id(kernel)][1])
            ],
            text=writer.splicer.result(),
            functions=[*self.accessors[unit], *writer.launchers(kernels)],
        )


class HostWriter:
    def __init__(self, files: HostFiles, unit: Unit, text: str) -> None:
        self.files, self.unit, self.descriptors = files, unit, files.descriptors
        self.splicer = Splicer(text)
        self.kernels = {id(kernel.region): kernel for kernel in files.kernels}
        self.has_directives = any(
            contains(f.body, (Region, Transfer, Shape)) for f in unit.functions.values()
        )

    def prototypes(self, kernel: Kernel) -> list[str]:
        return [f"static void {launcher_name(kernel)}(hicupy_region *region);"]

    def launchers(self, kernels: list[Kernel]) -> list[str]:
        return [render_launcher(kernel) for kernel in kernels]

    def file_shape(self, shape: Shape) -> None:
        """Its extents are evaluated at each use."""
        name = shape_text(shape).removesuffix("()")
        code = f"static hicupy_shape {name}(void) {{ return (hicupy_shape){self._shape(shape)}; }}"
        others = [other for other in self.unit.shapes if other.span.start == shape.span.start]
        if shape is others[-1]:
            self.splicer.replace(shape.span, shape.span, code)
        else:
            self.splicer.insert(shape.span.start, code)

    def host_nodes(self, function: Function) -> list[Node]:
        return list(walk_outside(function.body, Region))

    def function(self, function: Function) -> None:
        nodes = self.host_nodes(function)
        for region in find(function.body, Region):
            self.region(self.kernels.get(id(region)), region)
        write_automatic(function, self.splicer, self.descriptors)
        for _, group in groupby(
            (n for n in nodes if isinstance(n, Transfer | Shape)), lambda n: n.span.start
        ):
            self._directive(list(group))
        for wait in (node for node in nodes if isinstance(node, Wait)):
            self.splicer.replace(wait.span, wait.span, "hicupy_wait_for_all();")
        for node in walk(function.body):
            braceless = isinstance(node, Block) and not node.span.token and len(node.body) > 1
            if braceless and contains(node, (Transfer, Shape, Wait, *KERNEL_SIDE)):
                self.splicer.surround(node.span, "{", "}")
        if self.has_directives and self.files.is_active(function.symbol):
            scopes = Scopes(self.splicer, self.descriptors, self.files.kernels, self.files.is_active)
            scopes.guard_locals(function, nodes)
            shapes = [*self.unit.shapes, *(node for node in nodes if isinstance(node, Shape))]
            for call in (node for node in nodes if isinstance(node, Call)):
                scopes.pass_extents(call, shapes)

    def region(self, kernel: Kernel | None, region: Region) -> None:
        # With no kernel yet, the link will compile this file again.
        launch = (
            self.launch(kernel, f"{launcher_name(kernel)}(&hicupy_this)") if kernel else render("deferred.c")
        )
        lasting = [*region.declarations, *map(self._shape_begin, lasting_shapes(region.body))]
        kept = "".join(f"\n{text}" for text in lasting)
        self.splicer.replace(region.span, region.closing, launch.rstrip() + (";" + kept if kept else ""))

    def launch(self, kernel: Kernel, call: str) -> str:
        region = kernel.region
        options = {"NOWAIT": region.nowait, "PRINTS": kernel.prints, "WRITES_REACHED": kernel.writes_reached}
        options["HAS_TILES"] = bool(kernel.tiles)
        return render(
            "region.c",
            site=site(region.span),
            name=c_string(os.fsencode(kernel.title)),
            options=" | ".join(f"HICUPY_{name}" for name, holds in options.items() if holds) or 0,
            grid=[size.text for size in region.grid],
            block=[size.text for size in region.block],
            assertions=[a for capture in kernel.captures if (a := _layout_assertion(capture, region))],
            arguments=self.files.arguments[id(kernel)][0],
            call=call,
        )

    def _shape(self, shape: Shape) -> str:
        variable = shape.variable
        # The struct that holds a member may be gone before the shape's scope ends.
        follows = isinstance(variable.expr, Var) and not variable.expr.symbol.register
        extents = [f"({extent.text})" if "," in extent.text else extent.text for extent in shape.extents]
        pointer = f"&{variable.text}" if follows else variable.text
        return self.descriptors.shape(variable.text, variable.expr.type, extents, pointer, follows)

    def _shape_begin(self, shape: Shape) -> str:
        """The empty statement lets the declaration follow a label."""
        return (
            f"; hicupy_shape {shape_text(shape)} HICUPY_SHAPE_SCOPE = {self._shape(shape)};\n"
            f"hicupy_shape_begin((hicupy_site){site(shape.span)}, &{shape_text(shape)});"
        )

    def _directive(self, parts: list[Transfer | Shape]) -> None:
        span, here = parts[0].span, f"(hicupy_site){site(parts[0].span)}"
        shapes = [part for part in parts if isinstance(part, Shape)]
        if shapes and shapes[0].origin == "declared":
            self.splicer.insert(
                span.end, "".join(f" const hicupy_shape {shape_text(s)} = {self._shape(s)};" for s in shapes)
            )
        elif shapes:
            self.splicer.replace(span, span, "\n".join(map(self._shape_begin, shapes)))
        else:
            self.splicer.replace(
                span, span, self._transfers([part for part in parts if isinstance(part, Transfer)], here)
            )

    def _transfers(self, transfers: list[Transfer], here: str) -> str:
        """Each section is evaluated once, however many actions it has."""
        sections = {id(s): s for transfer in transfers for s in (transfer.section, transfer.to) if s}
        names = {key: f"hicupy_section_{n}" for n, key in enumerate(sections)}
        return render(
            "transfers.c",
            here=here,
            sections=[(names[key], self.descriptors.section(section)) for key, section in sections.items()],
            calls=[
                (f"hicupy_{t.action}{'_to' * bool(t.to)}", [names[id(s)] for s in (t.section, t.to) if s])
                for t in transfers
            ],
        ).rstrip()


def _layout_assertion(capture: Capture, region: Region) -> str:
    """The compiler lays structs out for itself; the host compiler has the last word."""
    if (
        not symbols(capture.host).keys() <= symbols(region).keys()
        or capture.symbol.host_text
        or isinstance(capture.host, AddressOf)
    ):
        return ""
    type, depth = capture.symbol.type, 0
    while isinstance(type, ty.Array | ty.Pointer):
        type, depth = type.element if isinstance(type, ty.Array) else type.target, depth + 1
    if not isinstance(type, ty.Record) or not ty.size_of(type):
        return ""
    value = spell(capture.host) + "[0]" * depth
    last = [m for m in type.fields or () if m.bits is None and not m.anonymous][-1:]
    offsets = [
        f"__builtin_offsetof(__typeof__({value}), {member.name}) == {member.offset}" for member in last
    ]
    return " && ".join([f"sizeof {value} == {type.size}", *offsets])
