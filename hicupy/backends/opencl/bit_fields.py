"""OpenCL has no bit-fields. A struct keeps their bytes in arrays, and helpers read and write the bits."""

from dataclasses import replace
from functools import cache

from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    Aggregate,
    Assign,
    Const,
    Declare,
    Eval,
    Expr,
    Intrinsic,
    Member,
    Node,
    Step,
    StmtExpr,
)
from hicupy.ir.traverse import map_children


@cache
def runs_of(record: ty.Record) -> tuple[ty.Field, ...]:
    """An array for each run of bytes that hold bit-fields. Initialisers number them after the fields."""
    runs: list[range] = []
    for field in sorted(record.fields or (), key=lambda field: field.offset):
        if field.bits:
            start, stop = field.offset, field.offset + (field.first_bit + field.bits + 7) // 8
            if runs and start <= runs[-1].stop:
                start, stop = runs[-1].start, max(stop, runs.pop().stop)
            runs.append(range(start, stop))
    return tuple(ty.Field(f"hicupy_bits{run.start}", ty.Array(ty.UCHAR, len(run)), run.start) for run in runs)


def _run_of(record: ty.Type, field: ty.Field) -> ty.Field:
    assert isinstance(record, ty.Record)
    return [run for run in runs_of(record) if run.offset <= field.offset][-1]


def _first_byte(member: Member) -> Expr:
    run = _run_of(member.base.type, member.field)
    return build.address(build.index(Member(run.type, member.base, run), member.field.offset - run.offset))


def _bits(action: str, field: ty.Field, *arguments: Expr) -> Expr:
    return Intrinsic(field.type, f"hicupy::{action}_bits<{field.first_bit}, {field.bits}>", arguments)


def lower_bit_fields(node: Node) -> Node:
    """Goes through a whole tree."""
    match node:
        case (
            Assign(target=Member(field=ty.Field(bits=int())) as member)
            | Step(target=Member(field=ty.Field(bits=int())) as member)
        ):
            return _updated(node, map_children(member, lower_bit_fields))
    match node := map_children(node, lower_bit_fields):
        case Member(field=ty.Field(bits=int()) as field):
            return _bits("get", field, _first_byte(node))
        case Aggregate(ty.Record() as record) if runs_of(record):
            return _initialised(node, record)
    return node


def _updated(node: Assign | Step, member: Member) -> Expr:
    field, span = member.field, node.span
    op, value = (
        (node.op[0], build.lift(1)) if isinstance(node, Step) else (node.op, lower_bit_fields(node.value))
    )
    assert isinstance(value, Expr)
    if not op:
        return _bits("set", field, _first_byte(member), value)
    placed, place = build.bind("bits", _first_byte(member), span)
    read, old = build.bind("previous", _bits("get", field, place), span)
    changed = build.binary(op, build.convert(old, build.as_value(member).type), value)
    stored = _bits("set", field, place, build.convert(changed, field.type))
    if isinstance(node, Step) and not node.prefix:
        return StmtExpr(field.type, (*placed, *read, Eval(stored)), old, span=span)
    return StmtExpr(field.type, (*placed, *read), stored, span=span)


def _initialised(aggregate: Aggregate, record: ty.Record) -> Expr:
    """Constants go into the bytes, so that a static table stays one. Other values are set afterwards."""
    fields, given, number = record.fields or (), dict[int, Expr](), 0
    own, later = build.var(build.temporary("initial", record, const=False)), []
    for position, value in zip(aggregate.positions, aggregate.values, strict=True):
        if (field := fields[position]).bits is None:
            given[position] = value
        elif isinstance(value, Const):
            number |= value.value % (1 << field.bits) << 8 * field.offset + field.first_bit
        else:
            later.append(Eval(_bits("set", field, _first_byte(Member(field.type, own, field)), value)))
    for position, run in enumerate(runs_of(record), len(fields)):
        data = number.to_bytes(record.size, "little")[run.offset :][: ty.size_of(run.type)]
        if any(data):
            given[position] = Aggregate(run.type, tuple(range(len(data))), tuple(map(build.const, data)))
    aggregate = replace(aggregate, positions=tuple(given), values=tuple(given.values()))
    return StmtExpr(record, (Declare(own.symbol, aggregate), *later), own) if later else aggregate
