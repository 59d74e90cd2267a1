"""Nests that particular rules of the optimiser look for, with random loops, types and layouts."""

from .arrays import Array
from .bodies import Bodies
from .dice import Dice
from .draft import Draft, Index, Lines, Scope, pragma
from .gathering import Update
from .values import small, test

_DIVIDE = pragma("loop_partition")


def _loops(draft: Draft, *lengths: str) -> tuple[list[Index], Lines]:
    made = [draft.loop(length) for length in lengths]
    return [index for index, _ in made], [header for _, header in made]


def _divided(dice: Dice, headers: Lines) -> Lines:
    """The first loop has a directive, and the others mostly have."""
    marks = [[_DIVIDE] * (n == 0 or not dice.chance(25)) for n in range(len(headers))]
    return [line for mark, header in zip(marks, headers, strict=True) for line in (*mark, header)]


def _product_loops(draft: Draft) -> tuple[list[Index], Lines]:
    """Rows, columns and terms. The columns may form a triangle."""
    (i, j, k), (rows, columns, terms) = _loops(draft, "n0", "n1", "n2")
    if draft.dice.chance(35):
        type, gap = draft.dice.pick(["int", "int", "long", "unsigned", "size_t"]), draft.dice.below(3)
        forms = {f"{i.name} + {gap}; @ < n1": "n1", f"0; @ <= {i.name}": "n0", f"0; @ < {i.name}": "n0"}
        forms |= {f"n0 - 1 - {i.name}; @ < n0": "n0"}
        if type in ("int", "long"):
            forms |= {f"0; @ < n1 - (int){i.name} - {gap}": "n1", f"1; @ <= (int){i.name} - {gap}": "n0"}
        form = draft.dice.pick(list(forms))
        j = Index(draft.fresh("i"), type, 0, forms[form])
        columns = f"for ({type} @ = {form}; @++) {{".replace("@", j.name)
    return [i, j, k], [rows, columns, terms]


def matrix_product(dice: Dice, name: str) -> Lines:
    draft = Draft(dice, name, 2)
    (i, j, k), (rows, columns, terms) = _product_loops(draft)
    a, b = (Array(draft, dice.shuffled(pair), False).at() for pair in ([i, k], [k, j]))
    c = Array(draft, dice.shuffled([i, j]), True, type=dice.pick(["float", "int", "double"])).at()
    forms = [
        "@ += A * B;",
        "if (A + B > @) @ = A + B;",
        "@ += abs((int)A - (int)B);",
        "@ = (int)@ % 7 + A * B;",
    ]
    update = dice.pick(forms).replace("A", a).replace("B", b)
    match dice.below(3):
        case 0:
            total, first = draft.variable("0", dice.pick(["float", "int", "long"]))
            inner = [first, terms, update.replace("@", total), "}", f"{c} = 2 * {c} + {total};"]
        case 1:
            inner = [*[f"{c} = 1;"] * dice.chance(50), terms, update.replace("@", c), "}"]
        case _:
            skip = [f"if (!{a}) continue;"] * dice.chance(30)
            inner = [terms, *skip, *[_DIVIDE] * dice.chance(50), columns, update.replace("@", c), "}"]
            return draft.text([_DIVIDE, rows, *inner, "}", "}"])
    return draft.text([*_divided(dice, [rows, columns]), *inner, "}", "}"])


def sums_of_products(dice: Dice, name: str) -> Lines:
    """In `double`, with factors that mostly vary along one loop each."""
    draft = Draft(dice, name, 2)
    (i, j, k), (rows, columns, terms) = _product_loops(draft)
    before, body, totals = [], [], []

    def factor(own: Index, other: Index) -> str:
        value = f"(double){Array(draft, dice.shuffled([own, k]), False).at()}"
        if dice.chance(50):
            along = dice.pick([[own], [k], [own, k]] * 3 + [[other]])
            value = f"({value} {dice.pick(['+', '-'])} {Array(draft, along, False).at()})"
        if dice.chance(20):
            value = f"({value} + {dice.pick([own, k]).name} % 3)"
        if dice.chance(30):
            value, line = draft.variable(value, "double")
            body.append(line)
        return value

    for _ in range(dice.pick([1, 1, 2, 3])):
        total, first = draft.variable(dice.pick(["0", i.name, j.name]), "double")
        x, y = dice.shuffled([factor(i, j), factor(j, i)])
        forms = [f"+= {x} * {y}", f"-= {x} * {y}", f"= {x} * {y} + {total}", f"= fma({x}, {y}, {total})"]
        before.append(first)
        totals.append(total)
        body.append(f"{dice.pick([total] * 9 + totals[:1])} {dice.pick(forms)};")
    c = Array(draft, dice.shuffled([i, j]), True, type="double").at()
    inner = [*before, terms, *body, "}", f"{c} += {' + 2 * '.join(totals)};"]
    return draft.text([*_divided(dice, [rows, columns]), *inner, "}", "}"])


