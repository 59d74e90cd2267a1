"""What the user tells the optimiser about one source file."""

from typing import Any, NamedTuple


class Choice(NamedTuple):
    """`line` is in the tuning file."""

    knob: str
    sizes: tuple[int, ...]
    line: int = 0


class Entry(NamedTuple):
    """One kernel's part of a tuning file. An empty `file`, `device` or `fingerprint` matches any."""

    kernel: str
    file: str = ""
    device: str = ""
    fingerprint: str = ""
    choices: tuple[Choice, ...] = ()
    line: int = 0


class Steering(NamedTuple):
    """`entries` are those of the file `tuning` that concern this source, at most one for each kernel."""

    disabled: tuple[str, ...] = ()
    tuning: str = ""
    entries: tuple[Entry, ...] = ()


def from_json(fields: list[Any]) -> Steering:
    disabled, tuning, listed = fields
    entries = (
        entry._replace(choices=tuple(Choice(knob, tuple(sizes), line) for knob, sizes, line in entry.choices))
        for entry in (Entry(*entry) for entry in listed)
    )
    return Steering(tuple(disabled), tuning, tuple(entries))
