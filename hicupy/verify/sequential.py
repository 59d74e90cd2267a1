"""The sequential original, with hooks that record what each region reads and writes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, groupby

from hicupy.analysis.calls import reachable
from hicupy.auto.sums import summed_by
from hicupy.backends.descriptors import Descriptors, site
from hicupy.backends.host_file import HostFiles, HostWriter
from hicupy.backends.launchers import launcher_name, render_launcher
from hicupy.checks.lowering import Checking, checking_kernels
from hicupy.checks.reads import members_used
from hicupy.compiler import Translation
from hicupy.diagnostics import Span
from hicupy.frontend.preprocess import Source
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.depth import deep
from hicupy.ir.directives import (
    SHARED,
    Atomic,
    Partition,
    Region,
    Section,
    SharedAlloc,
    SharedCopyOut,
    SharedRemove,
    Transfer,
)
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Call, Declare, Eval, Expr, Index, IndirectCall, Loop, Node, Stmt, Var
from hicupy.ir.program import Function, Unit
from hicupy.ir.traverse import children, find, walk
from hicupy.verify.atomic_sums import equals_in, follow_sum

# A system header's line marker has the flag 3.
_USERS_FILE = re.compile(r'^# 1 "([^"<]+)"(?: 1)?$', re.MULTILINE)
_LARGEST_MASK = 4000
_COPY_MEMBERS = (
    "); __typeof__(((void)0, *hicupy_from)) hicupy_to; "
    "extern void hicupy_copy_members(void *, const volatile void *, const char *); "
    'hicupy_copy_members((void *)&hicupy_to, hicupy_from, "%s"); hicupy_to; })'
)


@dataclass(frozen=True)
class Sequential:
    """The runtime refers to `types` by number. `files` are the user's sources and headers."""

    texts: dict[Source, str]
    types: list[ty.Type]
    checkings: list[Checking]
    files: set[str]


@deep
def sequential_program(translation: Translation) -> Sequential:
    program = translation.program
    checkings = checking_kernels(translation.kernels, program)
    transfers = (transfer for function in program.functions() for transfer in find(function.body, Transfer))
    descriptors = Descriptors(verifying=True, redirected={t.section.variable.expr for t in transfers if t.to})
    files = HostFiles(program, [checking.launched for checking in checkings], descriptors)
    on_device = {
        f.symbol for kernel in translation.kernels for f in reachable(kernel.region.body, program.function)
    }
    texts = {source: source.text for source in translation.sources}
    sums = count()
    for source, unit in translation.units.items():
        writer = _Recorder(files, unit, source.text, sums, checkings)
        for function in unit.functions.values():
            regions = [statement for region in find(function.body, Region) for statement in region.body]
            if regions and function.symbol not in on_device:
                # Unlike the runtime's counter, which it hides, a local one is not instrumented.
                writer.splicer.insert(writer.splicer.top_of(function.span), " long hicupy_steps = 0;")
            writer.device_code(function, list(function.body) if function.symbol in on_device else regions)
        texts[source] = files.render(unit, writer)
    quoted = {name for source in texts for name in _USERS_FILE.findall(source.text)}
    return Sequential(texts, descriptors.types, checkings, quoted | {source.path for source in texts})


