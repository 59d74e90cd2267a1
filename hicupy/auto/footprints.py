"""How the host can find, before some statements run, which bytes of each array they will use.

It follows the loops and conditions that lead to each access, as far as it can evaluate them. Where an address
moves evenly with an index, the first and last iterations are enough.
"""

from __future__ import annotations

from dataclasses import replace

from hicupy.analysis.accesses import Access, accesses_of
from hicupy.analysis.origins import REACHED, Origins
from hicupy.auto.temporaries import without_temporaries
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.auto import Footprint, Note, Scan, Strand, Survey, Use
from hicupy.ir.counted import Counted
from hicupy.ir.forms import conjuncts
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Binary,
    Cast,
    Choice,
    Const,
    Expr,
    Index,
    Intrinsic,
    Member,
    Node,
    Real,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.offsets import offset_of
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import children, contains, find, symbols, walk

Path = list[Counted | Expr]

# The host gets the same bits from these as the device.
_EXACT = frozenset("abs labs fabs fabsf floor floorf ceil ceilf fmin fminf fmax fmaxf sqrt sqrtf".split())


def footprint_of(kernel: Kernel, reads_memory: bool = True) -> Footprint:
    """Its uses are the kernel's captures that may share memory, in order."""
    return _Surveyor(kernel, reads_memory).result()


