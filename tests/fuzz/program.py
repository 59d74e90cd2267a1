"""Whole programs: correctly annotated, free of races, and exact in their arithmetic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hicupy.ir.decisions import RULES

from .dice import Dice
from .draft import Lines
from .geometry import geometry
from .idioms import IDIOMS
from .plain import automatic, plain
from .sequential import dependent, independent

Family = Callable[[Dice, str], Lines]
# A family is listed as often as it is to be drawn.
FAMILIES: list[Family] = [*[plain] * 6, *[geometry] * 10, *IDIOMS, automatic, independent, dependent]

_HEADERS = "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
# Most programs make do with these, since the headers would take a third of their time.
_PROTOTYPES = """typedef unsigned long size_t;
int printf(const char *, ...), abs(int);
void *calloc(size_t, size_t), *malloc(size_t), free(void *);
double fmax(double, double), fma(double, double, double);
float sqrtf(float);
"""
_PRELUDE = r"""#define FILL(place, count, seed) \
    for (long at = 0; at < (count); at++) place = seed ? (at * at % 251 + at * seed) % 7 : 0
#define SHOW(place, count) do { unsigned long sum = 0; \
    for (long at = 0; at < (count); at++) sum = sum * 31 + (long)(place); \
    printf("%s %s %d %d %d: %lu\n", __func__, #place, n0, n1, n2, sum); } while (0)
typedef struct { short a; double b; } pair;
static int bias = 2;
static int hidden(int x) { volatile int unknown = x; return unknown; }
static void *disguised(const void *p) { const void *volatile unknown = p; return (void *)unknown; }
static void meet(void) { _Pragma("hicuda barrier") }
static long biased(long x) { return x % 5 + bias; }
static long halved(long x) { return x / 2; }
static long (*const steps[])(long) = {biased, halved};
static pair paired(long x, long y) { pair made = {(x + y) % 11, y % 11}; return made; }
"""


@dataclass(frozen=True)
class Program:
    """It is compiled without the `disabled` rules. Unless 0, `tuning` seeds the sizes of its knobs."""

    code: str
    disabled: tuple[str, ...] = ()
    tuning: int = 0

    @property
    def text(self) -> str:
        return f"// hicupy: --disable-rule={','.join(self.disabled)}\n" * bool(self.disabled) + self.code


def _indented(lines: Lines) -> str:
    depth, made = 0, []
    for line in lines:
        depth -= line.startswith("}")
        made.append(line if line.startswith("#") else "    " * depth + line)
        depth += line.endswith("{")
    return "\n".join(made) + "\n"


def program(dice: Dice, families: Sequence[Family] = FAMILIES, kernels: int = 1) -> Program:
    # Without fill-device, small sizes take the versions that are meant for large ones.
    disabled = {"fill-device"} if dice.chance(70) else set()
    disabled |= {dice.pick(sorted(RULES)) for _ in range(3)} if dice.chance(15) else set()
    tuning = dice.below(1000) if dice.chance(30) else 0
    names = [f"k{number}" for number in range(kernels)]
    lines = [line for name in names for line in dice.pick(families)(dice, name)]
    main = ["int main(void)", "{", *(f"{name}();" for name in names), "return 0;", "}"]
    library = _HEADERS if dice.chance(10) else _PROTOTYPES
    return Program(library + _PRELUDE + _indented([*lines, *main]), tuple(sorted(disabled)), tuning)
