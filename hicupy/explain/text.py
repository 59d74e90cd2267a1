"""Explanations as plain text, or as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from hicupy.explain.facts import Explanation, Place, Step, Variable, Version
from hicupy.ir.decisions import RULES, spelt


def _table(rows: Iterable[Sequence[str]]) -> list[str]:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    ]


def _shape(version: Version) -> str:
    wide = [str(count) for count in version.threads if count > 1]
    return " x ".join(wide) or f"up to {version.most_threads}"


def print_rules(own: dict[str, str], as_json: bool) -> None:
    rules = own | RULES
    print(json.dumps(rules, indent=1) if as_json else "\n".join(_table(rules.items())))


def print_explanations(explanations: list[Explanation], as_json: bool) -> None:
    if as_json:
        print(json.dumps({"kernels": [asdict(explanation) for explanation in explanations]}, indent=1))
    else:
        print("\n\n".join("\n".join(_Text(e).lines()) for e in explanations) or "There is no kernel.")


class _Text:
    def __init__(self, kernel: Explanation) -> None:
        self.kernel = kernel

    def _at(self, place: Place) -> str:
        return f"line {place.line}" if place.file == self.kernel.place.file else f"{place.file}:{place.line}"

    def lines(self) -> Iterator[str]:
        kernel = self.kernel
        yield f"{kernel.place.file}:{kernel.place.line}: kernel {kernel.name}"
        sections = {
            "the host's steps": self._steps(kernel.steps, ""),
            "data": self._data(),
            "loops": ([self._at(loop.place), loop.index, loop.text] for loop in kernel.loops),
            "rules applied": ([self._at(r.place), r.rule, r.text] for r in kernel.applied),
            "rules refused": ([self._at(r.place), r.rule, r.text] for r in kernel.refused),
            "sizes": self._sizes(),
        }
        for heading, rows in sections.items():
            if lines := _table(rows):
                yield from (f"  {heading}", *(f"    {line}" for line in lines))
        for warning in kernel.warnings:
            yield f"{warning.place.file}:{warning.place.line}: warning: {warning.text} [uncoalesced]"

    def _steps(self, steps: list[Step], indent: str) -> Iterator[list[str]]:
        for step in steps:
            yield [self._at(step.place), indent + step.text + ":" * bool(step.steps or step.versions)]
            shapes = (_shape(version) for version in step.versions)
            rows = (
                [v.name, f"{shape} threads", v.text] for v, shape in zip(step.versions, shapes, strict=True)
            )
            yield from (["", f"{indent}  {line}"] for line in _table(rows))
            yield from self._steps(step.steps, indent + "  ")

    def _data(self) -> Iterator[list[str]]:
        for variable in (variable for variable in self.kernel.data if variable.moved != "value"):
            uses = " and ".join(["read"] * variable.read + ["written"] * variable.written)
            yield [variable.name, uses, self._movement(variable)]
        if values := [variable.name for variable in self.kernel.data if variable.moved == "value"]:
            yield [
                values[0] if len(values) == 1 else "others",
                "read",
                "by value" + f": {', '.join(values)}" * bool(values[1:]),
            ]

    def _movement(self, variable: Variable) -> str:
        if variable.moved == "address":
            return "only its address is used"
        if variable.moved == "implicit":
            return (
                "implicitly uploaded each time the region starts"
                + ", and downloaded at its end" * variable.written
            )
        if variable.moved == "auto":
            return (
                "what is used is uploaded if need be"
                + ", and downloaded when the host needs it" * variable.written
            )
        if variable.moved == "runtime":
            return "no directive here names it, so the launch needs a device copy or a caller's shape"
        groups = groupby(variable.directives, lambda directive: (directive.section, directive.place))
        return "; ".join(
            f"{' and '.join(directive.action for directive in group)} {section} ({self._at(place)})"
            for (section, place), group in groups
        )

    def _sizes(self) -> Iterator[list[str]]:
        for size in self.kernel.sizes:
            origin = f"tuned ({self._at(size.tuned)})" if size.tuned else "default"
            yield [size.name, spelt(size.value), origin, size.meaning]
