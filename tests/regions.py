"""A generator of correct programs whose kernels have no geometry. Each runs for many sizes and addresses.

Arrays end where their last access does, and values are small whole numbers, so that sums are exact.
"""

from dataclasses import dataclass

ELEMENTS = ["float"] * 4 + ["int", "int", "double", "long", "short", "unsigned char", "unsigned"]
INDICES = ["int"] * 5 + ["unsigned", "unsigned", "size_t", "long", "short", "unsigned short"]
# Four lengths, a shift for pointers, and whether two names lead to one array.
SIZES = {
    1: "{0,3,2,2,0,0}, {1,1,1,1,0,1}, {7,9,0,3,1,0}, {70,17,40,2,0,1}, {300,33,9,5,3,0}, {2052,3,5,1,0,0}",
    2: "{0,3,2,2,0,0}, {4,0,1,1,0,1}, {3,3,0,3,1,0}, {5,8,19,2,0,1}, {67,36,35,3,0,0}, {13,133,9,0,2,0}",
    3: "{2,0,2,2,0,0}, {3,3,3,1,0,1}, {5,8,12,0,0,0}, {3,35,7,18,1,0}, {19,5,36,4,0,1}",
}
PRELUDE = """#include <stdio.h>
#include <stdlib.h>
#define FILL(place, count, seed) for (long at = 0; at < (count); at++) place = (at * at % 251 + at * seed) % 7
#define SHOW(place, count) { double sum = 0; \\
    for (long at = 0; at < (count); at++) sum += (at % 97 + 1.0) * place; \\
    printf("%s %s %d %d %d: %.1f\\n", __func__, #place, n0, n1, n2, sum); }
static int bias = 2;
static long biased(long x) { return x % 5 + bias; }
static long *cells(long count) { return calloc(count + 1, sizeof(long)); }
"""


@dataclass
class Index:
    name: str
    type: str
    low: int
    length: str

    def header(self, random, declared):
        i, low, n = self.name, self.low, self.length
        forms = [f"{i} = {low}; {i} < {n}; {i}++"] * 8 + [f"{i} = {low}; {i} < {n}; {i} += 2"]
        forms += [f"{i} = {low}; {n} > {i}; ++{i}"]
        forms += [f"{i} = {low}; {i} < {n}; {i} += 1 + shift"]
        if self.type in ("int", "long", "short"):
            forms += [f"{i} = {n} - 1; {i} >= {low}; {i}--", f"{i} = {low}; {i} <= {n} - 1; {i}++"]
            forms += [f"{i} = {n} - 1; {i} > {low} - 1; {i} -= 3"]
        if not low:
            forms += [f"{i} = 0; {i} != {n}; {i}++"]
        return f"for ({'' if declared else self.type + ' '}{random.choice(forms)})"


