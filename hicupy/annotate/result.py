"""The annotated file, and the notes that go with it."""

from __future__ import annotations

import difflib
import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from hicupy.analysis.calls import reachable
from hicupy.annotate.choices import Choice, Chooser
from hicupy.annotate.lines import Lines, lines_of
from hicupy.compiler import Translation
from hicupy.diagnostics import ProgramError
from hicupy.frontend.preprocess import Source
from hicupy.ir.auto import Automatic
from hicupy.ir.depth import deep
from hicupy.ir.directives import Region
from hicupy.ir.nodes import Loop
from hicupy.ir.program import Unit
from hicupy.ir.traverse import contains, walk
from hicupy.passes.context import Context


@dataclass(frozen=True)
class Annotated:
    path: str
    before: bytes
    after: bytes
    notes: list[str]

    def diff(self) -> bytes:
        name = os.fsencode(self.path) + b"\t" * (" " in self.path)
        rows = difflib.diff_bytes(
            difflib.unified_diff, lines_of(self.before), lines_of(self.after), name, name
        )
        return b"".join(
            row if row.endswith((b"\n", b"\r")) else row + b"\n\\ No newline at end of file\n" for row in rows
        )


def _stem(choice: Choice, unit: Unit) -> str:
    """The name of its function, or of the first with loops that `main` calls."""
    callees = [f for f in reachable(choice.statements, unit.functions.get) if contains(f.body, Loop)]
    name = choice.function.symbol.name
    if name == "main":
        name = callees[0].symbol.name if callees else "loops"
    return name if name.isascii() else "loops"


@deep
def annotate(source: Source) -> Annotated:
    translation = Translation([source], complete=True)
    translation.read(source)
    if translation.report.error_count:
        raise ProgramError("\n".join(problem.render() for problem in translation.report.diagnostics))
    unit, program, before = translation.units[source], translation.program, Path(source.path).read_bytes()
    program.is_one_file = any(symbol.name == "main" for symbol in unit.functions)
    lines = Lines(source.path, before, source.text)
    chooser = Chooser(unit, source.text, lines, Context(program, translation.report))
    names = {node.name for node in walk(program.trees()) if isinstance(node, Region | Automatic)}
    added, notes = [], []
    for choice in chooser.choices:
        stem = _stem(choice, unit)
        name = next(name for n in count(1) if (name := f"{stem}{n if n > 1 else ''}") not in names)
        names.add(name)
        added += [
            (choice.first - 1, f"#pragma hicuda kernel {name} auto"),
            (choice.last, "#pragma hicuda kernel_end"),
        ]
        extent = (
            f"lines {choice.first} to {choice.last} become"
            if choice.last > choice.first
            else "this line becomes"
        )
        notes.append((choice.first, f"{extent} kernel '{name}'"))
    notes += [
        (span.line, f"this loop stays sequential: {reason}")
        for span, reason in chooser.fates.items()
        if reason
    ]
    told = [
        f"{source.path}:{line}: note: {text}"
        for line, text in sorted(dict.fromkeys(notes), key=lambda n: n[0])
    ]
    divided, total = sum(not reason for reason in chooser.fates.values()), len(chooser.fates)
    told.append(
        f"{source.path}: {len(chooser.choices)} kernel(s) added, which divide {divided} of {total} loop(s)"
    )
    return Annotated(source.path, before, lines.with_added(added), told)