class _Recorder(HostWriter):
    def __init__(
        self, files: HostFiles, unit: Unit, text: str, sums: Iterator[int], checkings: list[Checking]
    ) -> None:
        super().__init__(files, unit, text)
        self.sums, self.checkings = sums, checkings
        self.numbers = {id(kernel): number for number, kernel in enumerate(files.kernels)}

    def launchers(self, kernels: list[Kernel]) -> list[str]:
        return [render_launcher(self.checkings[self.numbers[id(kernel)]].kernel) for kernel in kernels]

    def host_nodes(self, function: Function) -> list[Node]:
        # A variable of one iteration has no device copy to end, and OpenMP's threads could not take the lock.
        inner = {id(node) for loop in find(function.body, Partition) for node in find(loop, Declare)}
        return [node for node in walk(function.body) if id(node) not in inner]

    def region(self, kernel: Kernel | None, region: Region) -> None:
        assert kernel
        given = f"&hicupy_this, {self.numbers[id(kernel)]}, {launcher_name(kernel)}"
        begin = self.launch(kernel, f"hicupy_sequential_begin({given})")
        self.splicer.replace(region.span, region.span, begin.rstrip())
        self.splicer.replace(
            region.closing, region.closing, "hicupy_sequential_end(hicupy_steps), hicupy_steps = 0;"
        )

    def device_code(self, function: Function, body: list[Stmt]) -> None:
        # OpenMP needs its nests and atomics as they are; the tolerance then stays at its tightest.
        if "#pragma omp" not in self.splicer.text[function.span.start : function.span.end]:
            for statement in body:
                self._count(statement, "")
            for atomic in find(body, Atomic):
                follow_sum(atomic, self.splicer)
        for statement in find(body, Eval):
            self._show_returned_struct(statement)
        self._narrow_copies(function, body)
        redirected = {node.section.variable.expr for node in find(body, SharedCopyOut) if node.to}
        directives = (node for node in walk(body) if isinstance(node, SHARED))
        for span, parts in groupby(directives, lambda node: node.span):
            calls = [self._tile_call(part) for part in parts if _variable(part) in redirected]
            if calls:
                self.splicer.replace(span, span, " ".join(calls))

    def _show_returned_struct(self, statement: Eval) -> None:
        """GCC does not instrument the store of a struct that a call returns, so a variable takes it first."""
        match statement.expr:
            case Assign(ty.Record() | ty.Complex(), _, Call() | IndirectCall(), ""):
                if value := self._right_side(statement):
                    self.splicer.surround(value, "({ __auto_type hicupy_result = ", "; hicupy_result; })")

    def _narrow_copies(self, function: Function, body: list[Stmt]) -> None:
        """A struct's copy into a variable that is only used through some members reads no others."""
        used = members_used(list(walk(function.body)), function.parameters)
        for node in walk(body):
            match node:
                case Declare(symbol, Expr() as value) if symbol in used:
                    span: Span | None = value.span
                case Eval(Assign(ty.Record(), Var(symbol=symbol), value)) if symbol in used:
                    span = self._right_side(node)
                case _:
                    continue
            whole = build.holder(value)
            in_memory = isinstance(whole, Index) or (isinstance(whole, Var) and not whole.symbol.register)
            if span and in_memory and (mask := _mask(value.type, used[symbol])):
                self.splicer.surround(span, "({ __auto_type hicupy_from = &(", _COPY_MEMBERS % mask)

    def _right_side(self, assignment: Eval) -> Span | None:
        span, text = assignment.span, self.splicer.text
        sign = equals_in(span, text)
        return span._replace(start=sign + 1, end=span.end - (text[span.end - 1] == ";")) if sign else None

    def _count(self, node: Node, steps: str) -> None:
        """`steps` has a call for each sum being measured. Within an expression, a sum may be half updated."""
        steps = "" if isinstance(node, Expr) else steps
        if isinstance(node, Loop | Partition) and node.body:
            steps += self._measure(node)
            self.splicer.surround(node.body[0].span, f"{{ hicupy_steps++; {steps}", " }")
        for child in children(node):
            self._count(child, steps)

    def _sums(self, loop: Loop | Partition) -> list[Section]:
        if isinstance(loop, Partition):
            return [reduction.section for reduction in loop.reductions if reduction.op == "+"]
        return summed_by(loop, self.files.kernels, self.splicer.text)

    def _measure(self, loop: Loop | Partition) -> str:
        begin = step = end = ""
        for section in self._sums(loop):
            type, whole = section.element, build.root(section.variable.expr)
            real = type.part if isinstance(type, ty.Complex) else type
            if isinstance(real, ty.Float) and not (whole and whole.register):
                name = f"hicupy_sum_{(number := next(self.sums))}"
                given = (
                    f"(hicupy_site){site(loop.span)}, &(hicupy_section){self.descriptors.section(section)}"
                )
                begin += f"hicupy_sum *{name} = hicupy_sum_begin({given}, {real.size}, {number}); "
                step += f"hicupy_sum_step({name}); "
                end += f" hicupy_sum_end({name});"
        if begin:
            self.splicer.surround(loop.span._replace(end=loop.body[0].span.end), "{ " + begin, end + " }")
        return step

    def _tile_call(self, node: SharedAlloc | SharedCopyOut | SharedRemove) -> str:
        if isinstance(node, SharedRemove):
            is_array = isinstance(build.decay(node.variable.expr).type, ty.Pointer)
            return f"hicupy_sequential_tile_end({'' if is_array else '&'}{node.variable.text});"
        sections: list[Section] = (
            [node.section] if isinstance(node, SharedAlloc) else [node.section, node.to or node.section]
        )
        described = ", ".join(f"&(hicupy_section){self.descriptors.section(section)}" for section in sections)
        function = "hicupy_sequential_tile" + "_to" * (len(sections) > 1)
        return f"{function}((hicupy_site){site(node.span)}, {described});"


def _mask(type: ty.Type, fields: set[ty.Field]) -> str:
    """A digit for each byte, which is 1 in those members. Empty if nothing would be gained."""
    size = ty.size_of(type) or 0
    if not isinstance(type, ty.Record) or size > _LARGEST_MASK or fields.issuperset(type.fields or ()):
        return ""
    ranges = [range(field.offset, field.offset + (ty.size_of(field.type) or 0)) for field in fields]
    return "".join("01"[any(n in each for each in ranges)] for n in range(size))


def _variable(node: SharedAlloc | SharedCopyOut | SharedRemove) -> Node:
    return (node.variable if isinstance(node, SharedRemove) else node.section.variable).expr