class Array:
    """With an element for each value of some indices, and `halo` more along each."""

    def __init__(self, kernel, indices, written, like=None):
        random, self.indices = kernel.random, indices
        self.name = name = f"a{len(kernel.arrays)}"
        self.type = type = like.type if like else random.choice([kernel.element] * 12 + ELEMENTS)
        self.halo = 0 if written else random.choice([0, 0, 0, 1, 4])
        self.extents = [f"({index.length} + {self.halo})" for index in indices] or ["1"]
        layouts = ["flat"] * 6 + ["member", "moved"] + ["vla", "vla", "rows"] * (len(indices) > 1)
        self.layout = like.layout if like else random.choice(layouts)
        self.suffix = ".v" * (self.layout == "member")
        count, shift = " * ".join(self.extents), random.choice(["0", "0", "shift"])
        if self.suffix:
            kernel.setup.append(f"typedef struct {{ {random.choice(['', 'char c;'])} {type} v; }} {name}_t;")
            type = f"{name}_t"
        block, last = f"{name}_block", self.extents[-1]
        section = f"{block}[{random.choice(['0', shift])}:{shift} + ({count} ? {count} - 1 : 0)]"
        kernel.setup += [
            f"{type} *{block} = calloc({count} + 4, sizeof *{block});",
            f"FILL({block}[at]{self.suffix}, {count} + 4, {len(kernel.arrays) + 1});",
            f"#pragma hicuda global alloc {section} copyin",
        ]
        first = f"{block} + {shift}"
        if self.layout == "vla":
            rest = "".join(f"[{extent}]" for extent in self.extents[1:])
            kernel.setup.append(f"{type} (*{name}){rest} = (void *)({first});")
        elif self.layout == "rows":
            rows = " * ".join(self.extents[:-1])
            kernel.setup += [
                f"{type} **{name} = (void *)cells({rows});",
                f"for (int at = 0; at < {rows}; at++) {name}[at] = {first} + at * {last};",
                f"#pragma hicuda global alloc {name}[0:{rows} - 1] copyin",
            ]
        else:
            kernel.setup.append(f"{type} *{name} = {first};")
        if written:
            kernel.finish += [
                f"#pragma hicuda global copyout {section}",
                f"SHOW({block}[at]{self.suffix}, {count} + 4);",
            ]
        kernel.arrays.append(self)

    def at(self, changes=None):
        name, changes = self.name, changes or {}
        places = [changes.get(index.name, index.name) for index in self.indices] or ["0"]
        if self.layout == "vla":
            return name + "".join(f"[{place}]" for place in places)
        flat = places[0]
        for place, extent in list(zip(places, self.extents, strict=True))[
            1 : -1 if self.layout == "rows" else 9
        ]:
            flat = f"({flat}) * {extent} + ({place})"
        if self.layout == "rows":
            return f"{name}[{flat}][{places[-1]}]"
        return f"(*({name} + ({flat})))" if self.layout == "moved" else f"{name}[{flat}]{self.suffix}"


@dataclass
class Scope:
    """What an iteration may use: its indices, what it may read, and the places that it owns."""

    indices: list
    values: list
    owned: list

    def within(self, index=None, owns=True):
        return Scope(self.indices + [index] * bool(index), list(self.values), list(self.owned) * owns)


