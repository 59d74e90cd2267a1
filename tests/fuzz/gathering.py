"""Reductions and atomics, in forms whose results do not depend on the order of the iterations."""

from .draft import Draft, Lines, Scope, pragma
from .values import small

_INTEGERS = ["int", "long", "unsigned", "short", "unsigned char", "unsigned long long"]
_NUMBERS = ["int", "long", "float", "double", *_INTEGERS]
# For each operator: the types, the value before the loop, and updates of X by a term E from 0 to 10.
_OPERATORS = {
    "+": (_NUMBERS, "3", ["X += E;", "X -= E;", "X = E + X;", "X = X - E + 1;", "if (E > 4) X++;", "--X;"]),
    "max": (_NUMBERS, "3", ["if (E > X) X = E;", "X = X < E ? E : X;", "if (X <= E) X = E;"]),
    "min": (_NUMBERS, "7", ["if (E < X) X = E;", "X = E < X ? E : X;", "if (X > E + 2) X = E + 2;"]),
    "*": (["unsigned", "unsigned char", "unsigned long long"], "3", ["X *= 2 * E + 1;", "X = X * (E | 1);"]),
    "^": (_INTEGERS, "5", ["X ^= E * 9;", "X = E ^ X;"]),
    "|": (_INTEGERS, "64", ["X |= 1 << E;", "X = X | E;"]),
    "&": (_INTEGERS, "-1", ["X &= ~(1 << E);", "X = X & (E | 48);"]),
    "&&": (["int", "_Bool"], "1", ["X = X && E < 10;", "if (E == 9) X = 0;"]),
    "||": (["int", "_Bool"], "0", ["X = X || E > 9;", "if (E == 9) X = 1;"]),
}
_ATOMIC_UPDATES = {
    "+": ["X += E;", "X -= E;", "X++;", "--X;", "X = X + E;", "if (X < 100) X++;"],
    "max": ["if (X < E) X = E;", "if (E >= X) X = E;"],
    "min": ["if (X > E) X = E;"],
    "*": ["X *= 2 * E + 1;"],
    "^": ["X ^= E * 9;"],
    "|": ["X |= 1 << E;"],
    "&": ["X &= ~(1 << E);"],
}


def _filled(form: str, target: str, term: str) -> str:
    return form.replace("E", term).replace("X", target)


class Update:
    """An operator, and a type that suits it."""

    def __init__(self, draft: Draft, operators: tuple[str, ...] = tuple(_OPERATORS)) -> None:
        self.draft, self.operator = draft, draft.dice.pick(["+"] * 4 + list(operators))
        types, self.first, self.forms = _OPERATORS[self.operator]
        self.type = draft.dice.pick(types)

    def of(self, target: str, scope: Scope) -> str:
        term = "shift" if self.draft.dice.chance(15) else small(self.draft, scope, 1)
        # A call through a pointer may stop the kernel, so it must not depend on a partial result.
        forms = self.forms[1:] if self.operator in ("&&", "||") and "steps" in term else self.forms
        return _filled(self.draft.dice.pick(forms), target, term)


def _result(draft: Draft, update: Update, scope: Scope, atomic: bool) -> tuple[str, str]:
    """A new variable that the host prints: the place to update, and its section."""
    dice, name = draft.dice, draft.fresh("r")
    kind = dice.pick(["scalar"] * 4 + ["member", "few", "bins", "bins", "indexed"])
    if kind in ("scalar", "member"):
        place = name if kind == "scalar" else f"{name}.v"
        declared = update.type if kind == "scalar" else f"struct {{ char c; {update.type} v; }}"
        draft.setup += [f"{declared} {name};", f"{place} = {update.first};"]
        section, whole, shown = place, place, f"SHOW({place}, 1);"
    else:
        index = dice.pick(scope.indices)
        count = {"few": 3, "bins": 11, "indexed": draft.most(index.length) + 1}[kind]
        first = dice.pick([0, 0, 2])
        at = index.name if kind == "indexed" else f"{small(draft, scope, 0)} % {count}"
        place, whole = f"{name}[{at}{f' + {first}' * bool(first)}]", f"{name}[*]"
        section = f"{name}[{first}:{draft.number(first + count - 1)}]"
        draft.setup += [
            f"{update.type} {name}[{first + count}];",
            f"for (int at = 0; at < {first + count}; at++) {name}[at] = {update.first};",
        ]
        shown = f"SHOW({name}[at], {first + count});"
    if (atomic and place == whole) or dice.chance(30):
        draft.setup.append(pragma(f"global alloc {whole} copyin"))
        draft.finish.append(pragma(f"global copyout {whole}"))
    draft.finish.append(shown)
    return place, section


def reduction(draft: Draft, scope: Scope) -> Lines:
    """Into a variable of the whole nest."""
    update = Update(draft)
    place, section = _result(draft, update, scope, atomic=False)
    draft.reductions.append(f"reduction({update.operator}: {section})")
    if draft.dice.chance(10):
        body = _filled(draft.dice.pick(update.forms), "(*to)", "term")
        callee = draft.define("f", f"static void @({update.type} *to, long term) {{ {body} }}")
        return [f"{callee}(&{place}, {small(draft, scope, 1)});"]
    return [update.of(place, scope)]


def atomic(draft: Draft, scope: Scope) -> Lines:
    if draft.dice.chance(25):
        return _capture(draft, scope)
    update = Update(draft, tuple(_ATOMIC_UPDATES))
    update.forms = _ATOMIC_UPDATES[update.operator]
    place, _ = _result(draft, update, scope, atomic=True)
    return [pragma("atomic"), update.of(place, scope)]


def _cell(draft: Draft, type: str, first: int) -> str:
    draft.setup += [f"{type} {(name := draft.fresh('r'))} = {first};", pragma(f"global alloc {name} copyin")]
    draft.finish.append(pragma(f"global copyout {name}"))
    return name


def total(draft: Draft, term: str, rest: str = "0") -> Lines:
    """Adds to a sum that the host prints, together with `rest`."""
    name = _cell(draft, "long", 0)
    draft.finish.append(f"SHOW({name} + (long){rest}, 1);")
    return [pragma("atomic"), f"{name} += (long){term};"]


def _capture(draft: Draft, scope: Scope) -> Lines:
    """The values that iterations get differ from run to run, but their sum does not."""
    type = draft.dice.pick(_NUMBERS)
    cell, (old, declared) = _cell(draft, type, 2), draft.variable("0", type)
    forms = ["V = X++;", "V = X += 2;", "{ V = X; X = E; }", "{ V = X; if (X == 2) X = 5; }"]
    form = _filled(draft.dice.pick(forms).replace("V", old), cell, small(draft, scope, 0))
    return [declared, pragma("atomic"), form, *total(draft, old, cell)]
