"""Shared memory: tiles of arrays, with halos, and variables that a block shares."""

from math import prod

from .arrays import Array
from .draft import Draft, Index, Lines, Scope, pragma
from .values import small

MOST_BYTES = 100_000  # of all the tiles of a kernel
_BARRIER = pragma("barrier")


class Tile:
    """Of a new array. An iteration's section is a window about some indices, and perhaps a whole row."""

    def __init__(self, draft: Draft, scope: Scope, written: bool) -> None:
        dice = draft.dice
        self.draft, self.written = draft, written
        chosen = [index for index in scope.indices if written or not dice.chance(25)][0 if written else -2 :]
        self.row: Index | None = None
        self.strip: tuple[str, int] | None = None  # the row goes through the tile a part at a time
        if not chosen or (len(chosen) < 3 and dice.chance(25)):
            self.row, self.row_header = draft.loop(dice.pick(["3", "n3"]), whole=written)
            self.row.reach = draft.most(self.row.length)
        elif len(chosen) < 3 and not written and dice.chance(25):
            self.strip = start, width = draft.fresh("b"), dice.pick([2, 8, 16])
            self.row = Index(k := draft.fresh("i"), "int", 0, f"n{draft.depth}", width)
            limit = f"{k} < {start} + {width} && {k} < {self.row.length}"
            self.row_header = f"for (int {k} = {start}; {limit}; {k}++) {{"
        chosen += [self.row] * bool(self.row)
        self.indices = dice.shuffled(chosen) if dice.chance(30) else chosen
        self.scale = dice.pick([1, 1, 1, 2])
        self.before, self.after = (0 if written else dice.pick([0, 0, 1, 2]) for _ in "ab")
        self.bytes = 16 * prod(index.reach * self.scale + 4 for index in self.indices)

    def _centre(self, index: Index) -> str:
        return index.name if self.scale == 1 or index is self.row else f"{self.scale} * {index.name}"

    def open(self) -> Lines:
        draft, dice = self.draft, self.draft.dice
        # With no room for the halo, the tiles at the edges stick out of the array.
        self.padded = dice.chance(50)
        halo = (self.before + self.after) * self.padded
        self.array = array = Array(draft, self.indices, self.written, halo, self.scale, shaped=True)
        lines, ranges = [], []
        for index in self.indices:
            centre = self._centre(index)
            if index is self.row:
                start, width = self.strip or ("0", index.length)
                ranges.append(f"[{array.subscript(start)}:{array.subscript(start)} + {width} - 1]")
                continue
            if self.padded:
                centre = f"{centre} + {self.before}"
            elif self.before:  # an unsigned bound would wrap
                centre = centre.replace(index.name, f"(int){index.name}")
            centre = array.subscript(centre)
            if index.type in ("int", "unsigned") and (self.padded or not self.before) and dice.chance(10):
                draft.setup.append(f"unsigned {(back := draft.fresh('c'))} = hidden(-2);")
                centre = f"({centre} + {back} + 2)"
            if dice.chance(15):
                lines.append(f"long {(name := draft.fresh('q'))} = {centre};")
                centre = name
            wide = f"[{centre} - {draft.number(self.before)}:{centre} + {draft.number(self.after)}]"
            ranges.append(wide if self.before or self.after else f"[{centre}]")
        if self.strip and self.row:
            start, width = self.strip
            lines.append(f"for (int {start} = 0; {start} < {self.row.length}; {start} += {width}) {{")
        self.names = [array.name]
        if array.layout in ("flat", "moved") and dice.chance(30):
            value = dice.pick([array.name, f"disguised({array.name})"])
            (lines if value == array.name and dice.chance(50) else draft.setup).append(
                f"{'const ' * (not self.written)}{array.type} *{array.name}_too = {value};"
            )
            self.names.append(f"{array.name}_too")
        self.section = array.name + "".join(ranges)
        self.loaded = not self.written or bool(array.suffix) or dice.chance(60)
        unchecked = "(nobndcheck)" * (self.padded and self.scale == 1 and not self.strip and dice.chance(20))
        return [
            *lines,
            pragma(f"shared alloc {self.section}" + f" copyin{unchecked}" * self.loaded),
            _BARRIER,
        ]

    def _element(self) -> tuple[str, list[str]]:
        """One in the section, and the conditions under which the array has it."""
        places, conditions = {}, []
        for index in self.indices:
            if index is self.row:
                continue
            step = self.draft.dice.below(self.before + self.after + 1) - self.before * (not self.padded)
            places[index] = place = f"{self._centre(index)} + {step}".replace("+ -", "- ").removesuffix(
                " + 0"
            )
            if step < 0:
                conditions.append(f"{self._centre(index)} >= {-step}")
            elif step and not self.padded:
                conditions.append(f"{place} < {self.scale} * {index.length}")
        return self.array.at(places).replace(self.array.name, self.draft.dice.pick(self.names), 1), conditions

    def use(self, scope: Scope, total: str) -> Lines:
        draft, lines = self.draft, []
        for _ in range(1 + draft.dice.below(3)):
            element, conditions = self._element()
            if self.written:
                operator = "+=" if self.loaded or lines else "="
                lines.append(f"{element} {operator} {small(draft, scope, 1)};")
            term = f"(long){element} % 11"
            if draft.dice.chance(15):
                callee = draft.define("f", f"static long @(const {self.array.type} *p) {{ return *p; }}")
                term = f"{callee}(&{element}) % 11"
            guard = f"if ({' && '.join(conditions)}) " * bool(conditions)
            lines.append(f"{guard}{total} += {term} * {len(lines) + 1};")
        return [self.row_header, *lines, "}"] if self.row else lines

    def close(self) -> Lines:
        stored = [pragma(f"shared copyout {self.section}"), _BARRIER] * self.written
        barrier = "meet();" if self.draft.dice.chance(10) else _BARRIER
        return [barrier, *stored, pragma(f"shared remove {self.array.name}"), *"}" * bool(self.strip)]


def scratch(draft: Draft, scope: Scope) -> tuple[Lines, Lines]:
    """An array of the region that a block's threads fill together. Returns what goes around its uses."""
    dice, name, length = draft.dice, draft.fresh("h"), draft.dice.pick(["5", "40"])
    type, (index, header) = (
        dice.pick(["int", "float", "unsigned char", "long"]),
        draft.loop(length, whole=True),
    )
    over_threads = pragma("loop_partition over_thread")
    lines = [f"{type} {name}[{length}];", pragma(f"shared alloc {name}[*]"), over_threads, header]
    lines += [f"{name}[{index.name}] = {small(draft, scope.within(index))};", "}", _BARRIER]
    if dice.chance(40):
        index, header = draft.loop("n1")
        place = f"{name}[{small(draft, scope.within(index))} % {length}]"
        lines += [over_threads, header, pragma("atomic"), f"{place} += 1;", "}", _BARRIER]
    if dice.chance(30):
        lines += [pragma("singular"), f"{name}[0] += {name}[4];", pragma("singular_end"), _BARRIER]
    scope.values += [f"{name}[{small(draft, scope, 0)} % {length}]"] * 4
    return lines, [_BARRIER, pragma(f"shared remove {name}")]
