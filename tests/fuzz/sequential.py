"""Sequential code under `kernel NAME auto`, written with no thought for what is parallel.

Subscripts are shifted, reversed, flattened and indirect, so some loops have real dependences and some only
seem to. Scalars are private, summed or carried. Host code, time loops and swaps stand between the nests, and
the function is called with separate arrays, overlapping ones, device copies and empty sizes.
"""

from .dice import Dice
from .draft import Lines

_POINTERS = ("a", "b", "c")
_SCALARS = ("s", "t", "u")
_LONGEST = 19
_ROOM = 1000  # elements for each pointer, of which `_MARGIN` lie before it
_MARGIN = 100


class _Writer:
    """With `dependent`, an array may be written at one place and used at another."""

    def __init__(self, dice: Dice, name: str, dependent: bool) -> None:
        self.dice, self.name, self.dependent = dice, name, dependent
        self.indices: list[str] = []
        self.values: list[str] = []
        self.written = "a"

    def _index(self) -> str:
        return f"(int){self.dice.pick(self.indices)}" if self.indices else "1"

    def _own_place(self) -> str:
        """An element that only this iteration of the two outer loops has."""
        first, *rest = self.indices or ["0"]
        return f"{self.written}[{first} * m + {rest[0]}]" if rest else f"{self.written}[{first}]"

    def _place(self, arrays: tuple[str, ...]) -> str:
        dice, i, j = self.dice, self._index(), self._index()
        shift = dice.pick(["", " + 1", " - 1", " + 2"])
        if (array := dice.pick(arrays)) == "grid":
            return f"grid[{i} + 1{shift}][{dice.pick([j, '2', f'{j} + 1'])}]"
        forms = [i, f"{i} * m + {j}", f"2 * {i}", f"n - {i}", f"where[{i}]", f"{i} + {j}", "0", f"{i} / 2"]
        return f"{array}[{dice.pick([*forms, f'({i} + 1) % (n + 1)', f'{i} * 20 + {j}'])}{shift}]"

    def _read(self) -> str:
        others = tuple(array for array in (*_POINTERS, "grid") if array != self.written)
        if self.dependent and self.dice.chance(25):
            return self.dice.pick([self._place((self.written,)), *_SCALARS])
        options = [
            self._place(others),
            self._own_place(),
            self._index(),
            f"{self.name}_at({others[0]}, {self._index()})",
        ]
        return self.dice.pick([*options, *self.values])

    def _value(self) -> str:
        return self.dice.pick(["{}", "{} + 3 * {}", "{} ^ {}", "({} > {} ? 5 : 9)"]).format(
            self._read(), self._read()
        )

    def _target(self) -> str:
        if self.dependent and self.dice.chance(40):
            return self._place((self.written, self.written, *_POINTERS, "grid"))
        return self._own_place()

    def _simple(self) -> Lines:
        dice, scalar, value = self.dice, self.dice.pick(_SCALARS), self._value()
        match dice.below(10):
            case 0 | 1 | 2:
                return [f"{self._target()} {dice.pick(['=', '+=', '^='])} {value};"]
            case 3:
                return [f"{scalar} {dice.pick(['+=', '^=', '-=', '=', '|='])} {value};"]
            case 4:
                return [f"{scalar} = {value};", f"{self._target()} += {scalar};"]
            case 5:
                self.values.append(name := f"v{len(self.values)}")
                return [f"unsigned {name} = {value};"]
            case 6:
                tests = [
                    f"({value}) % 3 == 1",
                    f"{self._index()} > 2",
                    f"{self._index()} + 1 < {self._index()}",
                ]
                skips = ["continue;", *["break;"] * self.dependent] if self.indices else []
                return [
                    f"if ({dice.pick(tests)}) {dice.pick([f'{self._target()} = {self._value()};', *skips])}"
                ]
            case 7:
                return [
                    dice.pick(
                        [
                            f"{self.written}[where[{self._index()}]] += {self._index()};",
                            f"bins[({value}) % 8]++;",
                        ]
                    )
                ]
            case 8:
                return [f"if (({value}) % 99u > {scalar}) {scalar} = ({value}) % 99u;"]
        if dice.chance(50):
            return [f"{self._target()} += cursor++;"]
        filled = dice.pick(["4", "4", "3"])
        value += dice.pick(["", "", " + scratch[f]", " + scratch[3 - f]"]) * self.dependent
        return [
            f"for (int f = 0; f < {filled}; f++) scratch[f] = {value};",
            f"for (int f = 0; f < {filled}; f++) {self._target()} += scratch[f];",
        ]

    def _loop(self) -> Lines:
        dice, index = self.dice, "ijk"[len(self.indices)]
        type = dice.pick(["int ", "int ", "", "unsigned ", "long "])
        ends = ["n", "m", "m", "7", *(f"(int){outer}" for outer in self.indices)]
        end, start = dice.pick(ends), dice.pick(["0", "0", "1", *ends[4:]])
        headers = [
            f"{start}; {index} < {end}; {step}" for step in (f"{index}++", f"{index}++", f"{index} += 2")
        ]
        headers += [
            f"{end}; {index} > 0; {index}--",
            f"{end}; {index}-- > 0;",
            f"0; {index} < {end}; {index} += stride",
        ]
        header = f"for ({type}{index} = {dice.pick(headers)}) {{"
        self.indices.append(index)
        known, body = len(self.values), Lines()
        for _ in range(dice.pick([1, 1, 2, 3])):
            body += self._loop() if len(self.indices) < 3 and dice.chance(40) else self._simple()
        self.indices.pop()
        self.values[known:] = ["1"] * (len(self.values) - known)
        return [header, *body, "}"]

    def statements(self, depth: int = 0) -> Lines:
        dice, lines = self.dice, Lines()
        for _ in range(dice.pick([1, 2, 3, 4])):
            self.written = dice.pick(_POINTERS)
            match dice.below(10):
                case 7 if not depth:
                    rounds = dice.pick(["round < 3", "round < 3 && a[0] % 5 != 4", "round < stride"])
                    lines += [f"for (int round = 0; {rounds}; round++) {{", *self.statements(1), "}"]
                case 8:
                    place = self._place((*_POINTERS, "grid"))
                    swap = "{ unsigned *old = a; a = b; b = old; }"
                    on_host = [
                        f"{place} += rand() % 4;",
                        f'printf("%u\\n", {place});',
                        swap,
                        "SHOW(b[at], 50);",
                    ]
                    lines.append(dice.pick(on_host))
                case 9:
                    lines += self._simple()
                case _:
                    lines += self._loop()
        self.values = ["1"] * len(self.values)
        return lines


