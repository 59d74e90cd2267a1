"""What `verify` found, for people and for scripts."""

import json
import sys
from dataclasses import asdict, dataclass, field

from hicupy.diagnostics import Span, source_line


@dataclass(frozen=True)
class Remark:
    file: str
    line: int
    message: str
    variable: str | None = None


@dataclass(frozen=True)
class Party:
    """One of the accesses in a fault. Without a geometry there is no `block` or `thread`."""

    file: str
    line: int
    action: str
    iterations: list[tuple[str, int]]
    block: int | None = None
    thread: int | None = None


@dataclass(frozen=True)
class Fault:
    file: str
    line: int
    message: str
    kernel: str | None = None
    variable: str | None = None
    index: list[int] | None = None
    expected: str | None = None
    actual: str | None = None
    differing: int | None = None
    kind: str = "stop"
    launch: int | None = None
    accesses: tuple[Party, ...] = ()
    fix: Remark | None = None
    rules: tuple[str, ...] = ()  # those of the user that rewrote the code


@dataclass
class KernelResult:
    name: str
    file: str
    line: int
    launches: int = 0
    checked: int = 0  # for races, barriers and bounds
    replayed: int = 0
    values_compared: int = 0
    largest_error: float = 0.0
    rtol: float = 0.0
    atol: float = 0.0
    passed: bool = True


@dataclass
class Findings:
    backend: str = ""
    device: str = ""
    replayed_by: str = ""
    kernels: list[KernelResult] = field(default_factory=list)
    output_lines_compared: int = 0
    output_rtol: float = 0.0
    output_atol: float = 0.0
    output_matches: bool = False
    files_compared: list[str] = field(default_factory=list)
    repeatable: bool | None = None  # known only if the sequential program had to run again
    notes: list[str] = field(default_factory=list)
    sampling: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    warnings: list[Remark] = field(default_factory=list)
    advice: list[Remark] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not self.faults

    def note(self, text: str) -> None:
        self.notes += [] if text in self.notes else [text]


def _summary(kernel: KernelResult) -> str:
    if not kernel.launches:
        return f"kernel {kernel.name}: never launched, so not checked"
    text = f"kernel {kernel.name}: {'ok' if kernel.passed else 'WRONG'}"
    if kernel.replayed or kernel.passed:
        text += f", {kernel.values_compared} values compared in {kernel.replayed} of {kernel.launches}"
        text += f" launch{'es' * (kernel.launches > 1)}"
    if kernel.rtol or kernel.atol:
        text += f", largest error {kernel.largest_error:.2g} (rtol {kernel.rtol:.2g}, atol {kernel.atol:.2g})"
    return text


def _print_fault(fault: Fault) -> None:
    print(f"{fault.file}:{fault.line}: error: {fault.message}", file=sys.stderr)
    if fault.fix and (source := source_line(Span(fault.file, fault.line, 1)).rstrip()):
        print(f"{fault.line:5} | {source[:160]}", file=sys.stderr)
    if fault.fix:
        print(f"{fault.fix.file}:{fault.fix.line}: note: {fault.fix.message}", file=sys.stderr)


def print_findings(findings: Findings, as_json: bool) -> None:
    for fault in findings.faults:
        _print_fault(fault)
    for warning in findings.warnings:
        print(f"{warning.file}:{warning.line}: warning: {warning.message}", file=sys.stderr)
    if as_json:
        print(json.dumps({"passed": findings.passed, **asdict(findings)}, indent=2))
        return
    lines = [_summary(kernel) for kernel in findings.kernels]
    if findings.output_matches:
        within = f", numbers within rtol {findings.output_rtol:.2g}" if findings.output_rtol else ""
        within += f" and atol {findings.output_atol:.2g}" if within and findings.output_atol else ""
        lines.append(f"output: ok, {findings.output_lines_compared} line(s) compared{within}")
    lines += [f"file {name}: ok" for name in findings.files_compared]
    lines += [f"sampled: {text}" for text in findings.sampling]
    lines += [f"note: {note}" for note in findings.notes]
    lines += [f"{advice.file}:{advice.line}: advice: {advice.message}" for advice in findings.advice]
    where = f" on {findings.device} ({findings.replayed_by})" if findings.device else ""
    print("\n".join([*lines, f"{'PASSED' if findings.passed else 'FAILED'}{where}"]))
