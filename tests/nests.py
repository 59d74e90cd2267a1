"""A generator of correctly annotated programs: two-deep nests with tiles, barriers and uneven counts."""

SIDE = 48
DISTRIBUTIONS = ["over_tblock", "over_tblock(CYCLIC)"]
PRELUDE = f"""#include <stdio.h>
#define SIDE {SIDE}
static int in[SIDE][SIDE], out[SIDE][SIDE], *flat = in[0];
static int same(int x) {{ volatile int hidden = x; return hidden; }}
static void report(void)
{{
    long sum = 0;
    for (int k = 0; k < SIDE * SIDE; k++) sum += (k + 1L) * out[k / SIDE][k % SIDE];
    printf("%ld\\n", sum);
}}
"""


class Nest:
    def __init__(self, random, name):
        self.random, self.name = random, name
        self.setup = []

    def number(self, value):
        """A constant, or a variable whose value the compiler cannot see."""
        if self.random.random() < 0.5:
            return str(value)
        self.setup.append(f"int v{len(self.setup)} = same({value});")
        return f"v{len(self.setup) - 1}"

    def loop(self, index, outer):
        """The header, and an expression for about the number of iterations."""
        pick = self.random.choice
        first, last = self.random.randint(3, 8), pick([2, 9, 18, 19, 26, 34, 35, 44])
        low, high, step = self.number(first), self.number(last), pick([1, 1, 1, 2, 3])
        count = f"{high} - {low} + 1" if last >= first else "1"
        low = f"{outer} / 2 + 3" if outer and self.random.random() < 0.2 else low
        type, by = pick(["int", "int", "long", "unsigned", "short", "size_t"]), self.number(step)
        headers = [
            f"{index} = {low}; {index} <= {high}; {index} += {by}",
            f"{index} = {low}; {index} < {high} + 1; {index} = {index} + {by}",
            f"{index} = {high}; {index} >= {low}; {index} -= {by}",
        ]
        return f"for ({type} {pick(headers)})", count

    def body(self):
        pick, chance = self.random.choice, self.random.random
        rows, columns, stored = pick([0, 1, 2]), pick([0, 1, 2]), chance() < 0.4
        array, row, column = (
            ("flat", "i", "j") if chance() < 0.3 else pick([("in", "i", "j"), ("in", "j", "i")])
        )
        element = "flat[({}) * SIDE + {}]" if array == "flat" else "in[{}][{}]"
        reads = [
            element.format(f"{row} - {rows} + k % {rows + 1}", f"{column} + {columns}"),
            element.format(row, column),
        ]
        work = [f"sum += (k + 1) * {reads[0]} + {reads[1]};"]
        if chance() < 0.8:
            section = f"{array}[{row}-{self.number(rows)}:{row}][{column}:{column}+{columns}]"
            work = [
                f"#pragma hicuda shared alloc {section} copyin{pick(['', '(nobndcheck)'])}",
                "#pragma hicuda barrier",
                *["if (in[i][j] % 5 == k) continue;"] * (chance() < 0.2 and array == "in" and row == "i"),
                *work,
                *["#pragma hicuda barrier"] * (chance() < 0.5),
                f"#pragma hicuda shared remove {array}",
            ]
        bound = pick([self.number(3), "2", "in[i][j] % 3"])
        lines = ["int sum = 1;", f"for (int k = 0; k < {bound}; k++) {{", *work, "}"]
        lines += ["if (in[j][i] % 7 == 0) continue;"] * (chance() < 0.25)
        if not stored:
            return [*lines, "out[i][j] += sum;"]
        around = [
            "shared alloc out[i][j] copyin",
            "barrier",
            None,
            "barrier",
            "shared copyout out[i][j]",
            "shared remove out",
        ]
        return lines + [f"#pragma hicuda {text}" if text else "out[i][j] += sum;" for text in around]

    def text(self):
        pick, grid, block, loops = self.random.choice, [], [], []
        for index, outer in (("i", None), ("j", "i")):
            header, count = self.loop(index, outer)
            threaded = self.random.random() < 0.8 or (outer and not block)
            divided = not threaded or self.random.random() < 0.8 or (outer and not grid)
            threads = self.number(pick([1, 3, 4, 8, 16])) if threaded else "1"
            block += [threads] * bool(threaded)
            covering = f"({count} + {threads} - 1) / {threads}"
            grid += [pick([self.number(pick([1, 2, 3, 7])), covering, covering])] * bool(divided)
            clauses = [pick(DISTRIBUTIONS)] * bool(divided) + ["over_thread"] * bool(threaded)
            loops += [f"#pragma hicuda loop_partition {' '.join(clauses)}", header]
        body = self.body()
        kernel = f"#pragma hicuda kernel {self.name} tblock({', '.join(grid)}) thread({', '.join(block)})"
        return [
            f"static void {self.name}(void)\n{{",
            *self.setup,
            "#pragma hicuda shape flat[SIDE][SIDE]",
            kernel,
            *loops,
            "{",
            *body,
            "}",
            "#pragma hicuda kernel_end",
            "#pragma hicuda global copyout out[*][*]",
            "report();\n}",
        ]


def program(random, kernels=10):
    names = [f"nest{number}" for number in range(kernels)]
    lines = [line for name in names for line in Nest(random, name).text()]
    main = [
        "int main(void)\n{",
        "for (int k = 0; k < SIDE * SIDE; k++) flat[k] = k * k % 101;",
        "#pragma hicuda global alloc in[*][*] out[*][*] copyin",
        *(f"{name}();" for name in names),
        "return 0;\n}",
    ]
    return PRELUDE + "\n".join([*lines, *main]) + "\n"
