"""Expressions with no side effects, whose values are whole numbers and not negative."""

from .arrays import Array
from .draft import Draft, Scope


def _source(draft: Draft, scope: Scope) -> Array:
    dice, indices = draft.dice, scope.indices
    usable = [array for array in draft.inputs if all(index in indices for index in array.indices)]
    usable = [array for array in usable if not indices or indices[-1] in array.indices or dice.chance(30)]
    if usable and not dice.chance(50):
        return dice.pick(usable)
    chosen = [index for index in indices if dice.chance(85 if index is indices[-1] else 60)][-3:]
    order = dice.shuffled(chosen) if dice.chance(30) else chosen
    draft.inputs.append(Array(draft, order, False, halo=dice.pick([0, 0, 0, 1, 4])))
    return draft.inputs[-1]


def read(draft: Draft, scope: Scope) -> str:
    """From an array that the kernel does not write."""
    dice, array = draft.dice, _source(draft, scope)
    if not array.indices or not dice.chance(55):
        return array.at()
    index = dice.pick(array.indices)
    i, n = index.name, index.length

    def at(place: str) -> str:
        return array.at({index: place})

    moved = f"{i} + {dice.below(index.low + array.halo + 1) - index.low}".replace("+ -", "- ")
    match dice.below(15):
        case 5 | 6 | 7:
            return f"({at(moved)} + {array.at()} + {at(f'{i} + {array.halo}')})"
        case 8:
            return f"({i} > 0 ? {at(f'{i} - 1')} : 1)"
        case 9:
            return f"({i} + 2 < {n} && {at(f'{i} + 2')})"
        case 10:
            wraps = f"({dice.pick(['unsigned', 'size_t', 'unsigned short'])})({i} - 1)"
            return f"({wraps} < {n} ? {at(wraps)} : 0)"
        case 11:
            return at(f"(long){read(draft, scope)} % {n}")
        case 12:
            places = [f"{n} - 1 - {i}", f"{i} / 2", f"({i} + 1) % {n}", f"{i} > 1 ? {i} - 2 : 0"]
            return at(dice.pick([*places, f"({n} - 1) / ({n} - {i})", f"(unsigned char){i}"]))
        case 13:
            draft.setup.append(f"unsigned {(back := draft.fresh('c'))} = -{index.low};")
            return at(f"(unsigned){i} + {back}")
        case 14:
            callee = draft.define(
                "f", f"static {array.type} @(const {array.type} *p, int k) {{ return p[-k]; }}"
            )
            return f"{callee}(&{array.at()} + 1, 1)" if not array.suffix else f"{callee}(&{array.at()}, 0)"
    return at(moved)


def _outside_value(draft: Draft) -> str:
    """A scalar or a member from outside the region, perhaps with a device copy that hides a later change."""
    dice, name = draft.dice, draft.fresh("s")
    declared, used = dice.pick(
        [(f"int {name} = shift + 1;", name), (f"pair {name} = {{2, shift}};", f"{name}.b")]
    )
    draft.setup.append(declared)
    if kind := dice.pick(["", "global alloc {} copyin", "constant copyin {}"]):
        draft.setup.append(f"#pragma hicuda {kind.format(name)}")
    return used


def _earlier_result(draft: Draft, scope: Scope) -> str:
    """Any element that an earlier nest of the region has written."""
    array, places = draft.dice.pick(draft.finished), {}
    for index in array.indices:
        same = [own.name for own in scope.indices if own.length == index.length] or ["0"]
        places[index] = draft.dice.pick(["{}", f"{index.length} - 1 - {{}}"]).format(draft.dice.pick(same))
    has_elements = " && ".join(index.length for index in array.indices)
    return f"({has_elements} ? (long){array.at(places)} % 11 : 0)"


def value(draft: Draft, scope: Scope, depth: int = 2) -> str:
    dice = draft.dice
    if depth and dice.chance(65):
        a, b = (value(draft, scope, depth - 1) for _ in "ab")
        if dice.chance(8):
            return f"({test(draft, scope)} ? {a} : {b})"
        forms = [f"{a} + {b}"] * 12 + [f"(long){a} % 5 * {b}", f"{a} < {b}", f"biased({a}) + {b}"] * 2
        forms += [f"abs((int){a} - (int){b})", f"fmax({a}, {b})", f"(long)(1 / sqrtf({a} + 1) * 16) + {b}"]
        forms += [f"paired({a}, {b}).a", f"steps[(long){a} % 2]({b})", f"((long){a} >> 1 ^ (int){b})"]
        return f"({dice.pick(forms)})"
    if not dice.chance(65):
        remainders = [f"({index.name} % 3)" for index in scope.indices[-2:]]
        return dice.pick([*scope.values, *scope.owned, *remainders])
    if draft.finished and dice.chance(50):
        return _earlier_result(draft, scope)
    return _outside_value(draft) if dice.chance(5) else read(draft, scope)


def small(draft: Draft, scope: Scope, depth: int = 2) -> str:
    """From 0 to 10."""
    return f"((long){value(draft, scope, depth)} % 11)"


def test(draft: Draft, scope: Scope) -> str:
    dice = draft.dice
    if not scope.indices or dice.chance(30):
        return f"{value(draft, scope, 0)} > 2"
    i, j = (dice.pick(scope.indices).name for _ in "ij")
    return dice.pick([f"{i} % 3", f"{i} > 0", f"{i} <= {j} + 1", "shift", "n3 > 1"])


def product(draft: Draft, scope: Scope) -> str:
    """Of factors that several iterations share."""
    *outer, last = scope.indices
    parts = (scope.within(indices=[draft.dice.pick(outer), last] if outer else [last]) for _ in range(3))
    return "(long)({} * {} + {}) % 11".format(*(read(draft, part) for part in parts))
