"""What a run of `hicupy tune` found, as text and as JSON."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from hicupy.ir.decisions import Knob, Sizes, spelt


@dataclass
class Candidate:
    """`choices` holds the knobs that differ from the default. Times are in milliseconds.

    `ms` is the mean over the program's launches. `final_ms` is from the re-measurement of the best few.
    """

    choices: dict[str, Sizes]
    outcome: Literal["timed", "rejected", "unused"] = "timed"
    reason: str = ""
    ms: float | None = None
    launch_ms: list[float] = field(default_factory=list)  # of each captured launch
    final_ms: float | None = None

    @property
    def name(self) -> str:
        return ", ".join(f"{knob} = {spelt(sizes)}" for knob, sizes in self.choices.items()) or "default"


@dataclass
class KernelResult:
    """A search that ends gives `tuned` or `default`. All but the first have a `reason`."""

    name: str
    file: str
    line: int
    outcome: Literal["tuned", "default", "left", "failed"] = "left"
    reason: str = ""
    launches: list[dict[str, int]] = field(default_factory=list)
    knobs: list[Knob] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)  # the default first
    untried: int = 0
    noise: float | None = None
    winner: Candidate | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def gain(self) -> str:
        assert self.winner and (tuned := self.winner.final_ms) and (default := self.candidates[0].final_ms)
        return f"{default:.4g} ms -> {tuned:.4g} ms a launch, {default / tuned:.2f} times as fast"


@dataclass
class Results:
    backend: str = ""
    device: str = ""
    seconds: float = 0.0
    kernels: list[KernelResult] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _describe(kernel: KernelResult) -> list[str]:
    heading = f"{kernel.file}:{kernel.line}: kernel {kernel.name}: "
    if kernel.outcome in ("left", "failed"):
        return [f"{heading}not tuned: {kernel.reason}"]
    default, others = kernel.candidates[0], kernel.candidates[1:]
    if kernel.winner:
        meanings = {knob.name: knob.meaning for knob in kernel.knobs}
        lines = [heading + kernel.gain]
        lines += [
            f"  {name} = {spelt(sizes)}  ({meanings[name]})" for name, sizes in kernel.winner.choices.items()
        ]
    else:
        ms = default.final_ms or default.ms
        lines = [f"{heading}the default sizes stay, at {ms:.4g} ms a launch; {kernel.reason}"]
    rejected = [candidate for candidate in others if candidate.outcome == "rejected"]
    counts = [f"{sum(candidate.outcome == 'timed' for candidate in others)} timed"]
    counts += [f"{len(rejected)} rejected"] * bool(rejected)
    counts += [f"{kernel.untried} left untried by the budget"] * bool(kernel.untried)
    lines.append(f"  candidates: {', '.join(counts)}")
    lines += [f"  rejected {candidate.name}: {candidate.reason}" for candidate in rejected]
    return lines + [f"  note: {note}" for note in kernel.notes]


def print_results(results: Results, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(results), indent=1))
        return
    lines = [line for kernel in results.kernels for line in _describe(kernel)]
    lines += [f"note: {note}" for note in results.notes]
    lines += [f"updated {path} for {results.device}; build again to use it" for path in results.written]
    print("\n".join(lines))