class _Surveyor:
    def __init__(self, kernel: Kernel, reads_memory: bool) -> None:
        self.kernel, self.reads_memory = kernel, reads_memory
        self.origins = origins = Origins(kernel)
        self.effects = origins.effects(kernel.body)
        cells = {c.host for c in kernel.captures if c.kind == "object"}
        self.captures = [
            c for c in kernel.captures if c.kind != "value" or (c.findable and c.host not in cells)
        ]
        self.numbers = {c.symbol: n for n, c in enumerate(self.captures) if c.kind != "value"}
        self.steady = {c.symbol for c in kernel.captures if c.kind == "value"} - self.effects.writes
        self.accesses = accesses_of(without_temporaries(kernel), origins)

    def result(self) -> Footprint:
        places = {self.origins.place_of(symbol): number for symbol, number in self.numbers.items()}
        uses, notes = [Use(capture) for capture in self.captures], dict[object, list[Note]]()
        for number, capture in enumerate(self.captures):
            if capture.kind == "value" or not isinstance(capture.symbol.type, ty.Array | ty.Pointer):
                writes = capture.symbol in self.effects.writes
                uses[number] = Use(capture, "written" if writes else "read")
        surveys: dict[object, Survey] = {}
        for access in self.accesses:
            numbers = [places[place] for place in access.places if place in places]
            if not any(isinstance(self.captures[n].symbol.type, ty.Array | ty.Pointer) for n in numbers):
                continue
            if survey := self._survey(access):
                key = (
                    survey.path,
                    survey.strands,
                    survey.reads,
                    survey.notes[0].number if survey.is_slow else None,
                )
                surveys.setdefault(key, survey)
                notes.setdefault(key, []).extend(survey.notes)
                continue
            for number in numbers:
                writes = access.writes or uses[number].unknown == "written"
                uses[number] = replace(uses[number], unknown="written" if writes else "read")
        merged = [replace(survey, notes=tuple(dict.fromkeys(notes[key]))) for key, survey in surveys.items()]
        # What a survey reads has been surveyed before it.
        merged.sort(key=lambda survey: sum(isinstance(node, Index) for node in walk(expressions_of(survey))))
        effects = self.effects
        anywhere = "written" if REACHED in effects.writes else "read" if REACHED in effects.reads else ""
        return Footprint(tuple(uses), tuple(merged), anywhere)  # type: ignore[arg-type]

    def _survey(self, access: Access) -> Survey | None:
        if access.lvalue is None or not access.size:
            return None
        origin, offset = offset_of(access.lvalue)
        if not self._is_start(origin):
            return None
        assert isinstance(origin, Var)
        # To follow a condition on the data may take as long as the work itself.
        for by_data in (False, True):
            path, known, sure = self._path(access, by_data)
            if self._evaluates(offset, known, sure):
                break
        else:
            return None
        fills = sure and self._fills(access, path)
        note = Note(self.numbers[origin.symbol], offset, access.size, access.writes, sure, fills)
        survey = Survey(_scans(path, offset), (note,))
        if survey.is_slow and not contains(expressions_of(survey), (Index, Member)):
            return _in_strands(path, note) or survey
        read = (
            offset_of(node)[0] for node in walk(expressions_of(survey)) if isinstance(node, Index | Member)
        )
        return replace(
            survey, reads=tuple(sorted({self.numbers[s] for s in symbols(read) if s in self.numbers}))
        )

    def _is_start(self, origin: Expr) -> bool:
        """An array, or a pointer from the host that stays where it is."""
        if not isinstance(origin, Var) or origin.symbol not in self.numbers:
            return False
        return isinstance(origin.type, ty.Array) or (
            isinstance(origin.type, ty.Pointer) and origin.symbol not in self.effects.writes
        )

    def _path(self, access: Access, by_data: bool) -> tuple[Path, set[Symbol], bool]:
        """What the host can follow of the way to an access, the indices there, and whether that is all."""
        path, known = Path(), set[Symbol]()
        counted = {id(fact.statement) for fact in access.facts}
        sure = access.guards is not None and all(id(loop) in counted for loop in access.loops)
        steps = [fact.holds for fact in access.facts]
        steps += [guard for guard in access.guards or () if guard not in steps]
        for step in steps:
            if not isinstance(step, Counted):
                for test in conjuncts(step):
                    evaluates = self._evaluates(test, known, sure and by_data)
                    path, sure = path + [test] * evaluates, sure and evaluates
            elif all(self._evaluates(end, known, sure) for end in _ends(step)):
                path.append(step)
                known.add(step.index.symbol)
            else:
                sure = False
        return path, known, sure

    def _evaluates(self, node: Node, known: set[Symbol], sure: bool) -> bool:
        """Unless the program is `sure` to evaluate it too, it must not read memory."""
        if not isinstance(node, Expr) or not isinstance(node.type, ty.Int | ty.Float):
            return False
        match node:
            case Var(symbol=symbol):
                return symbol in known or symbol in self.steady
            case Index() | Member():
                origin, offset = offset_of(node)
                return (
                    sure
                    and self.reads_memory
                    and self._is_start(origin)
                    and not (isinstance(node, Member) and (node.field.bits is not None or node.field.packed))
                    and self.origins.places(node).isdisjoint(self.effects.writes)
                    and self._evaluates(offset, known, sure)
                )
            # The device may round a product and a sum as one operation.
            case Binary(ty.Float(), "+" | "-") if any(_is_product(part) for part in children(node)):
                return False
            case Intrinsic(name=name) if not (name in _EXACT or name.startswith("hicupy_")):
                return False
        plain = isinstance(node, Const | Real | Unary | Binary | Cast | Choice | Intrinsic)
        return plain and all(self._evaluates(part, known, sure) for part in children(node))

    def _fills(self, write: Access, path: Path) -> bool:
        """Whether it is the first access to every byte that it spans."""
        others = [access for access in self.accesses if access.places & write.places]
        headers = [step for step in path if isinstance(step, Counted)]
        if others[0] is not write or write.reads or write.offset is None or len(headers) < len(path):
            return False
        indices = {header.index.symbol for header in headers}
        if not indices.isdisjoint(symbols(end for header in headers for end in _ends(header))):
            return False
        moving = [header for header in headers if write.depends_on(header.index.symbol)]
        if not moving or headers[-len(moving) :] != moving:
            return False
        dense, left = Poly.of(write.size), list(moving)
        while left:
            along = next((h for h in left if write.stride(h.index.symbol) == dense), None)
            if not along or build.constant(along.step) != 1 or along.comparison not in ("<", "<="):
                return False
            dense *= Poly.of(along.bound) - Poly.of(along.start) + int(along.comparison == "<=")
            left.remove(along)
        nest, depth = write.loops[-len(moving)], len(write.loops)
        return all(
            not any(loop is nest for loop in other.loops)
            or (other.lvalue == write.lvalue and other.loops[depth - 1 : depth] == write.loops[-1:])
            for other in others
        )


