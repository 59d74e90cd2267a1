"""Reports of stale and undefined data, from the marks that the sequential run keeps."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from hicupy.diagnostics import Span
from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.program import Program
from hicupy.verify.elements import Array, Element, Event, line_of, member_at, place_of
from hicupy.verify.host_lines import named_on, writes_on
from hicupy.verify.report import Fault, Remark


def fix_at(place: Span, message: str) -> Remark:
    return Remark(place.file, place.line, message)


def outside_copy(array: Array, element: Element) -> tuple[str, Remark]:
    """Words to follow the element, and the fix."""
    fits = [
        0 <= n < length or length < 0
        for n, (_, _, length) in zip(element.index[len(array.row) :], array.ranges, strict=False)
    ]
    if array.implicit or not all(fits):
        extents = "".join(f"[{length}]" for _, _, length in array.ranges)
        hint = f"correct the subscript, or the 'shape' or declaration that gives '{array.name}' its extent"
        return f"which is outside its extent, {array.name}{'[*]' * len(array.row)}{extents}", fix_at(
            array.place, hint
        )
    hint = (
        f"widen the section of '{array.name}' here, and in its 'copyin' and 'copyout', to hold {element.text}"
    )
    return f"which is outside the device copy, {array.section}", fix_at(array.place, hint)


def data_fault(
    event: Event,
    kernels: Sequence[Kernel],
    types: Sequence[ty.Type],
    line_at: Callable[[int], Span | None],
    program: Program,
) -> Fault | None:
    array, kernel = Array.read(event, types), kernels[event["kernel"]]
    element, field = array.element(event["offset"]), member_at(array.type, event["offset"] % array.size)[1]
    if event["problem"] == "unwritten" and event["on_device"] and field and field.bits:
        return None  # clang reads a bit-field's neighbours to write it
    here = line_at(event["code"]) or kernel.span
    story = _Story(
        event, array, element, here, kernels[event["writer"]], line_at(event["cause_code"]), program
    )
    if not event["on_device"]:
        kind, place, message, fix = story.on_host()
        return Fault(place.file, place.line, message, None, array.name, element.index, kind=kind, fix=fix)
    kind, words, fix = story.on_device(kernel)
    launch = f" in launch {event['launch']}" * (event["launch"] > 1)
    action = f"{'writes' if event['writing'] else 'reads'} {element.text}{array.known_as(array.aliases[0])}"
    message = f"kernel '{kernel.name}' {action}{launch}, {words}"
    names = kernel.name, array.name, element.index
    return Fault(here.file, here.line, message, *names, kind=kind, launch=event["launch"], fix=fix)


class _Story:
    """How an element came to be bad. The kernel `writer`, or the host's line `changed`, wrote it last."""

    def __init__(
        self,
        event: Event,
        array: Array,
        element: Element,
        here: Span,
        writer: Kernel,
        changed: Span | None,
        program: Program,
    ) -> None:
        self.problem, self.array, self.element, self.here = event["problem"], array, element, here
        self.writer, self.changed, self.program = writer, changed, program
        self.written, self.replaced = event["written"], event["replaced"]
        self.allocated, self.via = place_of(event["site"]), place_of(event["via"])
        self.by_host = f"{line_of(changed, here)} changed it" if changed else "a library call changed it"

    def _upload(self) -> str:
        return f"'#pragma hicuda {'constant' if self.array.constant else 'global'} copyin {self.array.spelt}'"

    def _refresh(self, kernel: Kernel | None) -> Remark:
        """The array's name may lead elsewhere, and all of it may undo what kernels write."""
        array, changed = self.array, self.changed
        if not changed or (array.constant and kernel):
            part = f"a 'global copyin' of only what the host changed, such as {self.element.text},"
            what = self._upload() if self.replaced or not self.written else part
            place, when = (kernel.span, "before this kernel") if kernel else (self.via, "before this")
            return fix_at(place, f"put {what} {when}")
        writes = writes_on(changed, self.program, array.name)
        if self.replaced and writes.keys() <= {array.name}:
            return fix_at(changed, f"put {self._upload()} after this")
        names = " and ".join(f"'{name}'" for name in writes or [array.name])
        example = "" if self.replaced else next(filter(None, writes.values()), "")
        hint = f"put a 'global copyin' of what this writes through {names}"
        hint += f", such as {example}," * bool(example) + " after it"
        risk = "; one of the whole array could undo what kernels write"
        return fix_at(changed, hint + risk * (self.written and not self.replaced))

    def _download(self) -> str:
        return f"'#pragma hicuda global copyout {self.array.spelt}'"

    def _lost(self) -> tuple[str, Remark]:
        name = self.array.name
        hint = f"store the tile with '#pragma hicuda shared copyout {name}[...]', within the device copy"
        return f"which kernel '{self.writer.name}' changed only in shared memory", fix_at(
            self.writer.span, hint
        )

    def on_device(self, kernel: Kernel) -> tuple[str, str, Remark]:
        if self.problem == "outside":
            return "outside-section", *outside_copy(self.array, self.element)
        if self.problem == "lost":
            return "stale-device", *self._lost()
        if self.problem == "unwritten":
            hint = f"add 'copyin' or 'clear' to this allocation, or upload it with {self._upload()}"
            return "undefined-read", "which nothing has written on the device", fix_at(self.allocated, hint)
        if self.problem == "not_copied_in":
            words = f"whose device copy is stale: {self.by_host} on the host, and no 'copyin' followed"
            return "stale-device", words, self._refresh(kernel)
        words = f"which is stale: {line_of(self.via, self.here)} uploaded the host's value, "
        words += f"which lacks what kernel '{self.writer.name}' wrote"
        hint = f"put {self._download()} after this kernel, or keep its device copy and drop the upload"
        return "stale-device", words, fix_at(self.writer.span, hint)

    def on_host(self) -> tuple[str, Span, str, Remark]:
        text, alias = self.element.text, self.array.known_as(*self.array.aliases)
        if self.problem == "lost":
            words, fix = self._lost()
            return "stale-host", self.here, f"the host reads {text}, {words}", fix
        if self.problem == "unwritten":
            message = f"this copies out {text}, which nothing wrote on the device, "
            hint = "add 'copyin' to this allocation, or copy out only what the kernels write"
            message += f"and {line_of(self.here, self.via)} reads it"
            return "undefined-copyout", self.via, message, fix_at(self.allocated, hint)
        if self.problem == "not_copied_in":
            message = f"the host reads {text}, which is stale: {self.by_host}, "
            message += f"and {line_of(self.via, self.here)} copied out the older value over it"
            return "stale-host", self.here, message, self._refresh(None)
        message = f"the host reads {text}, which is stale: "
        message += f"kernel '{self.writer.name}' wrote it{alias} on the device, "
        return "stale-host", self.here, f"{message}and no 'copyout' followed", self._fetch()

    def _fetch(self) -> Remark:
        """Where two pointers take turns, only the one that reads is sure to lead to this array."""
        aliases = set(self.array.aliases) - {""}
        used = aliases & named_on(self.here, self.program)
        if len(aliases) == 2 and self.array.name in aliases and len(used) == 1:
            section = self.array.spelt_as(used.pop())
            return fix_at(self.here, f"put '#pragma hicuda global copyout {section}' before this")
        hint = f"put {self._download()} after this kernel, before the host needs it"
        return fix_at(self.writer.region.closing, hint)
