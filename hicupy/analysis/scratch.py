"""Recognise an outside array that each iteration uses as its own working space."""

from collections.abc import Iterable
from typing import Literal

from hicupy.analysis.origins import COPIES, NOTHING, Origins
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Barrier, Partition, Singular
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    AddressOf,
    Assign,
    Binary,
    Call,
    Cast,
    Choice,
    Const,
    Declare,
    Expr,
    If,
    Index,
    Intrinsic,
    Jump,
    Label,
    Loop,
    Member,
    Node,
    Return,
    Step,
    Stmt,
    Switch,
    Symbol,
    Unary,
    Var,
)
from hicupy.ir.poly import Poly
from hicupy.ir.traverse import children, contains, walk

# Which elements the iterations write: each its own, all the same ones, or there is no telling.
Elements = Literal["own", "same", "unknown"]

_MOST_TERMS = 16
# Added to an argument that cannot lead to the array, though its parameter does in another call.
_ELSEWHERE = build.var(Symbol("elsewhere", ty.LONG))


@frozen
class Scratch:
    """`certain`: iterations write the same elements. `confined`: no value passes between threads."""

    certain: bool
    confined: bool


def as_scratch(array: Symbol, kernel: Kernel, origins: Origins) -> Scratch | None:
    """How an array is used, if iterations fill and read elements that may not be theirs alone."""
    if array not in origins.effects(kernel.body).reads:
        return None
    users = _Users(array, origins, jumps=contains(kernel.body, Label))
    users.collect(kernel.body, [], False)
    judged = [(nest, _Iteration(array, kernel, origins).judge(nest)) for nest in users.nests]
    nests, kinds = [nest for nest, kind in judged if kind], [kind for _, kind in judged if kind]
    effects = [origins.effects(nest[-1]) for nest in nests]
    confined = users.confined and all(array in each.reads & each.writes for each in effects)
    if ("same", True) in zip(kinds, (array in each.reads for each in effects), strict=True):
        return Scratch(True, confined and "own" not in kinds)
    if not confined or set(kinds) != {"unknown"}:
        return None
    # The iterations of one loop, run once, are independent whatever their subscripts.
    alone = len(kinds) == 1 and not users.repeated and not contains(nests[0][-1], Barrier)
    return Scratch(False, alone and not users.jumps)


class _Users:
    """The innermost parts of a kernel that one thread runs, and that use the array."""

    def __init__(self, array: Symbol, origins: Origins, jumps: bool) -> None:
        self.array, self.effects, self.jumps = array, origins.effects, jumps
        self.nests: list[list[Partition | Singular]] = []
        self.confined, self.repeated = True, False

    def collect(self, nodes: Iterable[Node], nest: list[Partition | Singular], repeated: bool) -> None:
        for node in nodes:
            effects = self.effects(node)
            if self.array not in effects.reads and self.array not in effects.writes:
                continue
            if not isinstance(node, Stmt):
                # Every thread makes such a write for itself, but a later read may be of what another wrote.
                first = not (self.nests or nest or repeated or self.jumps)
                self.confined &= first or self.array not in effects.reads
            elif not isinstance(node, Partition | Singular):
                repeats = isinstance(node, Loop) and contains(node, (Partition, Singular))
                self.collect(children(node), nest, repeated or repeats)
            elif any(map(self._divides_writes, walk(node.body, skip=self._reduces))):
                self.collect(children(node), [*nest, node], repeated)
            else:
                self.nests.append([*nest, node])
                self.repeated |= repeated

    def _divides_writes(self, node: Node) -> bool:
        return isinstance(node, Partition | Singular) and self.array in self.effects(node).writes

    def _reduces(self, node: Node) -> bool:
        """Every thread gets such a loop's result, as if it had run all the iterations itself."""
        return isinstance(node, Partition) and any(
            build.root(reduction.section.variable.expr) is self.array for reduction in node.reductions
        )