def _is_product(node: Node) -> bool:
    while isinstance(node, Unary | Cast):
        node = node.operand
    return isinstance(node, Binary) and node.op == "*" and isinstance(node.type, ty.Float)


def _ends(header: Counted) -> list[Expr]:
    return [header.start, header.bound, header.step]


def _mentions(step: Counted | Expr, index: Symbol) -> bool:
    return index in symbols(_ends(step) if isinstance(step, Counted) else step)


def _is_linear(expr: Expr, index: Var, others: set[Symbol]) -> bool:
    factor, rest = Poly.of(expr).split(index)
    return index.symbol not in symbols(rest.atoms) and symbols(factor.atoms).keys().isdisjoint(
        {index.symbol, *others}
    )


def _ends_suffice(loop: Counted, inner: Path, offset: Expr) -> bool:
    """Whether the lowest and highest addresses of an iteration both move evenly with the index."""
    index, loops = loop.index, [step for step in inner if isinstance(step, Counted)]
    indices = {other.index.symbol for other in loops}
    if not _is_linear(offset, index, indices) or index.type != ty.promote(index.type):
        return False
    tied = [step for step in inner if _mentions(step, index.symbol)]
    match [step for step in tied if isinstance(step, Counted) or not indices.isdisjoint(symbols(step))]:
        case []:
            return True
        case [Counted() as triangle]:
            ends = [triangle.start, triangle.bound]
            return (
                abs(build.constant(triangle.step) or 0) == 1
                and all(isinstance(end.type, ty.Int) and _is_linear(end, index, indices) for end in ends)
                and indices.isdisjoint(symbols(ends))
                and _is_linear(offset, triangle.index, indices | {index.symbol})
                and not any(_mentions(step, triangle.index.symbol) for step in inner)
            )
    return False


def _scans(path: Path, offset: Expr) -> tuple[Scan | Expr, ...]:
    return tuple(
        Scan(step, _ends_suffice(step, path[n + 1 :], offset)) if isinstance(step, Counted) else step
        for n, step in enumerate(path)
    )


def _in_strands(path: Path, note: Note) -> Survey | None:
    """The rows and the columns of a filter, say, each reach as far as they do whatever the other does."""
    indices, terms = (
        {step.index.symbol for step in path if isinstance(step, Counted)},
        Poly.of(note.offset).terms,
    )
    # Taken apart, a subscript with such a constant would not wrap around where it does as a whole.
    if any(abs(node.value) > ty.INT.max // 2 for node in find(note.offset, Const)):
        return None
    # In an unsigned sum, a variable may stand for a negative distance.
    sums = (node for node in find(note.offset, Binary) if node.type == ty.UINT and node.op in ("+", "-"))
    alone = (term[0] for node in sums for term in Poly.of(node).terms if len(term) == 1)
    if any(atom.type == ty.UINT and indices.isdisjoint(symbols(atom)) for atom in alone):
        return None

    def indices_of(part: Counted | Expr | tuple[Expr, ...]) -> set[Symbol]:
        return indices & symbols([part.index, *_ends(part)] if isinstance(part, Counted) else part).keys()

    groups: list[set[Symbol]] = []
    for tied in filter(None, map(indices_of, (*path, *terms))):
        groups = [*(g for g in groups if not g & tied), tied.union(*(g for g in groups if g & tied))]
    strands = []
    for group in [set(), *groups]:
        own = [step for step in path if indices_of(step) <= group and bool(indices_of(step)) == bool(group)]
        offset = Poly({term: c for term, c in terms.items() if indices_of(term) & group}).expr(ty.LONG)
        strands += [Strand(_scans(own, offset), offset)] * bool(own)
    rest = Poly({term: c for term, c in terms.items() if not indices_of(term)}).expr(ty.LONG)
    return Survey((), (replace(note, offset=rest),), (), tuple(strands)) if len(groups) > 1 else None


def expressions_of(survey: Survey) -> list[Expr]:
    steps = [_ends(step.header) if isinstance(step, Scan) else [step] for step in survey.path]
    return [*(expr for step in steps for expr in step), *(note.offset for note in survey.notes)]
