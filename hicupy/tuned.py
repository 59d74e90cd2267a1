"""Turn a source's steering into the optimiser's settings, and notice the tuning that no longer fits."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable

from hicupy.analysis.calls import reachable
from hicupy.backends.toolchain import is_fast_math
from hicupy.diagnostics import Report, Span
from hicupy.frontend.preprocess import Source
from hicupy.ir import types as ty
from hicupy.ir.decisions import RULES, Settings, Sizes, spelt
from hicupy.ir.directives import Region
from hicupy.ir.kernel import Kernel
from hicupy.ir.program import Unit
from hicupy.ir.traverse import find, symbols

_NOT_CODE = re.compile(r"(?m)^#(?!\s*pragma\b).*")
# A string goes with the number after it, because `assert` passes its file and line.
_TOKEN = re.compile(r"""('(?:\\.|[^'\\\n])*')|"(?:\\.|[^"\\\n])*"(?:\s*,\s*\d+)?|(\w+|\S)""")


def _outline(type: ty.Type) -> str:
    match type:
        case ty.Int(name=name) | ty.Float(name=name):
            return name
        case ty.Pointer(target):
            return _outline(target) + "*"
        case ty.Array(element, length):
            return f"{_outline(element)}[{length if isinstance(length, int) else ''}]"
    return str(ty.size_of(type))


def fingerprint(region: Region, unit: Unit, text: str, rules: Iterable[str] = ()) -> str:
    """Of the tokens of a region and its callees in the file, their variables' types, and the user's rules.

    Saved files hold these, so a change here makes all of them stale.
    """
    callees = sorted(reachable(region.body, unit.functions.get), key=lambda function: function.symbol.name)
    pieces = [
        text[region.span.start : region.closing.start],
        *(text[f.span.start : f.span.end] for f in callees),
    ]
    tokens = ["".join(token) for piece in pieces for token in _TOKEN.findall(_NOT_CODE.sub("", piece))]
    used = symbols([*region.body, *(statement for function in callees for statement in function.body)])
    types = sorted({_outline(symbol.type) for symbol in used if symbol.name in tokens})
    return hashlib.sha256(os.fsencode(" ".join([*filter(None, tokens), *types, *rules]))).hexdigest()[:16]


def _rules_in_use(source: Source) -> list[str]:
    if not source.steering.rule_files:
        return []
    from hicupy.rewrites.reading import rules_in  # most programs do without it

    rules = rules_in(source.steering.rule_files)
    return [rule.text for rule in rules if rule.name not in source.steering.disabled]


def early_settings(source: Source) -> Settings:
    """What `auto` regions are planned with, before there are kernels to tune: only the user's rules."""
    disabled = frozenset(source.steering.disabled).difference(RULES)
    return Settings(disabled, rule_files=source.steering.rule_files)


def settings_for(source: Source, unit: Unit, report: Report) -> Settings:
    """For a unit that has just been read, before kernels bring in the functions of system headers."""
    steering, choices = source.steering, dict[str, dict[str, Sizes]]()
    regions = {r.name: r for function in unit.functions.values() for r in find(function.body, Region)}
    rules = _rules_in_use(source)
    fingerprints = {
        name: fingerprint(r, unit, source.text, rules) for name, r in regions.items() if not r.grid
    }
    for entry in steering.entries:
        place, name = Span(steering.tuning, entry.line, 1), entry.kernel
        if name in fingerprints and entry.fingerprint in ("", fingerprints[name]):
            choices[name] = {choice.knob: choice.sizes for choice in entry.choices}
        elif name in fingerprints:
            message = f"kernel '{name}' has changed since it was tuned, so its default sizes are used"
            report.warning("stale-tuning", place, message, "run 'hicupy tune' again, or delete this entry")
        elif name in regions:
            message = f"kernel '{name}' has its own geometry, so this entry is ignored"
            report.warning("stale-tuning", place, message, "delete this entry")
        elif entry.file and not report.error_count:
            message = f"{source.path} has no kernel '{name}', so this entry is ignored"
            report.warning("stale-tuning", place, message, "delete this entry")
    return Settings(
        frozenset(steering.disabled), choices, is_fast_math(source.flags), fingerprints, steering.rule_files
    )


def check_choices(kernel: Kernel, source: Source, report: Report) -> None:
    """Another release, or other flags, may offer other knobs."""
    if kernel.name not in kernel.unit.settings.choices:
        return
    steering, knobs = source.steering, {knob.name: knob for knob in kernel.knobs}
    for choice in (c for entry in steering.entries if entry.kernel == kernel.name for c in entry.choices):
        place, knob = Span(steering.tuning, choice.line, 1), knobs.get(choice.knob)
        if knob and choice.sizes not in knob.options:
            message = f"kernel '{kernel.name}' cannot use these sizes for '{knob.name}', so they are ignored"
            options = ", ".join(map(spelt, knob.options))
            report.warning(
                "stale-tuning", place, message, f"run 'hicupy tune' again, or use one of: {options}"
            )
        elif not knob and not steering.disabled:
            message = f"kernel '{kernel.name}' has no knob '{choice.knob}', so this line is ignored"
            way_out = "run 'hicupy tune' again" + f", or use one of: {', '.join(knobs)}" * bool(knobs)
            report.warning("stale-tuning", place, message, way_out)