def stencil(dice: Dice, name: str) -> Lines:
    draft = Draft(dice, name, dice.pick([2, 2, 3, 1]))
    indices, headers = _loops(draft, *(f"n{n}" for n in range(draft.depth)))
    order = dice.shuffled(indices) if dice.chance(25) else indices
    source, target = Array(draft, order, False, halo=2), Array(draft, indices, True)
    centre = {index: f"{index.name} + 1" for index in indices}
    if dice.chance(25):
        near = source.at(
            centre | {indices[0]: f"{indices[0].name} + d", indices[-1]: f"{indices[-1].name} + e"}
        )
        taps = f"for (int d = 0; d < 3; d++) for (int e = 0; e < 3; e++) sum += (d + 2 * e) * {near};"
        body = ["long sum = 0;", taps, f"{target.at()} = sum % 101;"]
    else:
        near = [source.at(centre | {index: f"{index.name} + {step}"}) for index in indices for step in (0, 2)]
        terms = " + ".join(f"{n + 1} * {term}" for n, term in enumerate([source.at(centre), *near]))
        body = [f"{target.at()} = (long)({terms}) % 101;"]
    return draft.text([*_divided(dice, headers), *body, *"}" * draft.depth])


def running_sums(dice: Dice, name: str) -> Lines:
    draft = Draft(dice, name, dice.pick([1, 2]))
    indices, headers = _loops(draft, *(f"n{n}" for n in range(draft.depth + 1)))
    array, last = Array(draft, dice.shuffled(indices), True, halo=1), indices[-1]
    written, read = dice.shuffled([array.at({last: f"{last.name} + 1"}), array.at()])
    step = f"{written} = ((long){read} + {small(draft, Scope(indices), 1)}) % 101;"
    return draft.text([*_divided(dice, headers[:-1]), headers[-1], step, *"}" * len(headers)])


def passes(dice: Dice, name: str) -> Lines:
    """Several loops along each row or column, each of which uses what the earlier ones found or stored."""
    draft = Draft(dice, name, 2)
    outer, header = draft.loop("n0")
    scope, body, stored = Scope([outer]), [], []
    turned = dice.chance(50)
    for _ in range(dice.pick([1, 2, 2, 3])):
        inner, loop = draft.loop("n1")
        own, order = scope.within(inner), [inner, outer] if turned else [outer, inner]
        own.values += [array.at({index: inner.name}) for array, index in stored]
        if not stored or dice.chance(50):
            draft.inputs.append(Array(draft, order, False, halo=4))
            own.values += [draft.inputs[-1].at()] * 2
        total, first = draft.variable("1", dice.pick(["long", "int", "float"]))
        x, y = dice.pick(own.values[-2:]), small(draft, own, 1)
        term = dice.pick(
            [x, x, y, f"(long)sqrtf({x} + {y})", f"(long)(20.0f / ({x} + {scope.values[-1]} + 1))"]
        )
        steps = [
            dice.pick(
                [
                    f"{total} += {term};",
                    f"if ({x} > {total}) {total} = {x};",
                    f"if ({test(draft, own)}) {total} += {term};",
                    f"{total} = {x} < 3 ? {total} : ((long){total} + (long){term}) % 11;",
                ]
            )
        ]
        if dice.chance(65):
            array, index = (
                dice.pick(stored) if stored and dice.chance(40) else (Array(draft, order, True), inner)
            )
            place, kept = array.at({index: inner.name}), f"((long){total} + (long){term}) % 11"
            either = f"if ({test(draft, own)}) {place} = {kept}; else {place} = {y};"
            steps += [dice.pick([f"{place} = {kept};", f"{place} = {kept};", either])]
            steps += [f"{total} += {place};"] * dice.chance(30)
            stored.append((array, index))
        body += [first, loop, *steps, "}", f"{total} = (long){total} % 11;"]
        scope.values.append(total)
    result = f"{Array(draft, [outer], True).at()} = {' + '.join(scope.values)};"
    return draft.text([_DIVIDE, header, *body, result, "}"])


def sums_by_index(dice: Dice, name: str) -> Lines:
    """Of each row or each column, as a reduction of an array or of a variable."""
    draft = Draft(dice, name, 2)
    (i, j), (outer, inner) = _loops(draft, *dice.shuffled(["n0", "n1"]))
    update, kept = Update(draft), dice.pick([i, j])
    if update.operator in ("&&", "||"):
        update.operator, update.type, update.forms = "max", "int", ["if (E > X) X = E;"]
    totals = Array(draft, [kept], True, shaped=True, layout="flat", type=update.type)
    term, clause = update.of(totals.at(), Scope([i, j])), f"{_DIVIDE} reduction({update.operator}: "
    if kept is i and dice.chance(50):
        return draft.text([_DIVIDE, outer, f"{clause}{totals.at()})", inner, term, "}", "}"])
    section = f"{totals.name}[{totals.margin}:{totals.margin} + {kept.length} - 1]"
    return draft.text([f"{clause}{section})", outer, *[_DIVIDE] * dice.chance(70), inner, term, "}", "}"])


