"""Turn what the sequential run and its checking kernels report into findings."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from hicupy import tools
from hicupy.checks.lowering import Checking
from hicupy.diagnostics import Span
from hicupy.ir import types as ty
from hicupy.verify.advice import advice_on, size_text
from hicupy.verify.data_faults import data_fault, fix_at
from hicupy.verify.elements import Array, Event, place_of
from hicupy.verify.report import Fault, Findings, Remark
from hicupy.verify.thread_faults import thread_fault

_IN_THREADS = ("race", "divergence", "outside", "outside_tile", "unwritten_tile", "skipped", "hang")


class Events:
    def __init__(
        self,
        path: Path,
        program: Path,
        checkings: Sequence[Checking],
        types: Sequence[ty.Type],
        files: Iterable[str],
    ) -> None:
        """`files` are the program's sources and headers, as the user names them."""
        self.path, self.program, self.checkings, self.types = path, program, checkings, types
        self.kernels = [checking.launched for checking in checkings]
        self.files = {os.path.abspath(name): name for name in files}

    def _read(self, *kinds: str) -> list[Event]:
        lines = os.fsdecode(self.path.read_bytes()).split("\n") if self.path.exists() else []
        events = (json.loads(line) for line in lines if line.endswith("}"))
        return [event for event in events if event["event"] in kinds]

    def _line_at(self, code: int) -> Span | None:
        """The user's line that holds a return address, outside any header's inline function."""
        listed = tools.output(["addr2line", "-i", "-e", self.program, hex(code - 1)]) if code else ""
        frames = (
            (os.path.abspath(file), line) for file, line in re.findall(r"(?m)^(.+):(\d+|\?)(?: .*)?$", listed)
        )
        file, line = next((frame for frame in frames if frame[0] in self.files), ("", ""))
        return Span(self.files[file], int(line), 1) if line.strip("0?") else None

    def faults(self) -> list[Fault]:
        """A kernel's threads get one report. An array gets one for each way in which it is misused."""
        in_threads: dict[int, Fault] = {}
        line_at = cache(self._line_at)  # each lookup runs addr2line
        for event in self._read(*_IN_THREADS):
            if event["kernel"] not in in_threads:
                checking = self.checkings[event["kernel"]]
                hangs = event["event"] == "hang"
                in_threads[event["kernel"]] = (
                    _hang(event, checking) if hangs else thread_fault(event, checking, self.types)
                )
        blamed = {(fault.kernel, fault.variable) for fault in in_threads.values()}
        excused = {event["array"]["serial"] for event in self._read("excuse")}
        in_data: dict[tuple[object, ...], Fault] = {}
        readers: dict[tuple[object, ...], set[str]] = {}
        for event in self._read("data"):
            program = self.checkings[event["kernel"]].context.program
            array, name = event["array"], event["array"]["name"]
            cause = line_at(event["cause_code"])  # an unrolled loop has several addresses
            key = name, place_of(array["site"]), event["problem"], event["site"]["line"], cause
            if key in in_data or (event["excusable"] and array["serial"] in excused):
                continue
            # Two arrays whose pointers are swapped share one mistake.
            told = readers.setdefault((event["problem"], event["code"], event["cause_code"]), set())
            if not told.isdisjoint({array["alias"], array["older_alias"]} - {name}):
                continue
            told.add(name)
            if fault := data_fault(event, self.kernels, self.types, line_at, program):
                is_told = (fault.kernel, fault.variable) in blamed and event["problem"] == "outside"
                in_data |= {} if is_told else {key: fault}
        return [*in_data.values(), *in_threads.values()]

    def faulty_kernels(self) -> set[int]:
        """Their results are of no interest, and they may not end."""
        found = self._read(*_IN_THREADS, "data")
        return {event["kernel"] for event in found if event.get("on_device", True)}

    def add_remarks(self, findings: Findings) -> None:
        blamed = {fault.variable for fault in findings.faults}
        for event in self._read("copied_unwritten"):
            array, place = Array.read(event, self.types), place_of(event["site"])
            text = f"this copies out {array.element(event['offset']).text}, which nothing wrote on the device"
            if array.name not in blamed:
                text += "; the host was not seen to use it"
                findings.warnings.append(Remark(place.file, place.line, text, array.name))
        sampled = (
            self._sampling(event) for event in self._read("sampled", "partial", "unrecorded", "unchecked")
        )
        findings.sampling += dict.fromkeys(sampled)
        unsent = {(each.kernel.span.line, name) for each in self.checkings for name in each.unsent}
        traffic = [e for e in self._read("traffic") if (e["site"]["line"], e["array"]["name"]) not in unsent]
        findings.advice = advice_on(traffic, self.types) if findings.passed else []

    def _sampling(self, event: Event) -> str:
        kernel = f"kernel '{self.kernels[event['kernel']].name}'"
        if event["event"] == "sampled":
            return f"'{event['array']['name']}' is large, so stale data were looked for in parts of it"
        if event["event"] == "partial":
            return (
                f"{kernel} is large, so races were looked for in parts of it, and bounds checked throughout"
            )
        if event["event"] == "unrecorded":
            return (
                f"{kernel} was not replayed: the temporary folder has no room for {size_text(event['bytes'])}"
            )
        return f"the threads of {kernel} could not be checked: {event['reason']}"


def _hang(event: Event, checking: Checking) -> Fault:
    kernel = checking.kernel
    message = (
        f"kernel '{kernel.name}' does not end in launch {event['launch']}, though the sequential region does"
    )
    fix = fix_at(
        kernel.span,
        "a thread cannot wait in a loop for another thread or block; use a barrier or two kernels",
    )
    return Fault(
        kernel.span.file, kernel.span.line, message, kernel.name, kind="hang", launch=event["launch"], fix=fix
    )
