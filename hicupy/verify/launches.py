"""Judge each recorded launch by its replay."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Intrinsic
from hicupy.verify.compare import Comparison, Snapshots, Tolerance, compare
from hicupy.verify.replay import Recording, Replayer, was_replayed
from hicupy.verify.report import Fault, Findings, KernelResult

UNCONTRACTED = ("-ffp-contract=off",)
_SINGLE = (ty.FLOAT, ty.Complex(ty.FLOAT))


def read_recordings(folder: Path, kernels: list[Kernel]) -> list[Recording]:
    recordings = []
    for path in sorted(folder.glob("*.json"), key=lambda path: int(path.stem)):
        try:
            summary = json.loads(path.read_text(errors="replace"))
        except json.JSONDecodeError:  # the program ended inside this region
            continue
        arrays = list(filter(None, summary["arrays"]))
        recordings.append(
            Recording(
                path.with_suffix(""), kernels[summary["kernel"]], summary["launch"], summary["steps"], arrays
            )
        )
    return recordings


class Judge:
    def __init__(
        self, replayer: Replayer, types: list[ty.Type], tolerance: Tolerance, findings: Findings
    ) -> None:
        self.replayer, self.types, self.tolerance, self.findings = replayer, types, tolerance, findings

    def judge(self, recordings: list[Recording], results: dict[int, KernelResult]) -> None:
        """`results` is keyed by each kernel's id. A kernel is reported at its first wrong launch."""
        failures = self.replayer.replay(recordings)
        compared = {r.stem: self._compare(r) for r in recordings if was_replayed(r)}
        doubtful = [r for r in recordings if any(c.differing for c in compared.get(r.stem, ()))]
        if self.replayer.on_gpu and doubtful:
            # A fused multiply-add rounds once where the host rounds twice, and cancellation can magnify that.
            self.replayer.replay(doubtful, UNCONTRACTED)
            for recording in filter(was_replayed, doubtful):
                again = self._compare(recording)
                if not any(comparison.differing for comparison in again):
                    compared[recording.stem] = again
                    self._note_contraction(recording.kernel)
        for recording in recordings:
            result, span = results[id(recording.kernel)], recording.kernel.span
            faults = (
                [Fault(span.file, span.line, failures[recording.stem], result.name)]
                if recording.stem in failures
                else []
            )
            result.replayed += recording.stem in compared
            for array, comparison in zip(recording.arrays, compared.get(recording.stem, ()), strict=False):
                result.values_compared += comparison.compared
                result.largest_error = max(result.largest_error, comparison.largest_error)
                result.rtol, result.atol = (
                    max(result.rtol, comparison.rtol),
                    max(result.atol, comparison.atol),
                )
                faults += [_mismatch(recording, array, comparison)] if comparison.differing else []
            if faults and result.passed:
                result.passed = False
                self.findings.faults += {fault.variable: fault for fault in reversed(faults)}.values()

    def _note_contraction(self, kernel: Kernel) -> None:
        note = f"kernel '{kernel.name}' magnifies rounding, and was checked with -ffp-contract=off"
        self.findings.notes += [] if note in self.findings.notes else [note]

    def _compare(self, recording: Recording) -> list[Comparison]:
        calls = (node for node in recording.kernel.nodes() if isinstance(node, Intrinsic))
        tolerance = replace(self.tolerance, single=any(call.type in _SINGLE for call in calls))
        comparisons = []
        for array in recording.arrays:
            paths = [
                Path(f"{recording.stem}.{array['copy']}.{kind}")
                for kind in ("before", "expected", "input", "actual")
            ]
            empty = not paths[0].stat().st_size
            snapshots = Snapshots(
                *(np.empty(0, "u1") if empty else np.memmap(path, "u1", "r") for path in paths)
            )
            comparisons.append(compare(snapshots, self.types[array["type"]], recording.steps, tolerance))
        return comparisons


def _mismatch(recording: Recording, array: dict[str, Any], comparison: Comparison) -> Fault:
    first, kernel, name = comparison.first, recording.kernel, array["name"]
    assert first
    index, rest = [], array["first"] + first.element
    for length in reversed(array["lengths"][1:]):
        rest, inner = divmod(rest, length) if length > 0 else (rest, None)
        index += [] if inner is None else [inner]
    index = [rest, *reversed(index)] if array["lengths"] else []
    place = name + "[...]" * array["row"] + "".join(f"[{n}]" for n in index) + first.member
    actual, expected = (
        f"{value:.9g}" if isinstance(value, float) else str(value) for value in (first.actual, first.expected)
    )
    if actual == expected:
        actual, expected = repr(first.actual), repr(first.expected)
    message = (
        f"kernel '{kernel.name}' computes '{name}' wrongly in launch {recording.launch}: "
        f"{place} is {actual} on the device and {expected} in the sequential program; "
        f"{comparison.differing} of {comparison.compared} values differ"
    )
    message += (
        f" (rtol {comparison.rtol:.2g}, atol {comparison.atol:.2g})"
        if comparison.rtol or comparison.atol
        else ""
    )
    return Fault(
        kernel.span.file,
        kernel.span.line,
        message,
        kernel.name,
        name,
        index,
        expected,
        actual,
        comparison.differing,
    )
