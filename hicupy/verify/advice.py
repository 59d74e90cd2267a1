"""Advice on transfers that the run did not need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hicupy.ir import types as ty
from hicupy.verify.elements import Array, Event, place_of
from hicupy.verify.report import Remark


def size_text(bytes: float) -> str:
    for unit in ("bytes", "KiB", "MiB"):
        if bytes < 10_000:
            return f"{bytes:.0f} {unit}"
        bytes /= 1024
    return f"{bytes:.0f} GiB"


def advice_on(traffic: Sequence[Event], types: Sequence[ty.Type]) -> list[Remark]:
    """The largest waste comes first, and each array has one piece of advice for each place."""
    found = sorted((pair for event in traffic for pair in _advice(event, types)), key=lambda pair: -pair[0])
    once: dict[tuple[str, int, str | None], Remark] = {}
    for _, remark in found:
        once.setdefault((remark.file, remark.line, remark.variable), remark)
    return list(once.values())


def _advice(event: Event, types: Sequence[ty.Type]) -> Iterator[tuple[float, Remark]]:
    array, place, rounds = Array.read(event, types), place_of(event["site"]), event["rounds"]
    # The library reads text, and the compiler structs, in ways that are not seen.
    is_seen = isinstance(array.type, ty.Int | ty.Float) and array.size > 1
    unchanged, unused = event["unchanged"], event["unused"] * is_seen
    needless = max(unchanged, unused)
    if not needless or not array.ranges or (array.implicit and rounds == 1):
        return
    share = f"{needless} of {rounds} times" if rounds > 1 else ""
    moved = f"'{array.name}' is {'uploaded' if event['to_device'] else 'downloaded'}"
    if unchanged >= unused:
        words, way_out = (
            f"{moved} though it has not changed",
            "keep its copy, and move it only when it changes",
        )
    elif event["to_device"]:
        words, way_out = f"{moved} and no kernel reads what was sent", "allocate it without 'copyin'"
    else:
        words, way_out = (
            f"{moved} and no read by the host was seen",
            "copy it out only where the host needs it",
        )
    if array.implicit:
        way_out = f"give it a copy that outlasts the launch, with 'global alloc {array.spelt}'"
    wasted = event["bytes"] * needless / rounds
    text = f"{words} ({', '.join(filter(None, [share, size_text(wasted)]))}); {way_out}"
    yield wasted, Remark(place.file, place.line, text, array.name)
