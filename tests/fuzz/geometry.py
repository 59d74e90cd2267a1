"""Random nests in kernels with a geometry: distributions, `singular`, barriers and shared memory.

Memory is stored to only where one thread runs the statement, and read by another only after a barrier.
"""

import re

from . import gathering, tiles
from .arrays import Array
from .bodies import Bodies
from .dice import Dice
from .draft import Draft, Lines, Scope, pragma
from .values import small, test

# What each loop of a nest is divided among: blocks, threads or both.
_PLANS = ["bt"] * 3 + ["bt bt"] * 3 + ["b t"] * 3 + ["bt t", "bt t", "t b", "b bt", "bt b", "t", "b", "t t"]
_PLANS += ["b b t", "b t t", "bt bt bt", "b bt t", "bt t b"]
_THREADS = {
    1: [4, 1, 3, 8, 32, 33, 64, 100, 256, 1024],
    2: [2, 1, 3, 4, 8, 16, 5],
    3: [2, 1, 3, 4, 5],
    4: [2, 3],
}


class Nests(Bodies):
    def __init__(self, draft: Draft, plan: list[str]) -> None:
        super().__init__(draft)
        dice, self.plan = self.dice, plan
        # A thread dimension that no loop uses. Stores stand in `singular`, or the nest runs on index 0.
        self.spare = dice.pick([""] * 10 + ["singular", "once"])
        rank = sum("t" in level for level in plan) + bool(self.spare)
        self.threads = [dice.pick(_THREADS[rank]) if "t" in level else 1 for level in plan]
        sizes = [
            draft.number(count) if "t" in level else "1"
            for level, count in zip(plan, self.threads, strict=True)
        ]
        self.block = [size for size, level in zip(sizes, plan, strict=True) if "t" in level]
        self.block += [draft.number(dice.pick([2, 3]))] * bool(self.spare)
        self.grid = [self._blocks(f"n{n}", sizes[n]) for n, level in enumerate(plan) if "b" in level]
        self.shared_bytes = 0
        self.tally = ""  # a variable in which each thread sums over its own iterations

    def _blocks(self, length: str, threads: str) -> str:
        if not self.dice.chance(50):
            return self.draft.number(self.dice.pick([1, 2, 3, 7]))
        self.draft.leave_out_empty_sizes()  # or an empty grid would skip the outer loops' work
        return length if threads == "1" else f"({length} + {threads} - 1) / {threads}"

    def clauses(self) -> str:
        waits = " nowait" * self.dice.chance(15)
        return f"tblock({', '.join(self.grid) or 1}) thread({', '.join(self.block) or 1}){waits}"

    def may_divide_inner_loops(self) -> bool:
        return False

    def statement(self, scope: Scope) -> Lines:
        if scope.may_meet and self.dice.chance(25):
            return self.tiled(scope)
        if scope.may_meet and self.dice.chance(15):
            return [pragma("barrier"), *super().statement(scope)]
        return super().statement(scope)

    def tiled(self, scope: Scope) -> Lines:
        tile = tiles.Tile(self.draft, scope, written=scope.alone and self.dice.chance(30))
        if self.shared_bytes + tile.bytes > tiles.MOST_BYTES:
            return self.private(scope)
        self.shared_bytes += tile.bytes
        opening, (name, first) = tile.open(), self.draft.variable("0")
        inside = scope.within(jump="")
        uses = tile.use(inside, name) + self.statements(inside, self.dice.pick([0, 0, 1]))
        scope.values.append(name)
        kept = [f"{self.output(scope)} = (long){name} % 101;"] if scope.alone else []
        return [first, *opening, *uses, *tile.close(), *kept]

    def singular(self, scope: Scope) -> Lines:
        body = self.work(scope.within(alone=True, may_meet=False, jump="", variables=[]))
        return [pragma("singular"), *body, pragma("singular_end")]

    def exchange(self, scope: Scope, level: int) -> Lines:
        """The block's threads fill a row of global memory, which each may then read."""
        draft, length = self.draft, f"n{level}"
        index, header = draft.loop(length)
        row = Array(draft, [*scope.indices, index], True)
        fill = f"{row.at()} = {small(draft, scope.within(index))};"
        scope.values.append(f"({length} ? {row.at({index: f'{small(draft, scope, 0)} % {length}'})} : 0)")
        return [pragma("loop_partition over_thread"), header, fill, "}", pragma("barrier")]

    def row_in_callee(self, scope: Scope, level: int) -> Lines:
        draft = self.draft
        index, _ = draft.loop(f"n{level}")
        row = Array(draft, [*scope.indices, index], True, layout="flat")
        callee = draft.define(
            "f",
            *(f"static long @({row.type} *row, int n, long x)", "{", "long sum = x;"),
            pragma("loop_partition over_thread reduction(+: sum)"),
            *("for (int k = 0; k < n; k++) sum += (long)(row[k] = (k + x) % 7);", "return sum % 11;", "}"),
        )
        name, line = draft.variable(f"{callee}(&{row.at({index: '0'})}, n{level}, {small(draft, scope, 1)})")
        scope.values.append(name)
        return [line]

    def between(self, scope: Scope, level: int) -> Lines:
        """What an iteration does before and after the partitioned loop at `level`."""
        dice, rest, lines = self.dice, self.plan[level:], []
        in_one_block = not any("b" in other for other in rest) and self.spare != "once"
        lines += self.statements(scope, dice.pick([0, 0, 1, 2])) if scope.indices else []
        if in_one_block and scope.indices and dice.chance(35):
            lines += self.singular(scope)
        if in_one_block and len(rest) == 1 and not self.spare and len(scope.indices) < 4:
            lines += self.exchange(scope, level) if scope.may_meet and dice.chance(25) else []
            lines += self.row_in_callee(scope, level) if dice.chance(10) else []
        return lines

    def divided(self, scope: Scope, level: int) -> Lines:
        """The partitioned loop at `level`, with all that it holds."""
        draft, dice, kind = self.draft, self.dice, self.plan[level]
        outer = scope.indices[-1] if scope.indices and dice.chance(15) else None
        index, header = draft.loop(f"n{level}", outer)
        index.reach = index.reach * self.threads[level] if "t" in kind else 1
        if outer and outer.reach > 1:  # the threads' loops start apart
            index.reach += draft.most(index.length) + outer.reach
        last = level == len(self.plan) - 1
        inside = scope.within(index, alone=last and self.spare != "singular", jump="continue", variables=[])
        clauses = [dice.pick(["over_tblock", "over_tblock(CYCLIC)", "over_tblock(BLOCK)"])] * ("b" in kind)
        clauses += ["over_thread"] * ("t" in kind)
        before, body = [], []
        if level and set(self.plan[level:]) == {"t"} and self.spare != "once" and dice.chance(50):
            update = gathering.Update(draft)
            name, first = draft.variable(update.first, update.type)
            before, body = [first], [update.of(name, inside)]
            clauses.append(f"reduction({update.operator}: {name})")
            scope.values.append(f"((unsigned long)(long){name} % 11)")
        body += self.innermost(inside) if last else self.levels(inside, level + 1)
        clauses += [] if level else [draft.take_reductions()]
        return [*before, pragma(f"loop_partition {' '.join(clauses)}"), header, *body, "}"]

    def innermost(self, scope: Scope) -> Lines:
        if self.spare == "singular":
            return self.statements(scope, self.dice.below(2)) + self.singular(scope)
        update = [f"{self.output(scope)} += 1;"] if self.spare == "once" else []
        tiled = self.tiled(scope) if scope.may_meet and self.dice.chance(35) else []
        term = self.dice.pick(["1", "shift", small(self.draft, scope, 0)]) if self.tally else ""
        return update + tiled + [f"{self.tally} += {term};"] * bool(term) + self.work(scope)

    def levels(self, scope: Scope, level: int) -> Lines:
        draft, dice, opening, closing = self.draft, self.dice, [], []
        lines = self.between(scope, level)
        inside = scope
        match dice.below(12):
            case 9 if len(scope.indices) == level and len(self.plan) < 3:
                index, header = draft.loop(dice.pick(["2", "n3"]))
                index.reach = 1
                inside, opening, closing = scope.within(index, jump=""), [header], ["}"]
            case 10 if level:
                inside = scope.within(may_meet=False)
                opening, closing = [f"if ({test(draft, scope)}) {{"], ["}"]
            case 11 if scope.may_meet and self.plan[level:] == ["t"] and len(self.block) == 1:
                inside = scope.within()
                opening, closing = tiles.scratch(draft, inside)
        lines += [*opening, *self.divided(inside, level), *closing]
        if level and dice.chance(15):
            lines += self.divided(scope, level)
        return lines + self.between(scope, level)

    def region(self) -> Lines:
        draft, before, after = self.draft, [], []
        if not self.spare and self.dice.chance(20):
            self.tally, first = draft.variable("0", "long")
            before, after = [first], gathering.total(draft, self.tally)
        for _ in range(1 + self.dice.chance(10)):  # siblings take the same dimensions
            before += self.levels(Scope(alone=False, may_meet=self.spare != "once", jump=""), 0)
        return before + after


def geometry(dice: Dice, name: str) -> Lines:
    plan = dice.pick(_PLANS).split()
    draft = Draft(dice, name, len(plan))
    nests = Nests(draft, plan)
    region = nests.region()
    if re.search(r"(?s)\) (continue|break);.*(barrier|meet)", "\n".join(region)):
        draft.file_scope.append("// verify: some iterations may skip a barrier, which it reports")
    return draft.text(region, nests.clauses())
