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


class RuleFile(NamedTuple):
    """The user's rewrite rules, preprocessed. `headers` are the user's files that it includes."""

    path: str
    text: str
    headers: tuple[str, ...] = ()


class Steering(NamedTuple):
    """`entries` are those of the file `tuning` that concern this source, at most one for each kernel."""

    disabled: tuple[str, ...] = ()
    tuning: str = ""
    entries: tuple[Entry, ...] = ()
    rule_files: tuple[RuleFile, ...] = ()

    @property
    def files(self) -> list[str]:
        """Those that the source's object depends on."""
        rules = (path for file in self.rule_files for path in (file.path, *file.headers))
        return list(dict.fromkeys(filter(None, (self.tuning, *rules))))


def from_json(fields: list[Any]) -> Steering:
    """Older objects have no rule files."""
    disabled, tuning, listed, *rules = fields
    files = (RuleFile(path, text, tuple(headers)) for given in rules for path, text, headers in given)
    entries = (
        entry._replace(choices=tuple(Choice(knob, tuple(sizes), line) for knob, sizes, line in entry.choices))
        for entry in (Entry(*entry) for entry in listed)
    )
    return Steering(tuple(disabled), tuning, tuple(entries), tuple(files))
