"""Expand partitioned loops so that every thread reaches every barrier.

A thread with no iteration goes through the loop all the same, masked out of its work. It still runs
the *uniform* statements, those that give the same private values in every thread, so that it can
follow the loops and conditions around the barriers. Where one of those is not uniform, the mask
becomes *strict*: masked threads run nothing, and the block votes on whether a loop goes on.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from hicupy.analysis.flow import Flow
from hicupy.analysis.liveness import kernel_flow
from hicupy.analysis.origins import Origins, Places, declared_in
from hicupy.diagnostics import Refusal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.directives import Collective, Partition
from hicupy.ir.frozen import frozen
from hicupy.ir.kernel import Kernel
from hicupy.ir.nodes import (
    Assign,
    Binary,
    Block,
    Body,
    Builtin,
    Call,
    Declare,
    Eval,
    Expr,
    If,
    Index,
    Intrinsic,
    Jump,
    Label,
    Loop,
    Member,
    Node,
    Step,
    Stmt,
    StmtExpr,
    Switch,
    Symbol,
    Target,
    Var,
)
from hicupy.ir.tiles import COLLECTIVE, TileRef, TileStmt, TileStore, View
from hicupy.ir.traverse import contains, find, rewrite, symbols, targets_in, walk
from hicupy.passes.context import Context, geometry_of
from hicupy.passes.declarations import split_declaration
from hicupy.passes.rounds import Rounds, any_thread
from hicupy.passes.switches import as_branches


@frozen
class _State:
    uniform: Places
    masks: tuple[Expr, ...] = ()
    strict: bool = False
    # Targets that some threads have jumped to, while the others are still on their way.
    awaited: frozenset[Target] = frozenset()


def mask_idle_threads(kernel: Kernel, context: Context) -> Kernel:
    masker = _Masker(kernel)
    if not contains(kernel.body, COLLECTIVE):
        return replace(kernel, body=tuple(map(masker.alone, kernel.body)))
    given = frozenset(capture.symbol for capture in kernel.captures)
    return replace(kernel, body=masker.sequence(kernel.body, _State(given))[0])


class _Masker:
    def __init__(self, kernel: Kernel) -> None:
        self.origins, self.geometry = Origins(kernel), geometry_of(kernel)
        self.flags: dict[Target, Var] = {}
        # What is uniform at each jump that all threads take together.
        self.arrivals: dict[Target, list[Places]] = {}
        # The `first` of each loop whose threads go through its rounds in step.
        self.in_step: set[Symbol] = set()
        self.labels = {label.target for label in find(kernel.body, Label)}
        self.kernel = kernel
        # The variables that outlast the enclosing loops, which a thread with no iteration must not set.
        self.lasting: Places = frozenset()

    @cached_property
    def flow(self) -> Flow:
        return kernel_flow(self.kernel, self.origins)

    def _outlasting(self, loop: Partition) -> Places:
        written = self.origins.effects(loop.body).writes - self.origins.memory - declared_in(walk(loop))
        if not written or not self.flow.has(loop):
            return written
        return frozenset(symbol for symbol in written if self.flow.is_read(self.flow.after(loop), symbol))

    def flag(self, target: Target) -> Var:
        """True in a thread until it jumps to the target."""
        return self.flags.setdefault(
            target, build.var(build.temporary(f"before_{target.name}", ty.BOOL, const=False))
        )

    def mask(self, state: _State) -> Expr:
        return build.conjunction([*state.masks, *(self.flag(t) for t in self.flags if t in state.awaited)])

    def is_uniform(self, tree: Node | None, uniform: Places) -> bool:
        """Whether every thread may run it, and gets the same."""
        if tree is None:
            return True
        effects = self.origins.effects(tree)
        if effects.impure or effects.writes & self.origins.memory or contains(tree, (Builtin, Partition)):
            return False
        if effects.writes & self.lasting:
            return False
        return effects.reads - self.origins.memory - _set_first(tree) <= uniform

    def sequence(self, body: Body, state: _State) -> tuple[Body, _State]:
        result: list[Stmt] = []
        previous = None
        for statement in body:
            if contains(statement, COLLECTIVE):
                lowered, state = self._collective(statement, state)
                result += lowered
                previous = None
                continue
            mask = self.mask(state)
            open, masked, state = self._plain(statement, state)
            if previous == mask and masked and not build.constant(mask) and all(map(_is_bare, open)):
                assert isinstance(last := result.pop(), If)
                result += [*open, replace(last, then=last.then + masked)]
            else:
                result += [*open, *build.guarded(mask, masked, statement.span)]
            previous = mask if masked and not state.awaited else None
        return tuple(result), state

    def _plain(self, statement: Stmt, state: _State) -> tuple[Body, Body, _State]:
        """Divide a statement with no barrier in it: the part for all threads, and that under the mask."""
        own, written = targets_in(statement), self.origins.effects(statement).writes
        leaving = {jump.target for jump in find(statement, Jump)} - own
        for node in walk(statement):
            if isinstance(node, Jump) and node.target in leaving & self.labels:
                message = (
                    "beside barriers or shared tiles, a 'goto' cannot enter a block or another goto's loop"
                )
                raise Refusal("unsupported", node.span, message, "use 'if', 'break' or 'continue' instead")
        lowered = self.alone(statement)
        harmless = isinstance(statement, Declare) and _is_harmless(statement.value)
        if (harmless or not state.strict) and self.is_uniform(statement, state.uniform):
            certain = _set_first(statement) if isinstance(statement, Eval | Declare | Loop) else frozenset()
            for target in leaving:
                self.arrivals.setdefault(target, []).append(state.uniform)
            return (lowered,), (), replace(state, uniform=state.uniform | (certain & written))
        after = replace(state, uniform=state.uniform - written)
        if isinstance(lowered, Declare) and (harmless or build.constant(self.mask(state))) and not leaving:
            return (lowered,), (), after
        declaration, masked = split_declaration(lowered)
        open = (declaration,) if declaration else ()
        if not leaving:
            return open, masked, after
        skip = Target("skip")

        def note(node: Node) -> Node | Body:
            if isinstance(node, Jump) and node.target in leaving:
                return build.assign(self.flag(node.target), build.const(0), node.span), Jump(
                    skip, span=node.span
                )
            return node

        masked = (Block(rewrite(masked, note), skip, span=statement.span),)
        return open, masked, replace(after, strict=True, awaited=state.awaited | leaving)

    def alone(self, statement: Stmt) -> Stmt:
        return rewrite(
            statement,
            lambda n: Rounds(n, self.geometry).independent(n.body) if isinstance(n, Partition) else n,
        )

    def _collective(self, node: Stmt, state: _State) -> tuple[Body, _State]:
        match node:
            case TileStmt():
                return (self._tile(node, state),), state
            case Collective(body, agreed):
                written = self.origins.effects(body).writes
                uniform = state.uniform | written if agreed and not state.strict else state.uniform - written
                return body, replace(state, uniform=uniform)
            case Block(body, exit):
                body, after = self._until(exit, body, state)
                return (replace(node, body=body),), after
            case If():
                return self._if(node, state)
            case Loop():
                init, state = self.sequence(node.init, state)
                lowered, after = self._loop(replace(node, init=()), state)
                return (_with_init(init, lowered, node),), after
            case Partition():
                around = self.lasting
                self.lasting |= self._outlasting(node) if node.schedule and not node.schedule.full else set()
                lowered_loop = self._partition(node, state)
                self.lasting = around
                return lowered_loop
            case Switch():
                return self._collective(as_branches(node), state)
        return (node,), state

    def _tile(self, node: TileStmt, state: _State) -> Stmt:
        known = state.uniform.union(
            *(symbols(loop.index) for loop in node.loops if loop.schedule.first in self.in_step)
        )
        view = node.view
        if not self.is_uniform(_start(view), state.uniform):
            message = f"the threads of a block may not agree on which array '{node.tile.name}' is a tile of"
            raise Refusal(
                "unsupported", node.span, message, "name the array itself, with the offset in its bounds"
            )
        bounds = [*view.lows, *view.highs, *view.lengths]
        if isinstance(node, TileStore):
            bounds += [*node.to.lows, *node.to.lengths, _start(node.to)]
        boxed = all(
            self.is_uniform(bound, known) and (not state.strict or _is_harmless(bound)) for bound in bounds
        )
        return replace(node, mask=self.mask(state), boxed=boxed, strict=state.strict)

    def _until(self, target: Target | None, body: Body, state: _State) -> tuple[Body, _State]:
        """A body whose end is a target. There the threads that jumped join the others again."""
        if target is None:
            return self.sequence(body, state)
        self.arrivals[target] = []
        body, after = self.sequence(body, state)
        if target in after.awaited:
            body = (Declare(self.flag(target).symbol, build.const(1, ty.BOOL), span=body[0].span), *body)
        awaited = after.awaited - {target}
        return body, _State(
            after.uniform.intersection(*self.arrivals[target]),
            state.masks,
            state.strict or bool(awaited),
            awaited,
        )

    def _if(self, node: If, state: _State) -> tuple[Body, _State]:
        if not state.strict and self.is_uniform(node.condition, state.uniform):
            (then, one), (otherwise, other) = (
                self.sequence(node.then, state),
                self.sequence(node.otherwise, state),
            )
            joined = _State(
                one.uniform & other.uniform,
                state.masks,
                one.strict or other.strict,
                one.awaited | other.awaited,
            )
            return (replace(node, then=then, otherwise=otherwise),), joined
        taken = build.temporary("taken", ty.BOOL)
        test = Declare(
            taken,
            build.convert(build.conjunction([self.mask(state), node.condition]), ty.BOOL),
            span=node.span,
        )
        after = replace(state, uniform=state.uniform - self.origins.effects(node.condition).writes)
        result: Body = (test,)
        for body, condition in (
            (node.then, build.var(taken)),
            (node.otherwise, build.unary("!", build.var(taken))),
        ):
            body, after = self.sequence(body, replace(after, masks=(*state.masks, condition), strict=True))
            result += (Block(body, span=node.span),)
        return result, replace(after, masks=state.masks, strict=state.strict or bool(after.awaited))

    def _loop(self, node: Loop, state: _State) -> tuple[Stmt, _State]:
        uniform = state.uniform
        while not state.strict and self.is_uniform(node.condition, uniform):
            self.arrivals[node.exit] = []
            body, after = self._until(node.next, node.body, replace(state, uniform=uniform))
            if after.awaited:
                break
            if not uniform <= after.uniform:
                uniform &= after.uniform
            elif self.is_uniform(node.step, after.uniform):
                return replace(node, body=body), replace(
                    state, uniform=uniform.intersection(*self.arrivals[node.exit])
                )
            else:
                break
        return self._voted_loop(node, state)

    def _voted_loop(self, node: Loop, state: _State) -> tuple[Stmt, _State]:
        going, span = self.flag(node.exit), node.span
        uniform = state.uniform - self.origins.effects(node).writes
        leaving = {jump.target for jump in find(node, Jump)} - targets_in(node)
        for target in leaving:
            self.flag(target)
        inside = _State(uniform, state.masks, True, state.awaited | leaving | {node.exit})
        body, _ = self._until(node.next, node.body, inside)
        mask = self.mask(inside)
        test = Assign(
            ty.BOOL,
            going,
            build.convert(build.conjunction([mask, node.condition or build.const(1)]), ty.BOOL),
        )
        step = node.step and build.binary("&&", mask, Binary(ty.INT, ",", node.step, build.const(0)))
        loop = replace(node, condition=any_thread(test), step=step and build.cast(step, ty.VOID), body=body)
        after = _State(uniform, state.masks, state.strict or bool(leaving), state.awaited | leaving)
        return Block((Declare(going.symbol, build.const(1, ty.BOOL), span=span), loop), span=span), after

    def _partition(self, node: Partition, state: _State) -> tuple[Body, _State]:
        assert node.schedule and isinstance(node.index, Var)
        rounds, index = Rounds(node, self.geometry), node.index.symbol
        active = build.temporary(f"{index.name}_active", ty.BOOL)
        after = replace(state, uniform=state.uniform - self.origins.effects(node).writes)
        if state.strict or not all(
            self.is_uniform(e, state.uniform) for e in (node.start, node.step, node.schedule)
        ):
            self.in_step.discard(node.schedule.first)
            body, _ = self._until(node.next, node.body, _State(after.uniform, (build.var(active),), True))
            return (rounds.voted(self.mask(state), active, body),), after
        self.in_step.add(node.schedule.first)
        masks = state.masks if node.schedule.full else (*state.masks, build.var(active))
        uniform = state.uniform - {index} if node.over_thread else state.uniform | {index}
        while True:
            body, end = self._until(node.next, node.body, _State(uniform, masks))
            if uniform <= end.uniform:
                return (rounds.together(None if node.schedule.full else active, body),), replace(
                    state, uniform=uniform - {index}
                )
            uniform &= end.uniform


def _start(view: View) -> Expr:
    return view.base if isinstance(view.base.type, ty.Pointer) else build.address(view.base)


def _set_first(tree: Node) -> Places:
    """The variables that a statement is sure to set before it reads them."""
    found = {node.symbol for node in find(tree, Declare)}
    first = tree.init[0] if isinstance(tree, Loop) and tree.init else tree
    if isinstance(first, Eval) and isinstance(assign := first.expr, Assign) and not assign.op:
        if isinstance(assign.target, Var) and assign.target.symbol not in symbols(assign.value):
            found.add(assign.target.symbol)
    return frozenset(found)


def _is_bare(statement: Stmt) -> bool:
    """Whether a declaration can move up past other statements."""
    return isinstance(statement, Declare) and not symbols(statement.value)


def _is_harmless(value: Expr | None) -> bool:
    """Whether a thread with no iteration can compute it without a fault or an effect."""
    risky = (Index, Member, TileRef, Call, Intrinsic, Assign, Step, StmtExpr)
    return not any(
        isinstance(n, risky) or (isinstance(n, Binary) and n.op in "/%" and not build.constant(n.right))
        for n in walk(value)
    )


def _with_init(init: Body, loop: Stmt, original: Loop) -> Stmt:
    if isinstance(loop, Loop) and init == original.init:
        return replace(loop, init=init)
    return Block((*init, loop), span=original.span)
