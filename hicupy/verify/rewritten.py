"""When a program fails, name the user's rewrite rules that changed it."""

from dataclasses import replace

from hicupy.ir.kernel import Kernel
from hicupy.verify.report import Findings


def _applied(kernel: Kernel) -> dict[str, list[str]]:
    """The places where each was applied."""
    if not (files := kernel.unit.settings.rule_files):
        return {}
    from hicupy.rewrites.reading import rules_in  # most programs do without it

    own, places = {rule.name for rule in rules_in(files)}, dict[str, list[str]]()
    for decision in kernel.decisions:
        if decision.outcome == "applied" and decision.rule in own:
            file, line = decision.span[:2]
            place = f"line {line}" if file == kernel.span.file else f"{file}:{line}"
            places.setdefault(decision.rule, []).append(place)
    return places


def name_rules(findings: Findings, kernels: list[Kernel]) -> None:
    """A fault that belongs to no kernel, such as wrong output, may come from any."""
    for number, fault in enumerate(findings.faults):
        suspects = [k for k in kernels if fault.kernel in (None, k.name) and fault.kind != "nothing-compared"]
        rules = [(rule, places) for kernel in suspects for rule, places in _applied(kernel).items()]
        if names := list(dict.fromkeys(rule for rule, _ in rules)):
            listed = ", ".join(f"'{rule}' ({', '.join(dict.fromkeys(places))})" for rule, places in rules)
            what = "this kernel" if fault.kernel else "the kernels"
            advice = (
                f"your rules rewrote {what}: {listed}; to test them, add '--disable-rule {','.join(names)}'"
            )
            findings.faults[number] = replace(fault, message=f"{fault.message}; {advice}", rules=tuple(names))
