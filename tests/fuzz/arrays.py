"""Arrays: how they are laid out, and how they reach the device. A copy ends where its last access does."""

from __future__ import annotations

from .draft import ELEMENTS, Draft, Index, pragma

_INPUT_ONLY = ["signed char", "_Bool", "unsigned long long"]


class Array:
    """With `scale` elements for each value of some indices, and `halo` more along each."""

    def __init__(
        self,
        draft: Draft,
        indices: list[Index],
        written: bool,
        halo: int = 0,
        scale: int = 1,
        shaped: bool = False,
        layout: str = "",
        type: str = "",
    ) -> None:
        dice, self.draft, self.indices, self.written, self.halo = draft.dice, draft, indices, written, halo
        self.type = type or dice.pick([draft.element] * 16 + ELEMENTS + _INPUT_ONLY * (not written))
        layouts = ["flat"] * 7 + ["member", "moved", "held", "declared"]
        layouts += (["vla", "vla"] + ["rows"] * (not shaped)) * (len(indices) > 1)
        self.layout, self.name = layout or dice.pick(layouts), draft.fresh("a")
        self.shaped = self.layout != "rows" and (shaped or self.layout == "declared" or dice.chance(35))
        # Elements on each side that stay on the host. A declared array must not be empty.
        self.margin = int(self.shaped and (dice.chance(20) or self.layout == "declared"))
        self.lengths = [_sum(f"{scale} * " * (scale > 1) + index.length, halo) for index in indices] or ["1"]
        self.extents = [_sum(length, 2 * self.margin) for length in self.lengths]
        self.count, self.suffix = " * ".join(self.extents), ".v" * (self.layout == "member")
        self.cell = self.type
        if self.suffix:
            self.cell = draft.define(
                "t", f"typedef struct {{ {dice.pick(['', 'char c;'])} {self.type} v; }} @;"
            )
        block, cleared = f"{self.name}_block", written and dice.chance(10)
        total = self._declare(block) if self.layout == "declared" else self._allocate(block)
        draft.setup.append(f"FILL({block}[at]{self.suffix}, {total}, {0 if cleared else dice.below(9) + 1});")
        if self.shaped:
            self._copy_by_shape(cleared, may_be_constant=not written and not shaped and len(indices) < 2)
        else:
            self._copy_block(block, cleared)
        if written:
            draft.results.append(self)
            draft.finish.append(f"SHOW({block}[at]{self.suffix}, {total});")

    def _declare(self, block: str) -> str:
        draft, extents = self.draft, "".join(f"[{extent}]" for extent in self.extents)
        if draft.has_fixed_sizes and draft.dice.chance(50):
            self.name = draft.define("a", f"static {self.cell} @{extents};")
        else:
            draft.setup.append(f"{'static ' * draft.has_fixed_sizes}{self.cell} {self.name}{extents};")
        draft.setup.append(f"{self.cell} *{block} = (void *){self.name};")
        return self.count

    def _allocate(self, block: str) -> str:
        draft, cell, name = self.draft, self.cell, self.name
        self.shift = draft.dice.pick(["0", "0", "shift"])
        first = f"{block} + {self.shift}"
        draft.setup.append(f"{cell} *{block} = calloc({self.count} + 4, sizeof *{block});")
        if self.layout == "vla":
            rest = "".join(f"[{extent}]" for extent in self.extents[1:])
            draft.setup.append(f"{cell} (*{name}){rest} = (void *)({first});")
        elif self.layout == "rows":
            rows = " * ".join(self.extents[:-1])
            draft.setup += [
                f"{cell} **{name} = calloc({rows} + 1, sizeof *{name});",
                f"for (int at = 0; at < {rows}; at++) {name}[at] = {first} + at * {self.extents[-1]};",
                pragma(f"global alloc {name}[0:{rows} - 1] copyin"),
            ]
        elif self.layout == "held":
            holder = draft.define("t", f"typedef struct {{ int unused; {cell} *data; }} @;")
            draft.setup.append(f"{holder} {name}_holder = {{1, {first}}}, *{name} = &{name}_holder;")
            self.name = draft.dice.pick([f"{name}->data", f"{name}_holder.data"])
        else:
            draft.setup.append(f"{'const ' * (not self.written)}{cell} *{name} = {first};")
        return f"{self.count} + 4"

    def _copy_block(self, block: str, cleared: bool) -> None:
        """The kernel finds the copy through another pointer."""
        start = self.draft.dice.pick(["0", self.shift])
        self._copy(block, f"[{start}:{self.shift} + ({self.count} ? {self.count} - 1 : 0)]", cleared)

    def _copy_by_shape(self, cleared: bool, may_be_constant: bool) -> None:
        draft = self.draft
        if self.layout != "declared":
            draft.setup.append(pragma(f"shape {self.name}{''.join(f'[{e}]' for e in self.extents)}"))
        ranges = "".join(f"[1:{length}]" if self.margin else "[*]" for length in self.lengths)
        if may_be_constant and draft.constant_arrays < 2 and self.cell == self.type and draft.dice.chance(50):
            draft.constant_arrays += 1
            draft.setup.append(pragma(f"constant copyin {self.name}{ranges}"))
            draft.finish.append(pragma(f"constant remove {self.name}"))
        elif not draft.dice.chance(30):  # else it gets an implicit copy
            self._copy(self.name, ranges, cleared)

    def _copy(self, name: str, ranges: str, cleared: bool) -> None:
        draft, section = self.draft, name + ranges
        ways = [[f"alloc {section} copyin"]] * 3 + [[f"alloc {section}", f"copyin {section}"]]
        way = [f"alloc {section} clear"] if cleared else draft.dice.pick(ways)
        draft.setup += [pragma(f"global {text}") for text in way]
        draft.finish += [pragma(f"global copyout {section}")] * self.written
        # A static array's copy would outlast the call.
        if self.layout == "declared" or draft.dice.chance(50):
            draft.finish.append(pragma(f"global free {name}"))

    def subscript(self, place: str) -> str:
        return _sum(place, self.margin)

    def at(self, changes: dict[Index, str] | None = None) -> str:
        named = [f"({changes[index]})" if index in (changes or {}) else index.name for index in self.indices]
        places = [self.subscript(place) for place in named or ["0"]]
        if self.layout in ("vla", "declared"):
            return self.name + "".join(f"[{place}]" for place in places)
        flat, last = places[0], len(places) - (self.layout == "rows")
        for place, extent in zip(places[1:last], self.extents[1:last], strict=True):
            flat = f"({flat}) * {extent} + {place}"
        if self.layout == "rows":
            return f"{self.name}[{flat}][{places[-1]}]"
        return (
            f"(*({self.name} + ({flat})))" if self.layout == "moved" else f"{self.name}[{flat}]{self.suffix}"
        )


def _sum(text: str, number: int) -> str:
    return f"({text} + {number})" if number else text if text.isalnum() or text[0] == "(" else f"({text})"
