"""Judge each recorded launch by its replay."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hicupy.ir import types as ty
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Intrinsic
from hicupy.verify.building import UNCONTRACTED
from hicupy.verify.compare import Comparison, Snapshots, Tolerance, compare, load
from hicupy.verify.elements import bracketed, row_of, subscripts
from hicupy.verify.replay import Recording, Replayer, was_replayed
from hicupy.verify.report import Fault, Findings, KernelResult
from hicupy.verify.sums import Sum, allowance, real_of

_DOUBTFUL_SUM = 0.01
_ORDERS = ("forwards", "backwards")
_SINGLE = (ty.FLOAT, ty.Complex(ty.FLOAT))


def read_recordings(folder: Path, kernels: list[Kernel]) -> list[Recording]:
    recordings = []
    for path in sorted(folder.glob("*.json"), key=lambda path: int(path.stem)):
        try:
            summary = json.loads(path.read_text(errors="replace"))
        except json.JSONDecodeError:  # the program ended inside this region
            continue
        cancelled = list(map(real_of, summary["cancelled"]))
        arrays = [array | {"cancelled": cancelled[array["copy"]]} for array in summary["arrays"] if array]
        kernel, sums = kernels[summary["kernel"]], [Sum.read(each) for each in summary["sums"] if each]
        recordings.append(
            Recording(path.with_suffix(""), kernel, summary["launch"], summary["steps"], arrays, sums)
        )
    return recordings


class Judge:
    def __init__(
        self,
        replayer: Replayer,
        on_cpu: Callable[[], Replayer],
        types: list[ty.Type],
        tolerance: Tolerance,
        findings: Findings,
    ) -> None:
        """`on_cpu` gives a replayer whose threads run in a known order."""
        self.on_cpu = on_cpu
        self.replayer, self.types, self.tolerance, self.findings = replayer, types, tolerance, findings

    def judge(self, recordings: list[Recording], results: dict[int, KernelResult]) -> None:
        """`results` is keyed by each kernel's id. A kernel is reported at its first wrong launch."""
        failures = self.replayer.replay(recordings)
        compared = {r.stem: self._compare(r) for r in recordings if was_replayed(r)}
        doubtful = [r for r in recordings if any(c.differing for c in compared.get(r.stem, ()))]
        if unordered := [r for r in doubtful if "places" in r.kernel.order.values()]:
            self._reorder(unordered)
            compared |= {r.stem: self._compare(r) for r in unordered}
            doubtful = [r for r in doubtful if any(c.differing for c in compared[r.stem])]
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
            self._allow_for_sums(recording)
            for array, comparison in zip(recording.arrays, compared.get(recording.stem, ()), strict=False):
                result.values_compared += comparison.compared
                result.largest_error = max(result.largest_error, comparison.largest_error)
                result.rtol, result.atol = (
                    max(result.rtol, comparison.rtol),
                    max(result.atol, comparison.atol),
                )
                self._note_order(recording.kernel, array["name"], comparison)
                faults += [_mismatch(recording, array, comparison)] if comparison.differing else []
            if faults and result.passed:
                result.passed = False
                self.findings.faults += {fault.variable: fault for fault in reversed(faults)}.values()

    def _reorder(self, recordings: list[Recording]) -> None:
        """Replay in the orders not tried yet, and keep those results beside the first."""

        def rename(old: str, new: str) -> None:
            for path in (_path(r, array, old) for r in recordings for array in r.arrays):
                if path.exists():
                    path.rename(path.with_suffix(f".{new}"))

        rename("actual", "first")
        for order in _ORDERS[: 1 + self.replayer.on_gpu]:
            self.on_cpu().replay(recordings, backwards=order == "backwards")
            rename("actual", order)
        rename("first", "actual")

    def _note_contraction(self, kernel: Kernel) -> None:
        self.findings.note(
            f"kernel '{kernel.name}' magnifies rounding, and was checked with -ffp-contract=off"
        )

    def _note_order(self, kernel: Kernel, name: str, comparison: Comparison) -> None:
        subject = f"'{name}' depends on the order of atomics in kernel '{kernel.name}'"
        if comparison.skipped or comparison.permuted:
            self.findings.note(
                f"{subject}, and was {'not compared' if comparison.skipped else 'compared sorted'}"
            )

    def _allow_for_sums(self, recording: Recording) -> None:
        for each in recording.sums:
            self.findings.output_atol = max(self.findings.output_atol, each.atol)
            if each.rtol > _DOUBTFUL_SUM:
                problem = f"a sum in kernel '{recording.kernel.name}' is inaccurate in the sequential program"
                self.findings.note(f"{problem}, so its check is loose; a wider type would help")

    def _compare(self, recording: Recording) -> list[Comparison]:
        calls = (node for node in recording.kernel.nodes() if isinstance(node, Intrinsic))
        # `I` is a `float`, and exact.
        single = any(call.type in _SINGLE and call.name != "hicupy::imaginary" for call in calls)
        tolerance = replace(self.tolerance, single=single)
        comparisons = []
        for array in recording.arrays:
            snapshots = _snapshots(recording, array)
            extra = allowance(recording.sums, array["copy"])
            dependence = recording.kernel.dependence_of(array["name"])
            others = [_path(recording, array, order) for order in _ORDERS if dependence == "places"]
            comparison = compare(
                snapshots,
                self.types[array["type"]],
                recording.steps,
                replace(
                    tolerance,
                    extra_rtol=extra.rtol,
                    extra_atol=extra.atol,
                    of_mean=extra.of_mean,
                    cancelled=array["cancelled"],
                ),
                [load(path) for path in others if path.exists()],
            )
            free = dependence == "values" and comparison.differing
            comparisons.append(Comparison(skipped=True) if free else comparison)
        return comparisons


def _path(recording: Recording, array: dict[str, Any], kind: str) -> Path:
    return Path(f"{recording.stem}.{array['copy']}.{kind}")


def _snapshots(recording: Recording, array: dict[str, Any]) -> Snapshots:
    expected, actual = (load(_path(recording, array, kind)) for kind in ("expected", "actual"))
    given = load(recording.stem.with_suffix(".launch"))[array["offset"] :][: len(expected)]
    before = _path(recording, array, "before")
    return Snapshots(load(before) if before.exists() else given, expected, given, actual)


def _mismatch(recording: Recording, array: dict[str, Any], comparison: Comparison) -> Fault:
    first, kernel, name = comparison.first, recording.kernel, array["name"]
    assert first
    index = row_of(array) + subscripts(array["first"] + first.element, array["lengths"])
    place = name + bracketed(index) + first.member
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
        "wrong-value",
        recording.launch,
    )
