"""What OpenMP's threads run together. Each of them would launch a kernel for all of it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property

from hicupy.analysis.calls import reachable
from hicupy.diagnostics import Span
from hicupy.ir.nodes import Stmt
from hicupy.ir.program import Function, Unit
from hicupy.ir.traverse import find

_STARTS = re.compile(r"(?m)^#pragma +omp +(?:parallel|task|teams|target)\b")
_SHARES = re.compile(r"(?m)^#pragma +omp +(?:for|loop|taskloop|sections|single|master|masked|barrier)\b")


class Teams:
    """For one function. `start_of` tells where a statement's pragmas start."""

    def __init__(self, host: Function, unit: Unit, text: str, start_of: Callable[[Span], Span]) -> None:
        self.host, self.unit, self.text, self.start_of = host, unit, text, start_of

    @cached_property
    def _are_enabled(self) -> bool:
        return "\n#define _OPENMP " in self.text

    @cached_property
    def _regions(self) -> list[Span]:
        return [statement.span for statement in find(self.host.body, Stmt) if self.starts(statement)]

    def starts(self, statement: Stmt) -> bool:
        span = statement.span
        return self._are_enabled and bool(_STARTS.search(self.text, self.start_of(span).start, span.start))

    def share(self, statement: Stmt) -> bool:
        """Whether it lies in a team's region, or has a part in a team that a caller has started."""
        if not self._are_enabled:
            return False
        span, callees = statement.span, reachable((statement,), self.unit.functions.get)
        codes = [self.text[self.start_of(span).start : span.end]]
        codes += (self.text[function.span.start : function.span.end] for function in callees)
        inside = any(around.start < span.start < around.end for around in self._regions)
        return inside or any(_SHARES.search(code) and not _STARTS.search(code) for code in codes)