class _Iteration:
    """Follows one iteration, with integers and addresses as polynomials in the partitioned indices."""

    def __init__(self, array: Symbol, kernel: Kernel, origins: Origins) -> None:
        self.array, self.origins = array, origins
        self.functions = {function.symbol: function for function in kernel.functions}
        self.values: dict[Symbol, Poly] = {}
        self.varying: set[Expr] = set()
        self.indexes: set[Expr] = set()
        self.pinned: set[Expr] = set()  # the indices that the conditions around allow one value
        self.guarded = self.left = self.recording = False
        self.calling: set[Symbol] = set()
        self.nest: list[Partition | Singular] = []
        self.writes: list[Elements] = []
        self.reads_first = self.first_is_guarded = False

    def judge(self, nest: list[Partition | Singular]) -> Elements | None:
        """None if it only calls a function that is given the array elsewhere."""
        self.nest = nest
        self._value(nest[0])
        if not self.reads_first and not self.writes:
            return None
        if self.reads_first or set(self.writes) <= {"own"}:
            return "own"
        if self.writes[0] != "same" or "own" in self.writes:
            return "unknown"
        return "unknown" if self.first_is_guarded and "unknown" in self.writes else "same"

    def _fresh(self, varying: bool) -> Poly:
        atom = build.var(Symbol(f"value{len(self.varying)}", ty.LONG))
        self.varying.update([atom] if varying else [])
        return Poly.of(atom)

    def _varies(self, *values: Poly) -> bool:
        return any(not self.varying.isdisjoint(value.atoms) for value in values)

    def _forget(self, places: Iterable[Symbol]) -> None:
        self.values.update({place: self._fresh(True) for place in places})

    def _run(self, nodes: Iterable[Node | None]) -> list[Poly]:
        return [self._value(node) for node in nodes if node]

    def _value(self, node: Node) -> Poly:
        match node:
            case Const():
                return Poly.of(node)
            case Var(symbol=symbol) if symbol is not self.array:
                return self.values.setdefault(symbol, Poly.of(node))
            case Var() | Index() | Member():
                address, places = self._address(node), self.origins.places(node)
                self._read(NOTHING if _is_elsewhere(address) else places)
                return self._fresh(self._varies(address, *(self.values.get(p, Poly()) for p in places)))
            case AddressOf(operand=operand):
                return self._address(operand)
            case Cast(ty.Int() | ty.Pointer() as type, operand) if type != ty.BOOL:
                return self._value(operand)
            case Binary(ty.Int(), left=Expr(ty.Pointer())):
                return self._fresh(self._varies(*self._run(children(node))))
            case Binary(ty.Int() | ty.Pointer(), op, left, right):
                return self._combine(node.type, op, self._value(left), self._value(right))
            case Assign(target=target, value=value, op=op):
                new = self._value(value)
                new = self._combine(target.type, op, self._value(target), new) if op else new
                self._store(target, new)
                return new
            case Step(target=target, op=op, prefix=prefix):
                old = self._value(target)
                self._store(target, new := self._combine(target.type, op[0], old, Poly.of(1)))
                return new if prefix else old
            case Declare(symbol, value):
                self.values[symbol] = self._value(value) if value else self._fresh(False)
            case If(condition, then, otherwise):
                self._branch(condition, then, otherwise)
            case Choice(_, condition, chosen, other):
                return self._fresh(self._branch(condition, [chosen], [other]))
            case Loop():
                self._loop(node)
            case Switch(selector, body):
                self._branch(selector, body, ())
                self._forget(self.origins.effects(body).writes)
            case Partition() | Singular():
                self._divided(node)
            case Call(callee=callee) if callee in self.functions:
                return self._call(node)
            case Intrinsic(arguments=arguments):
                values, effects = self._run(arguments), self.origins.effects(node)
                leading = [
                    n
                    for n, argument in enumerate(arguments)
                    if self.array in self.origins.pointees(argument) and not _is_elsewhere(values[n])
                ]
                if not any(map(_is_elsewhere, values)) or set(leading) - (
                    {0} if node.name in COPIES else set()
                ):
                    self._read(effects.reads)
                for n in leading if self.array in effects.writes else []:
                    self._write(values[n])
                self._forget(effects.writes)
                return self._fresh(
                    self._varies(*values, *(self.values.get(p, Poly()) for p in effects.reads))
                )
            case _:
                return self._fresh(self._varies(*self._run(children(node))))
        return Poly()

    def _combine(self, type: ty.Type, op: str, left: Poly, right: Poly) -> Poly:
        if isinstance(type, ty.Pointer):
            right *= ty.size_of(type.target) or self._fresh(False)
        if len(left.terms) + len(right.terms) <= _MOST_TERMS:
            if op in ("+", "-"):
                return left + right if op == "+" else left - right
            if op == "*" and len(left.atoms) + len(right.atoms) <= _MOST_TERMS:
                product = left * right
                if all(len(monomial) <= _MOST_TERMS for monomial in product.terms):
                    return product
            if op == "<<" and 0 < (shift := right.constant or 0) < 64:
                return left * (1 << shift)
        return self._fresh(self._varies(left, right))

    def _address(self, lvalue: Expr) -> Poly:
        match lvalue:
            case Var():
                return Poly()
            case Member(base=base):
                return self._address(base)
            case Index(type, base, index):
                start = self._address(base) if isinstance(base.type, ty.Array) else self._value(base)
                return self._combine(ty.Pointer(type), "+", start, self._value(index))
        return self._value(lvalue)

    def _read(self, places: frozenset[Symbol]) -> None:
        self.reads_first |= self.recording and self.array in places and not self.writes

    def _store(self, target: Expr, value: Poly) -> None:
        address, places = self._address(target), self.origins.places(target)
        if self.array in places and not _is_elsewhere(address):
            self._write(address)
        self._forget(places)
        if isinstance(target, Var):
            self.values[target.symbol] = value

    def _write(self, address: Poly) -> None:
        if not self.recording:
            return
        if not self.writes:
            self.first_is_guarded = self.guarded or self.left
        if self.indexes <= self.pinned.union(address.atoms):
            self.writes.append("own")
        else:
            self.writes.append("unknown" if self._varies(address) else "same")

    def _test(self, condition: Expr) -> tuple[bool, set[Expr], set[Expr]]:
        """Whether it varies, and the indices that have one value if it holds and if it does not."""
        match condition:
            case Cast(operand=operand):
                return self._test(operand)
            case Unary(op="!", operand=operand):
                varies, true, false = self._test(operand)
                return varies, false, true
            case Binary(op="&&" | "||" as op, left=left, right=right):
                a, b = self._test(left), self._test(right)
                if op == "&&":
                    return a[0] or b[0], a[1] | b[1], a[2] & b[2]
                return a[0] or b[0], a[1] & b[1], a[2] | b[2]
            case Binary(op="==" | "!=" as op, left=left, right=right):
                value = self._value(left) - self._value(right)
            case _:
                op, value = "!=", self._value(condition)
        pinned = self.indexes.intersection(value.atoms)
        return (self._varies(value), pinned, set()) if op == "==" else (self._varies(value), set(), pinned)

    def _branch(self, condition: Expr, then: Iterable[Node], otherwise: Iterable[Node]) -> bool:
        varies, true, false = self._test(condition)
        before, pinned, guarded = self.values, self.pinned, self.guarded
        ends, results = [], []
        for body, fixed in ((then, true), (otherwise, false)):
            self.values, self.pinned, self.guarded = dict(before), pinned | fixed, guarded or varies
            results += self._run(body)
            ends.append(self.values)
        self.pinned, self.guarded = pinned, guarded
        for symbol in self.origins.effects([*then, *otherwise]).writes:
            a, b = (end.get(symbol, Poly()) for end in ends)
            # Either of two values that follow the indices alike, such as `i` and `i + n`, still follows them.
            self.values[symbol] = a if a == b else a + self._fresh(varies or self._varies(a - b))
            telling = self.indexes | {_ELSEWHERE}
            if a != b and telling.intersection(a.atoms) != telling.intersection(b.atoms):
                self._forget([symbol])
        self.left |= varies and contains([*then, *otherwise], (Jump, Return))
        return varies or self._varies(*results)

    def _loop(self, loop: Loop) -> None:
        self._run(loop.init)
        parts = [part for part in (loop.condition, *loop.body, loop.step) if part]
        changed = self.origins.effects(parts).writes
        counters: dict[Symbol, bool] = {}
        for node in walk(parts):
            if isinstance(node, Assign | Step) and isinstance(node.target, Var):
                symbol = node.target.symbol
                counters[symbol] = counters.get(symbol, True) and self._is_counting(node, changed)
        starts = {s: self.values.get(s, Poly()) for s, counts in counters.items() if counts}
        self._forget(changed)
        self.values.update({symbol: start + self._fresh(False) for symbol, start in starts.items()})
        self._run(parts)
        self._forget(changed)

    def _is_counting(self, change: Assign | Step, changed: frozenset[Symbol]) -> bool:
        """Whether it adds the same amount in every iteration."""
        if isinstance(change, Step):
            return True
        amount = Poly.of(change.value) - (0 if change.op else Poly.of(change.target))
        reads = self.origins.effects(amount.atoms).reads
        steady = reads.isdisjoint(changed) and not self._varies(*(self.values.get(s, Poly()) for s in reads))
        return change.op in ("", "+", "-") and steady

    def _divided(self, node: Partition | Singular) -> None:
        changed, recording = self.origins.effects(node).writes, self.recording
        around = any(node is outer for outer in self.nest)
        if around or recording:
            self._forget(changed)
            if isinstance(node, Partition) and around and (symbol := build.root(node.index)):
                self.indexes.update(self.values[symbol].atoms)
            self.recording |= node is self.nest[-1]
            self._run(node.body)
            self.recording = recording
        self._forget(changed)

    def _call(self, call: Call) -> Poly:
        function, effects = self.functions[call.callee], self.origins.effects(call)
        arguments = self._run(call.arguments)
        reads, apart = effects.reads, False
        if call.callee not in self.calling:
            for n, (parameter, given) in enumerate(zip(function.parameters, call.arguments, strict=False)):
                if self._leads_here(build.var(parameter)) and not self._leads_here(given):
                    arguments[n] += Poly.of(_ELSEWHERE)
                apart |= _is_elsewhere(arguments[n])
            self.values.update(zip(function.parameters, arguments, strict=False))
            match function.body:
                case (Return(Expr() as result),) if not contains(result, Call):
                    return self._value(result)
            if self.array in effects.writes or (apart and not self.writes):
                reads = NOTHING if apart else reads
                self.calling.add(call.callee)
                left = self.left
                self._run(function.body)
                self.left = left
                self.calling.remove(call.callee)
        self._read(reads)
        self._forget(effects.writes)
        return self._fresh(self._varies(*arguments, *(self.values.get(p, Poly()) for p in effects.reads)))

    def _leads_here(self, value: Expr) -> bool:
        return isinstance(value.type, ty.Pointer) and self.array in self.origins.pointees(value)


def _is_elsewhere(address: Poly) -> bool:
    return (_ELSEWHERE,) in address.terms
