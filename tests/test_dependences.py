"""The dependence analysis against running through every iteration."""

import random
import sys
from itertools import product

import pytest
from support import succeed

from hicupy.analysis import solver
from hicupy.analysis.dependences import Dependences
from hicupy.compiler import translate
from hicupy.frontend.preprocess import preprocess
from hicupy.ir import build
from hicupy.ir.fold import fold
from hicupy.ir.nodes import Loop
from hicupy.ir.traverse import find, substitute, symbols

INDICES = "ijk"


def kernels_of(bodies, folder):
    text = "int a[4096], n, m, ld; struct { short x, y[3]; } s[64]; int **rows;\nvoid f(void) {\n"
    for number, body in enumerate(bodies):
        text += f"#pragma hicuda kernel k{number}\n{body}\n#pragma hicuda kernel_end\n"
    (folder / "nests.c").write_text(text + "}\n")
    return translate([preprocess(str(folder / "nests.c"), ("cc",), [], [])]).kernels


def holds(assumption, sizes):
    values = {symbol: build.const(sizes[symbol.name]) for symbol in symbols(assumption)}
    return build.constant(fold(substitute(assumption, values)))


class RandomNest:
    """`for ... if (guard) a[write] = a[read];`, in expressions that C and Python agree on."""

    def __init__(self, rng, symbolic):
        self.rng, self.loops = rng, []
        sizes = ["n", "m", "n - 1"] if symbolic else ["3", "4", "6"]
        for depth in range(rng.randint(1, 3)):
            outer = list(INDICES[:depth])
            low, high = rng.choice(["0", "0", "1", *outer]), rng.choice(sizes + outer)
            step = rng.choice([1, 1, 1, 2, -1, -3])
            self.loops.append((low, high, step) if step > 0 else (f"{high} - 1", f"{low} - 1", step))
        self.indices = INDICES[: len(self.loops)]
        self.guard = rng.choice(
            ["1", f"{self.affine()} {rng.choice(['<', '==', '!=', '>='])} {self.affine()}"]
        )
        strides = [rng.choice(["n", "m", "ld", "(n + 1)", "2 * n"]) for _ in self.indices]
        order = rng.sample(self.indices, len(self.indices))
        self.write, self.read = (self.flat(order, strides) if symbolic else self.affine() for _ in range(2))

    def affine(self):
        terms = (f"{self.rng.choice([0, 0, 1, 1, -1, 2, 5])} * {index}" for index in self.indices)
        return " + ".join([*terms, str(self.rng.randint(-2, 2))])

    def flat(self, order, strides):
        text = "0"
        for index, stride in zip(order, strides, strict=True):
            near = [f"{index} + 1", f"{index} - 1", f"n - 1 - {index}", self.rng.choice(order), "0"]
            text = f"({text}) * {stride} + {self.rng.choice([index] * 12 + near)}"
        return text

    def __str__(self):
        headers = (
            f"for (int {i} = {start}; {i} {'<' if step > 0 else '>'} {stop}; {i} += {step}) "
            for i, (start, stop, step) in zip(self.indices, self.loops, strict=True)
        )
        return f"{''.join(headers)}if ({self.guard}) a[{self.write}] = a[{self.read}];"

    def carriers(self, sizes):
        """The depths of the loops that carry a dependence."""
        loops = " ".join(f"for {i} in range{ends}" for i, ends in zip(self.indices, self.loops, strict=True))
        code = f"[(({', '.join(self.indices)},), {self.write}, {self.read}) {loops} if {self.guard}]"
        runs, writers = eval(code.replace("'", ""), dict(sizes)), {}
        for point, write, _ in runs:
            writers.setdefault(write, []).append(point)
        return {
            next(depth for depth, (x, y) in enumerate(zip(point, other, strict=True)) if x != y)
            for point, *places in runs
            for place in places
            for other in writers.get(place, ())
            if other != point
        }


def verdicts_of(kernel):
    dependences = Dependences(kernel)
    return [dependences.carried(loop) for loop in find(kernel.body, Loop)]


def test_affine_nests_are_judged_exactly(tmp_path):
    rng = random.Random(1)
    nests = [RandomNest(rng, symbolic=False) for _ in range(60)]
    for nest, kernel in zip(nests, kernels_of(nests, tmp_path), strict=True):
        found = {depth for depth, verdict in enumerate(verdicts_of(kernel)) if verdict.conflict}
        assert found == nest.carriers({}), str(nest)


