"""Find the `reduction` clause that a loop could have."""

from __future__ import annotations

from hicupy.analysis.origins import Origins
from hicupy.analysis.update_forms import Form, Forms, Term
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Partition
from hicupy.ir.forms import bare
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Eval, Expr, If, Loop, Stmt, Symbol
from hicupy.ir.traverse import walk

_CLAUSES = {"fmin": "min", "fmax": "max", "raise": "||"}


def updates_in(loop: Loop | Partition, kernel: Kernel, origins: Origins) -> list[tuple[Stmt, Form]]:
    forms = Forms(origins, {function.symbol: function for function in kernel.functions})
    found, covered = list[tuple[Stmt, Form]](), set[int]()
    for node in walk(loop.body):
        if id(node) not in covered and isinstance(node, Eval | If):
            if form := forms.of_test(node) if isinstance(node, If) else forms.of_expression(node.expr):
                found.append((node, form))
                covered.update(map(id, walk(node)))
    return found


def reduces(place: Symbol, loop: Loop | Partition, kernel: Kernel, origins: Origins) -> str | None:
    """The operator, if the loop uses the place only to update it with that one."""
    ops, covered = set[str](), set[int]()

    def uses(effects_of: list[Expr]) -> bool:
        effects = origins.effects(effects_of)
        return place in effects.reads | effects.writes

    for statement, form in updates_in(loop, kernel, origins):
        if origins.places(form.location) != {place}:
            continue
        parts = [
            build.address(form.location),
            *(t.value for t in form.terms),
            *filter(None, [form.condition]),
        ]
        if uses(parts) or not all(_commutes(term, form.location.type) for term in form.terms):
            return None
        ops |= {term.op for term in form.terms}
        covered.update(map(id, walk(statement)))
    others = (node for node in walk(loop, skip=lambda node: id(node) in covered) if isinstance(node, Expr))
    if len(ops) != 1 or any(uses([node]) for node in others):
        return None
    return _CLAUSES.get(op := ops.pop(), op)


def clause_hint(symbol: Symbol, name: str, loop: Partition | None, kernel: Kernel, origins: Origins) -> str:
    operator = loop and reduces(origins.place_of(symbol), loop, kernel, origins)
    return "for a sum or the like, " * (not operator) + f"add 'reduction({operator or '+'}: {name})'"


def _commutes(term: Term, type: ty.Type) -> bool:
    """Wrapping commutes with these operators. Rounding to an integer does not, nor narrowing one."""
    if term.op in ("&&", "||", "raise"):
        return isinstance(type, ty.Int)
    if term.op in ("min", "max"):
        # Rounding keeps the order, so a `float` may take the largest of some `double`s.
        rounds = isinstance(type, ty.Float) and isinstance(term.value.type, ty.Float)
        return rounds or (
            isinstance(type, ty.Int | ty.Float) and type in (term.value.type, bare(term.value).type)
        )
    if isinstance(type, ty.Float):
        return isinstance(term.value.type, ty.Float)
    return isinstance(type, ty.Int) and type != ty.BOOL and isinstance(term.value.type, ty.Int)