def _rows(draft: Draft, count: str) -> str:
    """An array of where each row starts, in a range of `n0`. Some rows are empty."""
    draft.setup += [
        f"int {(starts := draft.fresh('b'))}[{count} + 1];",
        f"for (int at = 0; at <= {count}; at++) {starts}[at] = (long)at * at * n0 / ({count} * {count} + 1);",
    ]
    return starts


def sparse_rows(dice: Dice, name: str) -> Lines:
    draft = Draft(dice, name, 1)
    starts, (row, header), entry = _rows(draft, "n1"), draft.loop("n1"), Index("e", "int", 0, "n0")
    total, first = draft.variable("1", dice.pick(["float", "long"]))
    body = [f"{total} += {small(draft, Scope([entry]))};"]
    body += Bodies(draft).store(Scope([entry])) if dice.chance(40) else []
    entries = f"for (int e = {starts}[{row.name}]; e < {starts}[{row.name} + 1]; e++) {{"
    inner = [*[f"{_DIVIDE} reduction(+: {total})"] * dice.chance(75), entries, *body, "}"]
    result = f"{Array(draft, [row], True).at()} = (long){total} % 101;"
    return draft.text([_DIVIDE, header, first, *inner, result, "}"])


def levels(dice: Dice, name: str) -> Lines:
    """Each round's range is read from memory, and its iterations read what earlier rounds wrote."""
    draft = Draft(dice, name, 1)
    starts, entry = _rows(draft, "n1"), Index("e", "int", 0, "n0")
    array, scope = Array(draft, [entry], True), Scope([entry], ["level"])
    earlier = f"({starts}[level] ? {array.at({entry: f'e * 7 % {starts}[level]'})} : 1)"
    body = [f"{array.at()} = ((long){earlier} + {small(draft, scope)}) % 11;"]
    body += Bodies(draft).work(scope) if dice.chance(50) else []
    skip = [f"if ({test(draft, Scope(values=['level']))}) continue;"] if dice.chance(20) else []
    entries = f"for (int e = {starts}[level]; e < {starts}[level + 1]; e++) {{"
    nest = [f"{_DIVIDE} {draft.take_reductions()}", entries, *body, "}"]
    return draft.text(["for (int level = 0; level < n1; level++) {", *skip, *nest, "}"])


def worklist(dice: Dice, name: str) -> Lines:
    """Items are divided until none is left. Their order differs from run to run, but their sum does not."""
    draft = Draft(dice, name, 1)
    type, divisor = dice.pick(["int", "long", "unsigned"]), draft.number(dice.pick([2, 3]))
    draft.setup += [
        f"{type} queue[8 * n0 + 1], tail = n0;",
        "long total = 0;",
        "for (int at = 0; at <= 8 * n0; at++) queue[at] = at < n0 ? at * at % 101 : 0;",
        pragma("global alloc queue[*] tail copyin"),
    ]
    draft.finish += [
        pragma("global copyout queue[*] tail"),
        "for (int at = 0; at < tail; at++) total += queue[at];",
    ]
    draft.finish += ["SHOW(total, 1);", "SHOW(tail, 1);"]
    loop = dice.pick(["for (int e = head; e < end; e++) {", "for (long e = end - 1L; e >= head; e--) {"])
    body = ["if (queue[e] < 2) continue;", f"{type} slot;", pragma("atomic"), "slot = tail++;"]
    body += [f"queue[slot] = queue[e] / {divisor};"]
    rounds = dice.pick([["while (head < tail) {"], ["for (;;) {", "if (head >= tail) break;"]])
    return draft.text(
        ["int head = 0;", *rounds, "int end = tail;", _DIVIDE, loop, *body, "}", "head = end;", "}"]
    )


def time_steps(dice: Dice, name: str) -> Lines:
    """Two arrays swap roles, inside the region or between launches."""
    draft = Draft(dice, name, 1)
    index, header = draft.loop("n0")
    i, type = index.name, draft.element
    for array, seed in (("from", 1), ("to", 2)):
        draft.setup += [f"{type} *{array} = calloc(n0 + 2, sizeof({type})), *{array}_block = {array};"]
        draft.setup += [
            f"FILL({array}[at], n0 + 2, {seed});",
            pragma(f"global alloc {array}[0:n0 + 1] copyin"),
        ]
        draft.finish += [
            pragma(f"global copyout {array}_block[0:n0 + 1]"),
            f"SHOW({array}_block[at], n0 + 2);",
        ]
    term = small(draft, Scope([index], ["step"]), 1)
    nest = [_DIVIDE, header, f"to[{i} + 1] = (long)(from[{i}] + 2 * from[{i} + 2] + {term}) % 11;", "}"]
    steps, swap = (
        "for (int step = 0; step < n3; step++) {",
        [f"{type} *old = from;", "from = to;", "to = old;", "}"],
    )
    if dice.chance(50):
        return draft.text([steps, *nest, *swap])
    draft.setup.append(steps)
    draft.finish[:0] = swap
    return draft.text(nest, dice.pick(["", "nowait"]))


IDIOMS = [
    matrix_product,
    sums_of_products,
    stencil,
    running_sums,
    passes,
    sums_by_index,
    sparse_rows,
    levels,
    worklist,
    time_steps,
]
