"""Choose the directive, or the change, that cures a race."""

from __future__ import annotations

from dataclasses import dataclass

from hicupy.checks.lowering import Checking
from hicupy.checks.sites import Loop, Use
from hicupy.verify.clauses import operator_for, section_for, with_clause, without_clause
from hicupy.verify.data_faults import fix_at
from hicupy.verify.elements import Array, Element, line_of
from hicupy.verify.parties import Access
from hicupy.verify.race_forms import atomic_form, guarded_store, kept_with_extreme
from hicupy.verify.report import Remark

_REDUCIBLE = {"+": "+", "-": "+", "*": "*", "&": "&", "|": "|", "^": "^"}
_ATOMIC, _BARRIER = "'#pragma hicuda atomic'", "'#pragma hicuda barrier'"
_DROP = "drop this 'loop_partition', or write the results to another array"


@dataclass(frozen=True)
class Race:
    """With neither an `array` nor a tile, it is on a variable of the kernel's own."""

    first: Access
    second: Access
    element: Element
    array: Array | None
    in_tile: bool
    checking: Checking

    def cure(self) -> Remark:
        first, second = self.first, self.second
        apart, one_site = first.dividing_loop(second), first.span[:2] == second.span[:2]
        one_block = bool(first.thread and second.thread and first.thread[0] == second.thread[0])
        if one_site and first.iterations == second.iterations and not (first.is_move or second.is_move):
            where = "a 'singular' region" if one_block else "a loop with 'over_tblock', or use one block"
            return fix_at(second.span, f"threads repeat this statement; put it in {where}")
        if apart and (cure := self._for_one_location(apart)):
            return cure
        if again := first.repeated_loop(second):
            hint = "blocks cannot wait for each other; move the loop that repeats this one out of the kernel"
            return fix_at(
                again.span, f"put {_BARRIER} after this loop, before it runs again" if one_block else hint
            )
        if one_block and not one_site and (self.in_tile or not apart):
            return self._with_barrier()
        if apart:
            hint = f"the iterations of this loop depend on each other through '{self.element.name}'; {_DROP}"
            return fix_at(apart.span, hint)
        hint = "blocks cannot wait for each other; end the kernel between the two accesses, and start another"
        return fix_at(self.checking.kernel.span, hint)

    def _for_one_location(self, loop: Loop) -> Remark | None:
        """Where each iteration reads and writes the element as if it had it to itself."""
        first, second, name, written = self.first, self.second, self.element.name, self.checking.written
        uses, sites = {first.use, second.use}, {a.span for a in (first, second) if a.use != Use.ATOMIC}
        operator = None if self.in_tile else operator_for(second.site.name, loop, written)
        guarded = guarded_store(sites, written)
        if guarded and (extreme := kept_with_extreme(*guarded, written)):
            others = " and ".join(f"'{other}'" for other in extreme[1])
            hint = f"no reduction carries {others} along with '{name}'; find the {extreme[0]} alone here, "
            hint += "and then its first index in a second loop, by a 'min' reduction over the equal values"
            return fix_at(loop.span, hint)
        if operator == "" and uses & {Use.READ, Use.UPDATE} and Use.ATOMIC not in uses:
            ticket = f"; if it hands out places in any order, draw them with an atomic 'slot = {name}++'"
            return fix_at(loop.span, without_clause(name) + ticket * (Use.UPDATE in uses))
        section = section_for(second.site.name, self.element, self.array, written)
        if second.site.operator and (first.site.operator or first.use == Use.ATOMIC):
            return self._for_update(loop, operator, section)
        if operator and section:
            return fix_at(loop.span, with_clause(operator, section))
        if uses == {Use.READ, Use.ATOMIC}:
            hint = "if this is a ticket, take it from the atomic statement itself, as in 'v = x++'; "
            place = first.span if first.use == Use.READ else second.span
            return fix_at(place, hint + "otherwise read it in a later kernel")
        return self._for_exchange(loop) if self.array or self.in_tile else None

    def _for_update(self, loop: Loop, operator: str | None, section: str | None) -> Remark:
        place, is_shared = self.second.span, bool(self.array or self.in_tile)
        if not is_shared:  # `atomic` does not reach it, and a callee may hide the form of the update
            operator = operator or _REDUCIBLE.get(self.second.site.operator)
        is_atomic = is_shared and atomic_form([place], self.checking)
        if operator and section and not (is_atomic and self.element.index):
            return fix_at(loop.span, with_clause(operator, section))
        if not is_shared:
            return fix_at(loop.span, without_clause(self.element.name))
        if not is_atomic:
            hint = f"give this update a statement of its own, such as 'x += e' or 'v = x++', with {_ATOMIC} "
            hint += "before it; 'x' must be an integer, 'float' or 'double', and no bit-field"
            return fix_at(place, hint)
        also = f", or add 'reduction({operator}: {section})' on {line_of(loop.span, place)}"
        return fix_at(place, f"put {_ATOMIC} before this statement{also * bool(operator and section)}")

    def _for_exchange(self, loop: Loop) -> Remark | None:
        """An atomic lets the iterations take turns, but in any order, which only the user can allow."""
        sites = {access.span for access in (self.first, self.second) if access.use != Use.ATOMIC}
        if body := atomic_form(sites, self.checking):
            place = body[0].span
            what = "this statement" if len(body) == 1 else "this statement and the next, in braces"
            hint = f"put {_ATOMIC} before {what}"
        elif guarded := guarded_store(sites, self.checking.written):
            place = guarded[0].span
            hint = f"test and set '{self.element.name}' in one {_ATOMIC} statement, such as "
            hint += "'{ old = x; if (x == a) x = b; }', and let 'old' decide the rest"
        else:
            return None
        otherwise = f"otherwise drop the 'loop_partition' on {line_of(loop.span, place)}"
        return fix_at(place, f"if the iterations may come in any order, {hint}; {otherwise}")

    def _with_barrier(self) -> Remark:
        upper, lower = sorted([self.first.span, self.second.span])
        if any(upper < barrier < lower for barrier in self.checking.tables.barriers):
            return fix_at(lower, f"put {_BARRIER} after this, before {line_of(upper, lower)} runs again")
        return fix_at(lower, f"put {_BARRIER} between {line_of(upper, lower)} and this line")
