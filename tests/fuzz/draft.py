"""A function under construction, which sets up data, runs one kernel and prints the results.

It is called for many sizes and addresses. Values are small whole numbers, so sums are exact in any order.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from .dice import Dice

if TYPE_CHECKING:
    from .arrays import Array

Lines = list[str]

ELEMENTS = ["float"] * 4 + ["int", "int", "double", "long", "short", "unsigned char", "unsigned"]
_SIGNED = ["int"] * 6 + ["long", "short", "long long"]
_INDEX_TYPES = [*_SIGNED, "unsigned", "unsigned", "size_t", "unsigned short"]
# Loops that run close to where their type, or 32 bits, would wrap.
_FAR_STARTS = {
    "int": ["(-7)", "(2147483647 - {room})", "(-2147483647 + 4)"],
    "short": ["(-7)", "(32767 - {room})"],
    "long": ["(-7)", "4294967290", "(-2147483653)"],
    "unsigned": ["2147483645u", "(4294967295u - {room})"],
    "size_t": ["4294967290ul", "9223372036854775805u"],
}
_PARAMETERS = ("n0", "n1", "n2", "n3", "shift", "same")
# By the depth of the nest: four lengths, a shift for pointers, and whether two names lead to one array.
_SIZES = {
    1: ["7 9 0 3 1 0", "0 3 2 2 0 0", "1 1 1 1 0 1", "70 17 40 2 0 1", "300 33 9 5 3 0", "2052 3 5 1 0 0"],
    2: ["5 8 19 2 0 1", "0 3 2 2 0 0", "4 0 1 1 0 1", "3 3 0 3 1 0", "67 36 35 3 0 0", "13 133 9 1 2 0"],
    3: ["3 3 3 1 0 1", "2 0 2 2 0 0", "5 8 12 0 0 0", "3 35 7 18 1 0", "19 5 36 4 0 1"],
}


def pragma(text: str) -> str:
    return f"#pragma hicuda {text}".rstrip()


@dataclass(eq=False)
class Index:
    """`name` is an expression, with values from `low` up to `length`.

    Those that a block's threads have at the same time span at most `reach`.
    """

    name: str
    type: str
    low: int
    length: str
    reach: int = 1


@dataclass
class Scope:
    """What an iteration may use: its indices, what it may read, and the places that it owns."""

    indices: list[Index] = field(default_factory=list)
    values: list[str] = field(default_factory=lambda: ["shift"])
    owned: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # private ones that it may change
    alone: bool = True  # one thread runs it, so it may store
    may_meet: bool = False  # a barrier may stand here
    jump: str = "continue"  # what may leave the innermost loop's body

    def within(self, index: Index | None = None, **changes: object) -> Scope:
        lists = {"indices": self.indices + [index] * bool(index), "values": [*self.values]}
        return replace(self, **(lists | {"owned": [*self.owned], "variables": [*self.variables]} | changes))


class Draft:
    def __init__(self, dice: Dice, name: str, depth: int) -> None:
        self.dice, self.name, self.depth, self.element = dice, name, depth, dice.pick(ELEMENTS)
        self.file_scope: Lines = []
        self.setup: Lines = []
        self.finish: Lines = []
        self.inputs: list[Array] = []
        self.results: list[Array] = []  # what the current nest writes
        self.finished: list[Array] = []  # and what earlier nests wrote, which it may read
        self.reductions: list[str] = []
        self.sizes = [row.split() for row in _SIZES[depth]]
        self.constant_arrays, self._names = 0, 0
        self.has_fixed_sizes = dice.chance(20)
        if self.has_fixed_sizes:
            self.leave_out_empty_sizes()
            self.sizes = [dice.pick(self.sizes)]

    def leave_out_empty_sizes(self) -> None:
        self.sizes = [row for row in self.sizes if "0" not in row[:4]]

    def most(self, length: str) -> int:
        return int(length) if length.isdigit() else max(int(row[int(length[1])]) for row in self.sizes)

    def fresh(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def define(self, prefix: str, *lines: str) -> str:
        """Adds something at file scope, with a new name in place of `@`."""
        name = self.fresh(f"{self.name}_{prefix}")
        self.file_scope += [line.replace("@", name) for line in lines]
        return name

    def number(self, value: int) -> str:
        """A constant, or a variable whose value the compiler cannot see."""
        if not self.dice.chance(40):
            return str(value)
        self.setup.append(f"int {(name := self.fresh('c'))} = hidden({value});")
        return name

    def variable(self, value: str, type: str = "") -> tuple[str, str]:
        """A private variable's name, and the line that sets it. Old C declares it outside the region."""
        name, type = self.fresh("v"), type or self.dice.pick([self.element, "long", "int", "double"])
        if self.dice.chance(15):
            self.setup.append(f"{type} {name};")
            return name, f"{name} = {value};"
        return name, f"{type} {name} = {value};"

    def loop(self, length: str, outer: Index | None = None, whole: bool = False) -> tuple[Index, str]:
        """An index and its header. A `whole` loop takes every value; others may depend on `outer`."""
        dice = self.dice
        types = _INDEX_TYPES + ["unsigned char"] * (self.most(length) < 250)
        index = Index(self.fresh("i"), dice.pick(types), 0 if whole else dice.pick([0, 0, 0, 1, 2]), length)
        low, n = str(index.low), length
        if outer and index.type == "unsigned char":  # the start must fit
            index.type = "unsigned"
        if outer and dice.chance(50):
            n = f"(int)({outer.name} % ({length} + 1))"
        elif outer:
            low = f"(int){outer.name} / 2 + {low}"
        i, exact = index.name, low == "0"
        if not outer and index.type in _FAR_STARTS and dice.chance(12):
            start = dice.pick(_FAR_STARTS[index.type]).format(room=self.most(length) + 6)
            index.name, low, n = f"({i} - {start})", f"({start} + {low})", f"({start} + {n})"
        # Each form comes with its largest step.
        forms = {f"{low}; @ < {n}; @++": 1, f"{low}; {n} > @; ++@": 1}
        forms |= {f"{low}; @ < {n}; @ = 2 + @": 2, f"{low}; @ < {n}; @ += 1 + shift": 4}
        if index.type in _SIGNED:
            forms |= {f"{n} - 1; @ >= {low}; @--": 1, f"{low}; @ <= {n} - 1; @ += 1": 1}
            forms |= {f"{n} - 1; @ > {low} - 1; @ -= 3": 3, f"{n} - 1; {low} <= @; @ = @ - (1 + shift)": 4}
            forms |= {f"{n} - 1; @ != {low} - 1; @ += -1": 1} if exact else {}
        elif index.low:
            forms |= {f"{n} ? {n} - 1 : 0; @ >= {low}; --@": 1}
        forms |= {f"{low}; @ != {n}; @++": 1} if exact else {}
        fitting = [form for form, step in forms.items() if step == 1 or not whole]
        form = dice.pick(fitting[:1] * 9 + fitting)
        index.reach, header = forms[form], f"@ = {form}".replace("@", i)
        if dice.chance(20):
            self.setup.append(f"{index.type} {i};")
            return index, f"for ({header}) {{"
        return index, f"for ({index.type} {header}) {{"

    def take_reductions(self) -> str:
        """The clauses for the nest that has just been written."""
        clauses, self.reductions = " ".join(self.reductions), []
        return clauses

    def text(self, region: Lines, clauses: str = "") -> Lines:
        """The function, which takes no arguments."""
        kernel = [pragma(f"kernel {self.name} {clauses}"), *region, pragma("kernel_end")]
        body = ["{", *self.setup, *kernel, *self.finish, "}"]
        if self.has_fixed_sizes:
            macros = [f"#define {name} {size}" for name, size in zip(_PARAMETERS, self.sizes[0], strict=True)]
            function = [*self.file_scope, f"static void {self.name}(void)", *body]
            return [*macros, *function, *(f"#undef {name}" for name in _PARAMETERS)]
        head = f"static void {self.name}_sized(int {', int '.join(_PARAMETERS)})"
        calls = [f"{self.name}_sized({', '.join(row)});" for row in self.sizes]
        return [*self.file_scope, head, *body, f"static void {self.name}(void)", "{", *calls, "}"]
