"""The tuning file. Its format is released: see docs/tuning.md."""

from __future__ import annotations

import fcntl
import os
import re
from pathlib import Path

from hicupy import tools
from hicupy.diagnostics import ProgramError
from hicupy.steering import Choice, Entry

VERSION = 1
CPU = "cpu"  # the device of the cpu back end
_HEADER = f"hicupy tuning {VERSION}"
_MOST_BYTES = 16 << 20


def _refusal(path: Path, line: int, problem: str, way_out: str = "correct it") -> ProgramError:
    place = f"{path}:{line}:1"
    return ProgramError(f"{place}: error: {problem}\n{place}: note: {way_out}, or pass --no-tuning")


def _lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES or b"\0" in data:
        raise _refusal(path, 1, "this is not a tuning file", "name another")
    return data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").split("\n")


def _parse(path: Path, lines: list[str]) -> list[Entry]:
    said = [(n, text) for n, line in enumerate(lines, 1) if (text := line.strip()) and text[0] != "#"]
    number, first = said[0] if said else (1, "")
    if not (header := re.fullmatch(r"hicupy\s+tuning\s+([1-9][0-9]{0,8})", first)):
        raise _refusal(path, number, f"a tuning file starts with the line '{_HEADER}'")
    if int(header[1]) > VERSION:
        problem = f"this tuning file has version {header[1]}, and this hicupy reads up to version {VERSION}"
        raise _refusal(path, number, problem, "upgrade hicupy")
    entries: list[Entry] = []
    for number, text in said[1:]:
        word, value = (*text.split(None, 1), "")[:2]
        if word not in ("kernel", "file", "device", "fingerprint", "knob"):
            problem = f"expected kernel, file, device, fingerprint or knob, and found '{word[:40]}'"
            raise _refusal(path, number, problem)
        if not value:
            raise _refusal(path, number, f"'{word}' needs a value")
        if word == "kernel":
            entries.append(Entry(value, line=number))
        elif not entries:
            raise _refusal(path, number, f"'{word}' must follow a line 'kernel NAME'")
        else:
            entries[-1] = _with_field(entries[-1], word, value, path, number)
    return entries


def _with_field(entry: Entry, word: str, value: str, path: Path, line: int) -> Entry:
    if word != "knob":
        if getattr(entry, word):
            raise _refusal(path, line, f"kernel '{entry.kernel}' has '{word}' twice")
        return entry._replace(**{word: value})  # type: ignore[arg-type]
    name, *sizes = value.replace(",", " ").split() or [""]
    if not sizes or not all(re.fullmatch(r"-?[0-9]{1,18}", size) for size in sizes):
        raise _refusal(path, line, "a knob is a name and whole numbers, as in 'knob 1.threads 128'")
    if any(choice.knob == name for choice in entry.choices):
        raise _refusal(path, line, f"kernel '{entry.kernel}' has knob '{name}' twice")
    return entry._replace(choices=(*entry.choices, Choice(name, tuple(map(int, sizes)), line)))


def read(path: Path) -> list[Entry]:
    return _parse(path, _lines(path))


def name_in(path: Path, source: str) -> str:
    """What the tuning file calls a source, which stays true when their folder moves."""
    return os.path.relpath(os.path.realpath(source), os.path.realpath(path.parent))


def is_about(entry: Entry, path: Path, source: str) -> bool:
    return not entry.file or os.path.realpath(path.parent / entry.file) == os.path.realpath(source)


def _rendered(entry: Entry, comment: str) -> list[str]:
    fields = {name: getattr(entry, name) for name in ("file", "device", "fingerprint")}
    lines = [f"{name} {value}" for name, value in fields.items() if value]
    lines += [f"# {comment}"] * bool(comment)
    lines += [f"knob {choice.knob} {' '.join(map(str, choice.sizes))}" for choice in entry.choices]
    return [f"kernel {entry.kernel}", *(f"  {line}" for line in lines)]


def _extent(lines: list[str], entries: list[Entry], number: int) -> slice:
    """Up to the entry's last indented line or field. A comment after that is about what follows."""
    first = entries[number].line - 1
    stop = entries[number + 1].line - 1 if entries[number + 1 :] else len(lines)
    while not lines[stop - 1].strip() or lines[stop - 1].startswith("#"):
        stop -= 1
    return slice(first, stop)


def _updated(path: Path, lines: list[str], new: Entry, comment: str) -> list[str]:
    entries, lines, pending = _parse(path, lines), list(lines), _rendered(new, comment) * bool(new.choices)
    for number, old in reversed(list(enumerate(entries))):
        same_file = old.file and is_about(old, path, str(path.parent / new.file))
        if same_file and (old.kernel, old.device) == (new.kernel, new.device):
            place = _extent(lines, entries, number)
            blank = not pending and not lines[place.start - 1].strip()
            lines[place.start - blank : place.stop], pending = pending, []
            entries[number:] = [old._replace(line=place.start - blank + 1)]
    while not lines[-1].strip():
        lines.pop()
    return [*lines, *[""] * bool(pending), *pending]


def save(path: Path, entry: Entry, comment: str) -> bool:
    """Replace the entry for this kernel, file and device, or with no choices remove it.

    All other lines are kept. Returns whether the file changed.
    """
    path = Path(os.path.realpath(path))
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)  # `make -j` may tune two files of a folder at once
        except OSError:
            pass  # some network file systems have no locks
        lines = _lines(path) if path.exists() else [_HEADER]
        before, text = ("\n".join(some).rstrip() for some in (lines, _updated(path, lines, entry, comment)))
        if text != before:
            with tools.replacing(path) as written:
                tools.write_text(written, text + "\n")
        return text != before
    finally:
        os.close(folder)
