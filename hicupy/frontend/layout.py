"""Struct and union layout by the System V rules, with GCC's `packed`, `aligned` and `#pragma pack`."""

from dataclasses import replace

from hicupy.ir import types as ty


def member_alignment(record: ty.Record, member: ty.Field) -> int:
    align = max(1 if member.packed else ty.align_of(member.type), member.aligned)
    return min(align, record.pack or align)


def lay_out(record: ty.Record, members: list[ty.Field]) -> None:
    """Give the members their offsets, and the record its size and alignment."""
    next_bit = end_bit = 0
    placed = []
    record.align = max(1, record.aligned)
    for member in members:
        size = 0 if ty.lengths_of(member.type)[:1] == [None] else ty.size_of(member.type)
        if size is None:
            record.flaw = f"the size of its member '{member.name}' is not a known constant"
            size = 0
        natural, align = ty.align_of(member.type), member_alignment(record, member)
        start = 0 if record.union else next_bit
        if member.bits is None:
            start = ty.round_up(start, 8 * align)
        else:
            start = ty.round_up(start, 8 * min(member.aligned, record.pack or member.aligned) or 1)
            if member.bits == 0 or not (member.packed or record.pack or _fits(start, member.bits, natural)):
                start = ty.round_up(start, 8 * natural)
        if member.bits is None or not member.anonymous:
            record.align = max(record.align, align)
        if member.bits and not member.anonymous and record.pack:  # the pragma overrides `packed` here
            record.align = max(record.align, min(natural, record.pack))
        next_bit = start + (8 * size if member.bits is None else member.bits)
        end_bit = max(end_bit, next_bit)
        placed.append(replace(member, offset=start // 8, first_bit=start % 8))
    record.fields = tuple(placed)
    record.size = ty.round_up(ty.round_up(end_bit, 8) // 8, record.align)


def _fits(start: int, bits: int, unit: int) -> bool:
    return start % (8 * unit) + bits <= 8 * unit
