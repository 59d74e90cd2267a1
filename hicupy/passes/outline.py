"""Decide what each outside variable becomes in the kernel: a value, a private, or device memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Literal

from hicupy.analysis.flow import Flow, Path, path_of
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins, addressed_in, free_variables
from hicupy.analysis.reducible import clause_hint
from hicupy.analysis.scratch import Scratch, as_scratch
from hicupy.diagnostics import Span
from hicupy.ir import atomics, build
from hicupy.ir import types as ty
from hicupy.ir.directives import Broken, Partition, SharedAlloc, Singular
from hicupy.ir.kernel import Capture, Kernel
from hicupy.ir.nodes import AddressOf, Declare, Eval, Intrinsic, Node, Stmt, Symbol, Var
from hicupy.ir.paths import spell
from hicupy.ir.sequential import outermost_only
from hicupy.ir.traverse import contains, find, symbols, walk
from hicupy.passes.context import Context

# Larger structs go through memory, since a kernel's parameters are limited to 4 KiB.
_LARGEST_VALUE = 256
_LARGEST_PRIVATE = 64 << 10


def outline(kernel: Kernel, context: Context) -> Kernel:
    outliner = _Outliner(kernel, context)
    for symbol, use in free_variables(kernel).items():
        outliner.classify(symbol, use.span if use.span.file else kernel.span)
    privates = frozenset(outliner.privates)
    body = (*(Declare(symbol) for symbol in outliner.privates), *outliner.prologue, *kernel.body)
    # A size is of no use in a proof if the kernel may see another value of its variables.
    doubtful = {
        c.symbol for c in outliner.captures if c.kind != "value" or context.host.directives_for(c.host)
    }
    grid, block = (
        tuple(
            size if doubtful.isdisjoint(symbols(size)) else build.var(Symbol("size", size.type))
            for size in sizes
        )
        for sizes in (kernel.grid, kernel.block)
    )
    captures = tuple(outliner.captures)
    kernel = replace(kernel, body=body, captures=captures, privates=privates, grid=grid, block=block)
    return without_statics(kernel, privates)


def without_statics(kernel: Kernel, own: Iterable[Symbol]) -> Kernel:
    """A kernel's `own` variables and its arguments are new in each launch, though the host's are `static`."""
    copied = (*own, *(capture.symbol for capture in kernel.captures if capture.kind != "object"))
    twins = {s: replace(s, storage="local", value=None) for s in copied if s.storage == "static"}
    if not twins:
        return kernel

    def swap(node: Node) -> Node:
        if isinstance(node, Var | Declare) and node.symbol in twins:
            return replace(node, symbol=twins[node.symbol])
        return node

    return replace(
        kernel.rewritten(swap),
        captures=tuple(replace(c, symbol=twins.get(c.symbol, c.symbol)) for c in kernel.captures),
        privates=frozenset(twins.get(symbol, symbol) for symbol in kernel.privates),
    )


def _report_shared(
    capture: Capture, scratch: Scratch, reason: str, say: Callable[[str, Span, str, str], None]
) -> None:
    subject = "every iteration uses" if scratch.certain else "iterations may use"
    message = f"{subject} the same elements of '{spell(capture.host)}', which cannot be private: {reason}"
    say("shared-scratch", capture.span, message, "declare a small array of constant size inside the loop")


class _Outliner:
    def __init__(self, kernel: Kernel, context: Context) -> None:
        self.kernel, self.context = kernel, context
        self.origins = Origins(kernel)
        self.written = self.origins.effects(kernel.body).writes
        self.addressed = addressed_in(kernel.nodes())
        self.tiled = {s for node in find(kernel.body, SharedAlloc) for s in symbols(node.section.variable)}
        self.broken = contains(kernel.body, Broken)
        self.loops = list(find(kernel.body, Partition))
        self.atomic = {
            place
            for node in kernel.nodes()
            if atomics.is_atomic(node)
            for place in self.origins.pointees(node.arguments[0])
        }
        # Without a geometry, an inner loop that fills a private array is not divided.
        self.divided = kernel if kernel.has_geometry else replace(kernel, body=outermost_only(kernel.body))
        self.captures: list[Capture] = []
        self.privates: list[Symbol] = []
        self.prologue: list[Stmt] = []

    @cached_property
    def flow(self) -> Flow:
        return kernel_flow(self.kernel, self.origins)

    def classify(self, symbol: Symbol, span: Span) -> None:
        path = self.kernel.paths.get(symbol, build.var(symbol))
        if symbol.host_text or isinstance(path, AddressOf | Intrinsic):
            self.captures.append(Capture(symbol, "value", path, span, findable=False))
            return
        if symbol.storage == "external" and (
            ty.size_of(symbol.type) is None or not self._is_declared(symbol)
        ):
            self.context.program.search(symbol.name)
        host = self.context.host
        constant = host.is_constant(self.kernel.host, self.kernel.region, path)
        kind: Literal["pointer", "value"] = "pointer" if ty.is_data_pointer(symbol.type) else "value"
        capture = Capture(symbol, kind, path, span, findable=host.may_have_copy(path), constant=constant)
        large = (ty.size_of(symbol.type) or 0) > _LARGEST_VALUE
        if kind == "pointer":
            self._check_target(capture)
        if self._is_accumulated(capture):
            if (owner := build.root(path)) and owner.register:
                message = (
                    f"'{owner.name}' is declared 'register', so the kernel cannot store its result there"
                )
                self.context.report.error("unsupported", span, message, "drop the 'register'")
            self.captures.append(replace(capture, kind="object"))
        elif isinstance(symbol.type, ty.Array):
            self._array(replace(capture, kind="object"))
        elif symbol in self.written and not (constant and kind == "value"):
            self._written(replace(capture, kind="object") if large else capture)
        else:
            # Where an address may be compared or written through, there must be just one.
            whole = build.root(path)
            aliased = host.directives_for(path) and (symbol in self.addressed or whole in host.escaped)
            in_memory = kind == "value" and (large or aliased or symbol in self.written)
            self.captures.append(replace(capture, kind="object") if in_memory else capture)

    def _is_accumulated(self, capture: Capture) -> bool:
        """Whether reductions or atomics gather a result in it, which makes it one object for all threads."""
        symbol = capture.symbol
        reducing = [
            loop
            for loop in self.loops
            if any(symbol in self.origins.covered(r.section) for r in loop.reductions)
        ]
        is_array = isinstance(symbol.type, ty.Array)
        if not (reducing or (symbol in self.atomic and not is_array)) or symbol in self.tiled:
            return False
        inner = {id(node) for loop in reducing for node in find(loop.body, Partition)}
        around = [
            loop
            for loop in self.loops
            if id(loop) not in inner and all(loop is not other for other in reducing)
            if symbol in self.origins.effects(loop.body).writes
        ]
        if any(is_array or not self.flow.is_read(self.flow.before(loop.body[0]), symbol) for loop in around):
            return False  # each iteration may have its own
        if not self.kernel.block or is_array:
            return True
        if reducing:
            # Where each block runs the whole loop, each thread can have the result.
            spans_blocks = any(loop.over_block for loop in find(reducing, Partition))
            return spans_blocks or bool(around or self._read_later(capture, scratch=False))
        return self.flow.is_read(self.flow.entry, symbol)

    def _is_declared(self, symbol: Symbol) -> bool:
        return symbol in symbols(self.kernel.region) or any(
            symbol in unit.declared for unit in self.context.program.units
        )

    def _check_target(self, pointer: Capture) -> None:
        """Working space behind a pointer stays shared, since other names may lead to it."""
        target = self.origins.place_of(pointer.symbol)
        if target not in self.written or pointer.symbol in self.tiled | self.written:
            return
        scratch = as_scratch(target, self.divided, self.origins)
        if scratch and scratch.certain and scratch.confined:
            _report_shared(pointer, scratch, "it is a pointer", self.context.report.warning)

    def _array(self, capture: Capture) -> None:
        symbol = capture.symbol
        scratch = symbol in self.written - self.tiled and as_scratch(symbol, self.divided, self.origins)
        if scratch and self._can_be_private(capture, scratch):
            self._privatise(capture)
        else:
            self.captures.append(capture)

    def _can_be_private(self, capture: Capture, scratch: Scratch) -> bool:
        """Says why not, unless the array is a result, whose elements the user promises to be distinct."""
        size, report = ty.size_of(capture.symbol.type), self.context.report
        read = self._read_later(capture, scratch=not self.context.host.directives_for(capture.host))
        aliased = False
        if not scratch.certain:
            if read:
                return False
            read = self._read_later(capture, scratch=False)
            whole = build.root(capture.host)
            if whole and whole in self.context.host.addressed and whole.storage != "local":
                # A caller may have passed it in, so that it is read under a parameter's name.
                aliased = any(ty.holds_pointers(p.type) for p in self.kernel.host.parameters)
        if read:
            reason = f"line {read.line} reads it"
        elif aliased:
            reason = "a pointer parameter may lead to it"
        elif not scratch.confined:
            reason = "one thread may read what another wrote"
        elif size and size <= _LARGEST_PRIVATE:
            return True
        else:
            reason = f"it is over {_LARGEST_PRIVATE >> 10} KiB" if size else "its size is not a constant"
        say = report.error if scratch.certain and scratch.confined and not read else report.warning
        _report_shared(capture, scratch, reason, say)
        return False

    def _privatise(self, capture: Capture) -> None:
        """Each thread gets its own, starting from what the host has."""
        symbol, span = capture.symbol, self.kernel.span
        initial = Symbol(f"{symbol.name}_initial", symbol.type)
        self.prologue.append(build.copy(build.var(symbol), build.var(initial), span))
        self.privates.append(symbol)
        self.captures.append(replace(capture, symbol=initial, kind="object"))

    def _written(self, capture: Capture) -> None:
        symbol, host = capture.symbol, self.context.host
        pointer = capture.kind == "pointer"
        allocated = not pointer and any(t.action == "alloc" for t in host.directives_for(capture.host))
        divided = [
            n
            for n in walk(self.kernel.body)
            if isinstance(n, Partition | Singular) and symbol in self.origins.effects(n).writes
        ]
        undivided = walk(self.kernel.body, skip=lambda node: isinstance(node, Partition))
        per_iteration = not any(
            isinstance(n, Eval) and symbol in self.origins.effects(n).writes for n in undivided
        )
        read = self._read_later(capture, scratch=per_iteration and not allocated)
        told = [node for node in divided if self.flow.is_read(self.flow.after(node), symbol)]
        indexes = any(isinstance(node, Partition) and build.root(node.index) is symbol for node in divided)
        if read and (indexes or not capture.findable or (pointer and isinstance(capture.host, Var))):
            self._refuse_result(symbol, read, countable=not indexes and not pointer)
            self.privates.append(symbol)
        elif read or (allocated and told and not indexes):
            self.captures.append(replace(capture, kind="object", needs_copy=True, constant=False))
        elif not self.flow.is_read(self.flow.entry, symbol):
            self.privates.append(symbol)
        elif capture.kind == "object":
            self._privatise(capture)
        else:
            self.captures.append(capture)

    def _read_later(self, capture: Capture, scratch: bool) -> Span | None:
        whole = build.root(capture.host)
        if whole is None:
            return capture.span
        self.context.find_readers(self.kernel.host, whole)
        paths = self._written_paths(capture.symbol) if whole is capture.symbol else [path_of(capture.host)[0]]
        reads = (
            self.context.host.read_after(self.kernel.host, self.kernel.region, whole, p, scratch)
            for p in paths
        )
        return next(filter(None, reads), None)

    def _written_paths(self, symbol: Symbol) -> list[Path]:
        points = (
            point for point in self.flow.points if point.symbol is symbol and point.event in ("set", "change")
        )
        return list(dict.fromkeys(point.path for point in points)) if not symbol.is_global else [()]

    def _refuse_result(self, symbol: Symbol, read: Span, countable: bool) -> None:
        if self.broken:
            return
        writes = [p.node for p in self.flow.points if p.symbol is symbol and p.event in ("set", "change")]
        span = next((node.span for node in writes if node and node.span.file), self.kernel.span)
        name = spell(self.kernel.paths.get(symbol, build.var(symbol)))
        message = f"kernel '{self.kernel.name}' writes '{name}', which line {read.line} may read afterwards"
        hint = f"set '{name}' again after the kernel, or use another variable in it"
        if countable:
            loop = next((n for n in find(self.kernel.body, Partition) if symbol in symbols(n)), None)
            hint = (
                f"{clause_hint(symbol, name, loop, self.kernel, self.origins)} to the partitioned loop; "
                f"otherwise use 'global alloc {name} copyin' and 'global copyout {name}'"
            )
        self.context.report.error("result-without-copy", span, message, hint)