class Kernel:
    def __init__(self, random, name):
        self.random, self.name, self.element = random, name, random.choice(ELEMENTS)
        self.arrays, self.inputs, self.setup, self.finish, self.names = [], [], [], [], 0
        self.depth, self.reductions = random.choice([1, 1, 2, 2, 2, 2, 3]), []

    def chance(self, percent):
        return self.random.randrange(100) < percent

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def loop(self, length, pragma=None):
        random = self.random
        index = Index(self.fresh("i"), random.choice(INDICES), random.choice([0, 0, 0, 1, 2]), length)
        if outside := self.chance(20):
            self.setup.append(f"{index.type} {index.name};")
        lines = [] if pragma is None else [f"#pragma hicuda loop_partition {pragma}"]
        return index, [*lines, index.header(random, outside) + " {"]

    def read(self, scope):
        random, indices = self.random, scope.indices
        usable = [array for array in self.inputs if all(index in indices for index in array.indices)]
        usable = [array for array in usable if indices[-1] in array.indices or self.chance(30)]
        if usable and self.chance(50):
            array = random.choice(usable)
        else:
            chosen = [index for index in indices if self.chance(85 if index is indices[-1] else 60)][-3:]
            if self.chance(30):
                random.shuffle(chosen)
            self.inputs.append(array := Array(self, chosen, False))
        if not array.indices or self.chance(45):
            return array.at()
        index = random.choice(array.indices)
        i, n, other = index.name, index.length, self.fresh("t")
        moved = f"{i} + {random.randint(-index.low, array.halo)}".replace("+ -", "- ")
        form = random.randrange(14)
        if form == 0:
            return f"({i} > 0 ? {array.at({i: f'{i} - 1'})} : 1)"
        if form == 1:
            return f"({i} + 2 < {n} && {array.at({i: f'{i} + 2'})})"
        if form == 2:
            wraps = f"({random.choice(['unsigned', 'size_t', 'unsigned short'])})({i} - 1)"
            return f"({wraps} < {n} ? {array.at({i: wraps})} : 0)"
        if form == 3:
            return array.at({i: f"(long){self.read(scope)} % {n}"})
        if form == 4:
            places = [f"{n} - 1 - {i}", f"{i} / 2", f"({i} + 1) % {n}", f"{i} > 1 ? {i} - 2 : 0"]
            places += [f"({n} - 1) / ({n} - {i})", f"(unsigned char){i}"]
            return array.at({i: random.choice(places)})
        if form == 5:
            self.setup.append(f"unsigned {other} = -{index.low};")
            return array.at({i: f"(unsigned){i} + {other}"})
        if form < 9:
            return f"({array.at({i: moved})} + {array.at()} + {array.at({i: f'{i} + {array.halo}'})})"
        return array.at({i: moved})

    def value(self, scope, depth=2):
        random = self.random
        if depth and self.chance(65):
            a, b = (self.value(scope, depth - 1) for _ in "ab")
            forms = [f"{a} + {b}"] * 5 + [f"(long){a} % 5 * {b}", f"{a} < {b}", f"biased({a})"]
            return f"({self.test(scope)} ? {a} : {b})" if self.chance(8) else f"({random.choice(forms)})"
        if self.chance(30):
            return random.choice([*scope.values, *scope.owned, f"({random.choice(scope.indices).name} % 3)"])
        return self.read(scope)

    def test(self, scope):
        i, j = (self.random.choice(scope.indices).name for _ in "ij")
        if self.chance(30):
            return f"{self.value(scope, 0)} > 2"
        return self.random.choice([f"{i} % 3", f"{i} > 0", f"{i} <= {j} + 1", "shift", "n3 > 1"])

    def small(self, scope, depth=2):
        return f"(long){self.value(scope, depth)} % 11"

    def product(self, scope):
        """Of factors that several iterations share."""
        *outer, last = scope.indices
        parts = (Scope([self.random.choice(outer), last], scope.values, []) for _ in range(3))
        return "(long)({} * {} + {}) % 11".format(*map(self.read, parts))

    def output(self, scope):
        indices = list(scope.indices)
        if self.chance(30):
            self.random.shuffle(indices)
        array = Array(self, indices, True)
        scope.owned.append(array.at())
        if array.layout == "flat" and self.chance(30):
            twin = Array(self, indices, True, array)
            self.setup.append(f"if (same) {twin.name} = {array.name};")
            scope.owned.append(twin.at())
        return array.at()

    def store(self, scope, new=False):
        place = self.output(scope) if new or not scope.owned else self.random.choice(scope.owned)
        return [f"{place} {self.random.choice(['=', '=', '+='])} {self.small(scope)};"]

    def variable(self, scope, value):
        name, type = self.fresh("v"), self.random.choice([self.element, "long", "int", "double"])
        if self.chance(15):
            self.setup.append(f"{type} {name};")
            return name, [f"{name} = {value};"]
        return name, [f"{type} {name} = {value};"]

    def accumulation(self, scope):
        """Into a variable of the whole nest, by a reduction or an atomic."""
        random, name, term = self.random, self.fresh("r"), self.small(scope, 1)
        type, op = random.choice(["int", "long", "double"]), random.choice(["+", "+", "max", "atomic"])
        index = random.choice(scope.indices)
        count, place = random.choice([("", ""), ("", ""), ("11", self.small(scope, 0)), ("2100", index.name)])
        target, section = (f"{name}[{place}]", f"{name}[0:{count} - 1]") if count else (name, name)
        self.setup.append(f"{type} {name}{f'[{count}]' * bool(count)} = {{3}};")
        if op == "atomic":
            self.setup.append(f"#pragma hicuda global alloc {section} copyin")
            self.finish.append(f"#pragma hicuda global copyout {section}")
        else:
            self.reductions.append(f"reduction({op}: {section})")
        self.finish.append(f"SHOW({name}{'[at]' * bool(count)}, {count or 1});")
        if op == "max":
            return [f"if ({term} > {target}) {target} = {term};"]
        return ["#pragma hicuda atomic"] * (op == "atomic") + [f"{target} += {term};"]

    def inner(self, scope):
        random, parallel = self.random, self.chance(40)
        length = "n3" if len(scope.indices) > self.depth else random.choice([f"n{self.depth}"] * 6 + ["3"])
        name, lines = self.variable(scope, random.choice(["0", "0", self.small(scope, 0)]))
        sums = self.chance(75)
        index, header = self.loop(length, f"reduction(+: {name})" * sums if parallel else None)
        if self.chance(10):
            limit = f"({scope.indices[0].name} % ({length} + 1))"
            header[-1] = header[-1].replace(f"< {length};", f"< (int){limit};")
        inside = scope.within(index, owns=not parallel)
        body = self.statements(inside, random.choice([0, 0, 0, 1, 2]), may_break=not parallel)
        if sums:
            body.append(f"{name} += {self.product(inside) if self.chance(50) else self.small(inside)};")
        if not sums or self.chance(20):
            inside.values += [name] * (not parallel)
            body += self.store(inside, new=self.chance(70))
        scope.values.append(name)
        return [*lines, *header, *body, "}", f"{self.output(scope)} = (long){name} % 101;"]

    def statements(self, scope, count, may_break=False):
        lines = []
        for _ in range(count):
            kind = self.random.randrange(20)
            if kind < 5:
                name, declaration = self.variable(scope, self.small(scope))
                scope.values.append(name)
                lines += declaration
            elif kind < 7:
                lines += [f"if ({self.test(scope)}) {{", *self.statements(scope.within(), 1), "}"]
            elif kind == 7:
                lines.append(f"if ({self.test(scope)}) {'break' if may_break else 'continue'};")
            elif kind < 10:
                lines += self.accumulation(scope)
            elif kind < 12 and len(scope.indices) < min(4, self.depth + 2):
                lines += self.inner(scope)
            else:
                lines += self.store(scope, new=self.chance(40))
        return lines

    def nest(self, values):
        random, scope, lines, self.reductions = self.random, Scope([], list(values), []), [], []
        for level in range(self.depth):
            index, header = self.loop(f"n{level}", "")
            scope, lines = scope.within(index), lines + header
            if level < self.depth - 1 and self.chance(15):
                name, declaration = self.variable(scope, self.small(scope, 1))
                scope.values.append(name)
                lines += declaration
        lines += self.statements(scope, random.choice([0, 0, 1, 2]))
        lines += self.inner(scope) if self.chance(50) else self.store(scope, new=True)
        lines += self.statements(scope, random.choice([0, 0, 1]))
        return [lines[0] + " ".join(self.reductions), *lines[1:], "}" * self.depth]

    def region(self):
        if self.chance(80):
            return self.nest(["shift"])
        type = self.random.choice(["int", "float"])
        loop = self.random.choice(
            ["for (int round = 0; round < 2; round++, carried++) {", "while (++carried < 4) {"]
        )
        jump = self.random.choice(["", "if (carried == 2) continue;", "if (carried > 2) break;"])
        return [f"{type} carried = shift;", loop, jump, *self.nest(["carried"]), "}"]

    def text(self):
        region = [f"#pragma hicuda kernel {self.name}", *self.region(), "#pragma hicuda kernel_end"]
        head = f"static void {self.name}(int n0, int n1, int n2, int n3, int shift, int same)\n{{"
        return "\n".join([head, *self.setup, *region, *self.finish, "}\n"])

    def calls(self):
        return (
            f"{{ int sizes[][6] = {{{SIZES[self.depth]}}};\n"
            "for (int (*s)[6] = sizes; s < sizes + sizeof sizes / sizeof *s; s++)\n"
            f"{self.name}(0[*s], 1[*s], 2[*s], 3[*s], 4[*s], 5[*s]); }}\n"
        )


def program(kernels):
    text = PRELUDE + "".join(kernel.text() for kernel in kernels)
    return text + "int main(void)\n{\n" + "".join(kernel.calls() for kernel in kernels) + "}\n"
