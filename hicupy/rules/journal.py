"""Which rules may run, which sizes they use, and the record of what they did."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import TypeVar

from hicupy.diagnostics import Span
from hicupy.ir.decisions import RULES, Decision, Knob, Settings, Sizes

T = TypeVar("T")

_NOT_PORTABLE = {
    "exchange": "OpenCL has no warps",
    "inverse-root": "it takes NVIDIA's own instructions",
    "resident": "OpenCL has no barrier across blocks",
    "shuffle": "OpenCL has no warps",
    "tensor-cores": "it takes NVIDIA's own instructions",
}


class Inapplicable(Exception):
    """A rule would help here, and cannot be used. The text says why, in the user's names."""


class Journal:
    """One for each region."""

    def __init__(self, settings: Settings, kernel: str) -> None:
        self._disabled, self._choices = settings.disabled, settings.choices.get(kernel, {})
        self._impossible = _NOT_PORTABLE if settings.portable else {}
        self._has_own_rules = bool(settings.rule_files)
        self.decisions: list[Decision] = []
        self.knobs: list[Knob] = []
        self.nest = 0  # numbers the region's nests, from 1

    def _record(self, decision: Decision) -> None:
        assert decision.rule in RULES or self._has_own_rules
        if decision not in self.decisions:
            self.decisions.append(decision)

    def applied(self, rule: str, span: Span, text: str) -> None:
        self._record(Decision(rule, "applied", span, text))

    def refused(self, rule: str, span: Span, reason: str) -> None:
        self._record(Decision(rule, "refused", span, reason))

    def warn(self, rule: str, span: Span, text: str) -> None:
        self._record(Decision(rule, "warning", span, text))

    def silent(self) -> Journal:
        """For a fallback, whose decisions would only confuse."""
        other = copy.copy(self)
        other.decisions = []
        return other

    def adopt(self, decisions: Sequence[Decision]) -> None:
        """Those that a silent journal has taken, once they turn out to matter."""
        for decision in decisions:
            self._record(decision)

    def has_applied(self, rule: str, span: Span) -> bool:
        return any((d.rule, d.outcome, d.span) == (rule, "applied", span) for d in self.decisions)

    def allows(self, rule: str, span: Span) -> bool:
        """Ask only where the rule would apply, since a refusal is recorded."""
        if reason := "it is turned off" if rule in self._disabled else self._impossible.get(rule):
            self.refused(rule, span, reason)
        return not reason

    def attempt(self, rule: str, span: Span, action: Callable[[], T]) -> T | None:
        try:
            return action()
        except Inapplicable as reason:
            self.refused(rule, span, str(reason))
            return None

    def choose(self, name: str, meaning: str, options: Sequence[Sizes]) -> Sizes:
        """The first option, unless tuning has picked another."""
        name, options = f"{self.nest}.{name}", tuple(dict.fromkeys(options))
        value = chosen if (chosen := self._choices.get(name)) in options and chosen else options[0]
        if all(knob.name != name for knob in self.knobs):
            self.knobs.append(Knob(name, meaning, value, options))
        return value