def test_flat_subscripts_are_independent_whenever_they_are_said_to_be(tmp_path):
    rng, outcomes = random.Random(2), set()
    nests = [RandomNest(rng, symbolic=True) for _ in range(40)]
    for nest, kernel in zip(nests, kernels_of(nests, tmp_path), strict=True):
        verdicts = verdicts_of(kernel)
        outcomes |= {(bool(verdict.conflict), bool(verdict.assumptions)) for verdict in verdicts}
        for n, m, ld in product((0, 1, 2, 5), (1, 3, 4), (-2, 0, 1, 4)):
            sizes = {"n": n, "m": m, "ld": ld}
            for verdict in map(verdicts.__getitem__, nest.carriers(sizes)):
                assert verdict.conflict or not all(holds(a, sizes) for a in verdict.assumptions), (
                    str(nest),
                    sizes,
                )
    assert len(outcomes) == 3


I, J, K = (f"for (int {index} = 0; {index} < {size}; {index}++) " for index, size in ("in", "jm", "kn"))  # noqa: E741
# For each loop: + independent, ? under a run-time test, - dependent.
EXAMPLES = {
    I + J + K + "a[(i * m + j) * n + k] += 1;": "+++",
    I + J + "a[i * (m + 2) + j + 1] = a[i * (m + 2) + j];": "+-",
    I + J + "a[i * m + j] = a[i * m + m - 1 - j];": "+-",
    I + J + "a[i * ld + j] += 1;": "?+",
    I + "for (int j = 0; j <= m; j++) a[i * m + j] += 1;": "-+",
    I + "for (int j = 0; j < i; j++) a[i * n + j] = a[j * n + i];": "++",
    I + "for (int j = 0; j < (i < m ? i : m); j++) a[i * m + j] = 0;": "++",
    I + "{ if (i % 2) continue; a[i] = a[i + 1]; }": "+",
    I + "if (i - 1u >= 3) a[i] = a[i + 4];": "-",
    I + "a[i / 2] = 0;": "-",
    I + "a[i * ld] = 0;": "?",
    I + "a[a[i]] = 0;": "-",
    I + "s[i].x = s[i + 1].y[0];": "+",
    I + "s[i].y[2] = s[i + 1].y[m];": "-",
    "int t; " + I + "{ t = a[i]; a[i] = t * t; }": "+",
    "int t = 0; " + I + "{ a[i] = t; t = i; }": "-",
    "int t[4]; " + I + "{ " + J + "t[j] = i; " + J + "a[i] += t[j]; }": "++-",
    "int t[4]; " + I + "{ " + J + "t[j] = i; " + K + "a[i] += t[k]; }": "-+-",
}


def test_examples(tmp_path):
    for (text, expected), kernel in zip(EXAMPLES.items(), kernels_of(EXAMPLES, tmp_path), strict=True):
        found = ("-" if v.conflict else "?" if v.assumptions else "+" for v in verdicts_of(kernel))
        assert "".join(found) == expected, text


@pytest.fixture
def little_work():
    solver._context().set_max_operations(40)
    yield
    solver._context.cache_clear()
    solver.is_empty.cache_clear()


def test_a_question_past_the_work_limit_has_no_answer(little_work):
    assert not solver.is_empty("{ [x, y, z] : 7x + 11y = 13z + 1 and 0 < x < y < z < 4 and 3x + 2y > 9z }")


def test_a_usual_product_does_not_load_isl(tmp_path):
    source = tmp_path / "product.c"
    source.write_text(
        "int n, m, a[99], c[99];\nvoid f(void) {\n#pragma hicuda kernel product\n"
        "#pragma hicuda loop_partition\n"
        f"{I}{K}{J} c[i * m + j] += a[i * n + k] * a[k * m + j];\n#pragma hicuda kernel_end\n}}\n"
    )
    script = (
        "import sys; from hicupy.compiler import translate\n"
        "from hicupy.frontend.preprocess import preprocess\n"
        "(kernel,) = translate([preprocess(sys.argv[1], ('cc',), [], [])]).kernels\n"
        "print(kernel.stages[0].launch.role, 'islpy' in sys.modules)"
    )
    assert succeed(sys.executable, "-c", script, source) == "1_tiles False\n"
