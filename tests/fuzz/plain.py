"""Random nests in kernels without a geometry."""

from .arrays import Array
from .bodies import Bodies
from .dice import Dice
from .draft import Draft, Lines, Scope, pragma
from .values import small, test


class Nests(Bodies):
    def nest(self, scope: Scope) -> Lines:
        draft, dice, lines = self.draft, self.dice, []
        for level in range(draft.depth):
            index, header = draft.loop(f"n{level}", scope.indices[0] if level and dice.chance(8) else None)
            scope = scope.within(index, variables=[])
            # With no directive, the optimiser has to find out for itself that a loop is parallel.
            lines += [pragma("loop_partition")] * (level > 0 and not dice.chance(15)) + [header]
            if level < draft.depth - 1 and dice.chance(15):
                lines += self.private(scope)
        lines += self.work(scope)
        return [pragma(f"loop_partition {draft.take_reductions()}"), *lines, *"}" * draft.depth]

    def sequence(self, scope: Scope) -> Lines:
        """One nest, or two of which the second uses the results of the first."""
        draft, dice, scope = self.draft, self.dice, scope.within()
        lines = self.private(scope) if dice.chance(15) else []
        lines += self.nest(scope)
        if not dice.chance(20):
            return lines
        draft.finished = [*draft.results]
        if dice.chance(50):
            (index, header), (total, first) = draft.loop("n0"), draft.variable("1", "long")
            term = f"{total} += {small(draft, scope.within(index))};"
            lines += [first, pragma(f"loop_partition reduction(+: {total})"), header, term, "}"]
            lines += [f"{total} %= 7;"]
            scope.values += [total] * 3
        lines += self.private(scope) if dice.chance(50) else []
        if dice.chance(30):
            return [*lines, f"if ({test(draft, scope)}) {{", *self.nest(scope), "}"]
        return lines + self.nest(scope)

    def region(self) -> Lines:
        dice = self.dice
        if not dice.chance(20):
            return self.sequence(Scope())
        loop = dice.pick(["for (int round = 0; round < 2; round++, carried++) {", "while (++carried < 4) {"])
        jump = dice.pick([[], ["if (carried == 2) continue;"], ["if (carried > 2) break;"]])
        nests = self.sequence(Scope(values=["carried"]))
        return [f"{dice.pick(['int', 'float'])} carried = shift;", loop, *jump, *nests, "}"]


class DependentNests(Nests):
    """Some iterations use the elements of others, so these are right only without their directives."""

    def store(self, scope: Scope, new: bool = False) -> Lines:
        if not self.dice.chance(50):
            return super().store(scope, new)
        array, index = Array(self.draft, list(scope.indices), True, halo=1), self.dice.pick(scope.indices)
        i, n = index.name, index.length
        other = array.at({index: self.dice.pick([f"{i} + 1", "0", f"{i} / 2", f"{n} - 1 - {i}"])})
        written, read = self.dice.shuffled([array.at(), other])
        return [f"{written} = ((long){read} * 3 + {small(self.draft, scope, 1)}) % 11;"]


def _draft(dice: Dice, name: str) -> Draft:
    return Draft(dice, name, dice.pick([1, 1, 2, 2, 2, 2, 3]))


def plain(dice: Dice, name: str) -> Lines:
    draft = _draft(dice, name)
    return draft.text(Nests(draft).region())


def automatic(dice: Dice, name: str) -> Lines:
    """`kernel NAME auto`, with no other directive. Half of the nests have real dependences."""
    draft = _draft(dice, name)
    lines = draft.text((DependentNests if dice.chance(50) else Nests)(draft).region(), "auto")
    return [line for line in lines if not line.startswith("#pragma") or line.startswith(pragma("kernel"))]
