"""The statements of an iteration, for kernels with and without a geometry."""

from . import gathering
from .arrays import Array
from .draft import Draft, Lines, Scope, pragma
from .values import product, small, test

# What goes before and after the statements, and the jump that they may use, if not the one outside.
_UNIFORM_CONTROL = [
    ("if (shift) {", None, "}"),
    ("if (n3 < 2) {\n} else {", None, "}"),
    ("for (int @ = 0; @ < 2; @++) {", "continue", "}"),
    ("int @ = 0;\nwhile (@++ < shift) {", "break", "}"),
    ("int @ = 0;\ndo {", "continue", "} while (++@ < 2);"),
    ("for (int @ = 1;; @ *= 2) {\nif (@ > n3 % 4) break;", "break", "}"),
    ("switch (shift) {\ncase 1: break;\ncase 0: default:;", "break", "}"),
]


class Bodies:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.dice = draft, draft.dice

    def output(self, scope: Scope) -> str:
        """The iteration's own element of a new array, which at times has a second name."""
        draft, indices = (
            self.draft,
            self.dice.shuffled(scope.indices) if self.dice.chance(30) else scope.indices,
        )
        array = Array(draft, list(indices), True)
        scope.owned.append(array.at())
        if array.layout == "flat" and not array.shaped and self.dice.chance(30):
            twin = Array(draft, array.indices, True, layout="flat", type=array.type)
            if not twin.shaped:
                other = self.dice.pick([array.name, f"disguised({array.name})"])
                draft.setup.append(f"if (same) {twin.name} = {other};")
            scope.owned.append(twin.at())
        return array.at()

    def store(self, scope: Scope, new: bool = False) -> Lines:
        place = self.output(scope) if new or not scope.owned else self.dice.pick(scope.owned)
        term = small(self.draft, scope)
        if self.dice.chance(8):
            return [f"{{ __typeof__({place}) *to = &{place}; *to += {term}; }}"]
        return [f"{place} {self.dice.pick(['=', '=', '+='])} {term};"]

    def private(self, scope: Scope) -> Lines:
        """A value that is worked out in a variable, an array or a struct of the iteration."""
        draft, term = self.draft, small(self.draft, scope)
        name, line = draft.variable(term)
        other, lines = draft.fresh("p"), [line]
        match self.dice.below(16):
            case 10:
                outside = self.dice.chance(30)
                (draft.setup if outside else lines).append(f"int {other}[4];")
                lines.append(f"for (int k = 0; k < 4; k++) {other}[k] = {name} + k;")
                lines.append(f"{name} = {other}[{small(draft, scope, 0)} % 4];")
            case 11:
                lines.append(f"pair {other} = paired({name}, 1), *{other}_at = &{other};")
                lines += [f"{other}_at->b += {small(draft, scope, 0)};", f"{name} = {other}.b;"]
            case 12:
                cases = f"case 0: {name} += 2; case 1: {name}++; break; default: {name} = 4;"
                lines.append(f"switch ({small(draft, scope, 0)} % 4) {{ {cases} }}")
            case 13:
                lines.append(
                    self.dice.pick(["while (@ > 3) @ -= 3;", "do @++; while (@ < 5);"]).replace("@", name)
                )
            case 14:
                lines += [f"if ({test(draft, scope)}) goto {other};", f"{name} += 3;", f"{other}:;"]
            case 15:
                callee = draft.define(
                    "f", "static void @(long *to, int x) { if (x > 2) *to = x; else ++*to; }"
                )
                lines += [f"long {other} = 1;", f"{callee}(&{other}, {name});", f"{name} = {other};"]
        scope.values.append(name)
        scope.variables.append(name)
        return lines

    def change(self, scope: Scope) -> Lines:
        name, term = self.dice.pick(scope.variables), small(self.draft, scope, 1)
        forms = [f"{name} = ((long){name} + {term}) % 11;", f"{name} = 3;", f"{name} = {name} < 2;"]
        return [self.dice.pick([*forms, f"if ({name} < 9) {name}++;"])]

    def control(self, scope: Scope) -> Lines:
        """A condition or a short loop that is the same in all threads, and so may hold barriers."""
        dice, turn = self.dice, self.draft.fresh("t")
        opening, jump, closing = dice.pick(_UNIFORM_CONTROL)
        inside = scope.within(jump=scope.jump if jump is None else jump)
        inside.values += [turn] * ("@" in opening)
        lines = [opening, *self.statements(inside, 1 + dice.below(3)), closing]
        scope.may_meet &= inside.may_meet
        return [part.replace("@", turn) for line in lines for part in line.split("\n")]

    def may_divide_inner_loops(self) -> bool:
        return True

    def inner(self, scope: Scope) -> Lines:
        """A loop inside the iteration, which sums or stores."""
        draft, dice = self.draft, self.dice
        parallel, sums = self.may_divide_inner_loops() and dice.chance(40), not dice.chance(25)
        lengths = ["n3"] if len(scope.indices) > draft.depth else [f"n{draft.depth}"] * 6 + ["3"]
        name, first = draft.variable(dice.pick(["0", "0", small(draft, scope, 0)]))
        outer = scope.indices[0] if dice.chance(10) else None
        index, header = draft.loop(dice.pick(lengths), outer)
        index.reach = 1
        inside = scope.within(
            index, jump=dice.pick(["continue", "break"]), may_meet=scope.may_meet and not outer
        )
        if parallel:
            inside = inside.within(owned=[], variables=[], jump="continue")
        body = self.statements(inside, dice.pick([0, 0, 0, 1, 2]))
        if sums:
            body.append(f"{name} += {product(draft, inside) if dice.chance(50) else small(draft, inside)};")
        if scope.alone and (not sums or dice.chance(20)):
            inside.values += [name] * (not parallel)
            body += self.store(inside, new=dice.chance(70))
        directive = [pragma("loop_partition" + f" reduction(+: {name})" * sums)] * parallel
        scope.values.append(name)
        kept = [f"{self.output(scope)} = (long){name} % 101;"] if scope.alone else []
        return [first, *directive, header, *body, "}", *kept]

    def statement(self, scope: Scope) -> Lines:
        draft, kind = self.draft, self.dice.below(27)
        if kind < 8 and scope.alone:
            return self.store(scope, new=self.dice.chance(40))
        if kind in (8, 9):
            branches = [self.statement(scope.within(may_meet=False)) for _ in range(1 + self.dice.chance(30))]
            others = ["} else {", *branches[1]] if branches[1:] else []
            return [f"if ({test(draft, scope)}) {{", *branches[0], *others, "}"]
        if kind == 10 and scope.jump:
            scope.may_meet &= scope.jump == "continue" and self.dice.chance(30)
            return [f"if ({test(draft, scope)}) {scope.jump};"]
        if kind in (11, 12):
            return gathering.reduction(draft, scope)
        if kind in (13, 14) and scope.alone:
            return gathering.atomic(draft, scope)
        if kind in (15, 16) and len(scope.indices) < min(4, draft.depth + 2):
            return self.inner(scope)
        if kind in (17, 18, 19) and scope.variables:
            return self.change(scope)
        if kind in (20, 21):
            return self.control(scope)
        return self.private(scope)

    def statements(self, scope: Scope, count: int) -> Lines:
        return [line for _ in range(count) for line in self.statement(scope)]

    def work(self, scope: Scope) -> Lines:
        """The body of a nest, which leaves a result."""
        lines = self.statements(scope, self.dice.pick([0, 0, 1, 2]))
        deeper = len(scope.indices) < 4 and self.dice.chance(45)
        lines += self.inner(scope) if deeper else self.store(scope, new=True)
        return lines + self.statements(scope, self.dice.pick([0, 0, 1]))
