"""Recognise the statements behind a race: those that `atomic` takes, and a test followed by a store."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise

from hicupy.analysis.origins import Origins
from hicupy.analysis.update_forms import Forms
from hicupy.checks.lowering import Checking
from hicupy.diagnostics import Span
from hicupy.ir import atomics, build
from hicupy.ir.directives import Atomic, Broken
from hicupy.ir.forms import unbraced
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import Assign, Block, Body, Const, Eval, Expr, If, Node, Stmt
from hicupy.ir.traverse import bodies_of, contains, find, walk
from hicupy.passes.atomics import lower_atomics
from hicupy.verify.spelling import as_written


def _uses_at(tree: Body | Node, location: Expr) -> set[Span]:
    return {node.span for node in walk(tree) if node == location}


def _candidates(kernel: Kernel) -> Iterator[Body]:
    """Pairs come first, since a value that is saved belongs with its update."""
    bodies = [kernel.body, *(function.body for function in kernel.functions)]
    statements = list(find(kernel.nodes(), Stmt))
    # The braces of a loop or a branch are not a statement that the user could put a directive before.
    inner = (node for block in statements if isinstance(block, Block) for node in block.body)
    yield from ((block,) for block in inner if isinstance(block, Block) and len(block.body) == 2)
    for body in (*bodies, *(body for statement in statements for body in bodies_of(statement))):
        yield from pairwise(body)
    yield from ((statement,) for statement in statements if isinstance(statement, Eval | If))


def atomic_form(sites: Collection[Span], checking: Checking) -> Body:
    """The statements that hold these accesses, if the compiler would make them one atomic operation."""
    for body in _candidates(kernel := checking.written):
        if not {node.span for node in walk(body)}.issuperset(sites):
            continue
        lowered = lower_atomics(replace(kernel, body=(Atomic(body),)), checking.context).body
        operations = [] if contains(lowered, Broken) else filter(atomics.is_atomic, walk(lowered))
        if any(_uses_at(body, build.deref(each.arguments[0])).issuperset(sites) for each in operations):
            return body
    return ()


def guarded_store(sites: Collection[Span], kernel: Kernel) -> tuple[If, Eval] | None:
    """`if (x ...) { x = e; ... }`, with these accesses among its uses of `x`."""
    for test in find(kernel.nodes(), If):
        for store in unbraced(test.then):
            match store:
                case Eval(Assign(target=x, op="")) if _uses_at(test.condition, x):
                    if _uses_at((test,), x).issuperset(sites):
                        return test, store
    return None


def kept_with_extreme(test: If, store: Eval, kernel: Kernel) -> tuple[str, list[str]] | None:
    """For `if (e > best) { best = e; where = i; }`, the operator and what else is set."""
    forms = Forms(Origins(kernel), {function.symbol: function for function in kernel.functions})
    form, names = forms.of_test(replace(test, then=(store,))), []
    for other in (statement for statement in unbraced(test.then) if statement is not store):
        match other:
            case Eval(Assign(target=target, value=value, op="")) if forms.is_pure(target, value):
                names += [] if isinstance(value, Const) else [as_written(target, kernel.paths)]
            case _:
                return None
    return (form.terms[0].op, names) if form and names and form.terms[0].op in ("min", "max") else None
