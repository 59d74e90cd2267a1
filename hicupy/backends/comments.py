"""The comments of the user's files, which the preprocessor drops and a reader of the host C wants back."""

import re
from pathlib import Path

from hicupy.ir.frozen import frozen

_COMMENT = re.compile(r"""//[^\n]*|/\*(?s:.*?)\*/|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')""")
_CONTINUED = re.compile(r"(\\|\?\?/)\s*$", re.MULTILINE)
_OPENING = re.compile(r"\s*(#\s*\w+|\w+|\S)")


@frozen
class Remarks:
    """What stands in the lines above a line of code, and at its end."""

    opening: str
    above: str
    beside: str


def opening_of(line: str) -> str:
    return "".join(match[1].split()) if (match := _OPENING.match(line)) else ""


def read_remarks(file: str) -> dict[int, Remarks]:
    """By line number. Each is made of whole comments, so it can go anywhere without changing the program."""
    if not Path(file).is_file():
        return {}
    text = Path(file).read_text(encoding="utf-8-sig", errors="surrogateescape")
    blanked = _COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)
    lines, remarks, previous = text.split("\n"), {}, 0
    for index, code in enumerate(blanked.split("\n")):
        if not code.strip():
            continue
        above, beside = "\n".join(lines[previous:index]).lstrip("\n"), lines[index][len(code.rstrip()) :]
        remarks[index + 1] = Remarks(opening_of(code), _whole(above), _whole(beside).rstrip())
        previous = index + 1
    return remarks


def _whole(text: str) -> str:
    rest = _COMMENT.sub(lambda found: found[1] or "", text)
    return "" if rest.strip() or not text.strip() or _CONTINUED.search(text) else text