def _function(dice: Dice, name: str, dependent: bool) -> Lines:
    shown = dice.pick(['printf("%u %u %u %u\\n", s, t, u, cursor);', 'printf("%u\\n", s);'])
    return [
        f"static unsigned {name}_at(const unsigned *v, int i) {{ return v[i] + v[i + 1]; }}",
        f"static void {name}_run(unsigned *a, unsigned *b, unsigned *c,",
        "const int *where, int n, int m, int stride)",
        "{",
        "static unsigned grid[24][24], bins[8];",
        "unsigned s = 1, t = 2, u = 3, cursor = 4, scratch[4] = {0};",
        "int i = 0, j = 0, k = 0, n0 = n, n1 = m, n2 = stride;",
        f"#pragma hicuda kernel {name} auto",
        *_Writer(dice, name, dependent).statements(),
        "#pragma hicuda kernel_end",
        shown,
        *['printf("%d %d %d\\n", i, j, k);'] * dice.chance(30),
        *["SHOW(scratch[at], 4);"] * dice.chance(30),
        "SHOW(grid[at / 24][at % 24], 24 * 24);",
        "SHOW(bins[at], 8);",
        "}",
    ]


def _calls(dice: Dice, name: str, dependent: bool) -> Lines:
    lines = [
        *_function(dice, name, dependent),
        f"static void {name}(void)",
        "{",
        "int n0 = 0, n1 = 0, n2 = 0;",
    ]
    lines += [
        f"unsigned *{p} = malloc({_ROOM} * sizeof *{p}); FILL({p}[at], {_ROOM}, {n + 1});"
        for n, p in enumerate("xyz")
    ]
    lines.append(f"int where[{_LONGEST + 2}]; FILL(where[at], {_LONGEST + 2}, 5);")
    for call in range(4):
        arrays = [dice.pick("xyz") + dice.pick(["", " + 1", " + 450"]) if call == 1 else p for p in "xyz"]
        sizes = (dice.pick([0, 1, 2, 5]) if call == 2 else 9 + dice.below(_LONGEST - 8) for _ in "nm")
        copied = " ".join(f"{p}[0:{_ROOM - 1}]" for p in dice.pick(["xyz", "x", "yz"])) * (
            call == 3 or dice.chance(15)
        )
        given = ", ".join(
            [*(f"{array} + {_MARGIN}" for array in arrays), "where", *map(str, sizes), str(1 + call)]
        )
        lines += [f"#pragma hicuda global alloc {copied} copyin"] * bool(copied)
        lines.append(f"{name}_run({given});")
        freed = " ".join(section[0] for section in copied.split())
        lines += [f"#pragma hicuda global copyout {copied}", f"#pragma hicuda global free {freed}"] * bool(
            copied
        )
        lines += [f"SHOW({p}[at], {_ROOM});" for p in "xyz"]
    return [*lines, "free(x), free(y), free(z);", "}"]


def independent(dice: Dice, name: str) -> Lines:
    """Most of its loops are parallel."""
    return _calls(dice, name, False)


def dependent(dice: Dice, name: str) -> Lines:
    return _calls(dice, name, True)
