"""Whatever is done to a program, the answer is code that compiles or a diagnostic with a way out."""

import os
import re
import signal
from functools import cache
from pathlib import Path
from typing import NoReturn

from hicupy import tools
from hicupy.backends import toolchain
from hicupy.compiler import analyse
from hicupy.diagnostics import ProgramError
from hicupy.frontend.preprocess import preprocess

from .check import Checker, Failure, Outcome, attempted
from .dice import Dice
from .draft import Lines

EVERY_DIRECTIVE = Path(__file__).with_name("every_directive.c")
_MOST_SECONDS = 60
_PREFIX = "#pragma hicuda "
_WORD = re.compile(r"""->|\+\+|--|&&|\|\||<<|>>|[-+*/%&|^<>=!]=|"[^"]*"|\d[\w.]*|\w+|\S""")
_ODD = """{ } ; ? = ++ & ~ ... " ' # @ \\ 1.5 1e999 0x 08 99999999999999999999 2147483647 -1 0 1025 "text" L''
    sizeof int struct twice(n) g->flag (n=1) n++ ({n;}) (int){1} (void)0 *g *raw -p 1/0 1<<99 [[ ]] [*] [] ()
    __attribute__ __builtin_offsetof _Generic(n) __builtin_tgmath() __builtin_types_compatible_p é \0 /* //
    auto min && , [0] [1:0] [0:1][0:1] BLOCK __LINE__ main""".split()
_STATEMENTS = [
    "break;",
    "continue;",
    "return;",
    "if (0)",
    "while (0)",
    "for (;;)",
    "goto there; there:",
    "{}",
]


@cache
def _originals() -> list[str]:
    """The test programs that stand alone and are short, and so quick to translate."""
    texts = [
        os.fsdecode(path.read_bytes()) for path in sorted(EVERY_DIRECTIVE.parents[1].glob("programs/*/*.c"))
    ]
    texts = [text.replace("#include <stdio.h>", "int printf(const char *, ...);") for text in texts]
    return [text for text in texts if _PREFIX in text and '#include "' not in text and text.count("\n") < 60]


def _damage_words(dice: Dice, words: list[str], others: list[str]) -> None:
    at, word = dice.below(len(words)), dice.pick(_ODD if dice.chance(30) else others)
    match dice.below(8):
        case 0:
            del words[at:]
        case 1:
            del words[at]
        case 2:
            words.insert(at, word)
        case 3:
            words[at:at] = words[at : at + 1 + dice.below(6)]
        case 4:
            words[at] = word
        case _:  # the line may well still parse
            operands = [n for n, other in enumerate(words) if n > 1 and re.fullmatch(r"\w+", other)] or [at]
            names = [other for other in others if re.fullmatch(r"\w+", other)]
            words[dice.pick(operands)] = word if dice.chance(25) else dice.pick(names)


def _damage(dice: Dice, lines: Lines) -> None:
    places = [n for n, line in enumerate(lines) if line.startswith(_PREFIX) and line != _PREFIX] or [0]
    place = dice.pick(places)
    near = min(max(place + dice.below(13) - 6, 0), len(lines) - 1)
    around = _WORD.findall(" ".join(lines[max(place - 8, 0) : place + 8]).replace(_PREFIX, ""))
    match dice.below(12):
        case 0:
            del lines[place]
        case 1 | 2:
            lines.insert(near, lines.pop(place))
        case 3:
            lines.insert(near, lines[place])
        case 4:
            lines.insert(near, dice.pick(re.findall(f"{_PREFIX}.*", EVERY_DIRECTIVE.read_text())))
        case 5 if not lines[near].startswith("#") and (words := _WORD.findall(lines[near])):
            _damage_words(dice, words, around)
            lines[near] = " ".join(words)
        case 6:
            lines.insert(near, dice.pick(_STATEMENTS))
        case _ if words := _WORD.findall(lines[place].removeprefix(_PREFIX)):
            _damage_words(dice, words, around)
            lines[place] = _PREFIX + " ".join(words)


def damaged(dice: Dice) -> str:
    lines = (dice.pick(_originals()) if dice.chance(70) else EVERY_DIRECTIVE.read_text()).split("\n")
    for _ in range(dice.pick([1, 1, 1, 2, 3])):
        _damage(dice, lines)
    return "\n".join(lines)


def _give_up(*_: object) -> NoReturn:
    raise Failure("hang", f"no answer after {_MOST_SECONDS} seconds of work")


def _translate(text: str, checker: Checker, work: Path) -> str:
    tools.write_text(path := work / "program.c", text)
    try:  # as in every command, the host compiler has the first word
        tools.output(["cc", "-w", "-fsyntax-only", path])
        source = preprocess(str(path), ("cc",), [], [])
    except ProgramError:
        return "refused by cc"
    translation = analyse([source])
    for found in translation.report.diagnostics:
        if not found.hint or found.span.line < 1 or not found.render().startswith(f"{path}:"):
            raise Failure("unclear message", found.render())
    if translation.report.error_count:
        return "refused"
    for made in translation.generate():
        toolchain.compile_host(source, made.host, work / "host.o", "-fsyntax-only")
        if made.device:
            checker.compile_kernels(made.device.text, work / "kernels.o", "-fsyntax-only")
    return "accepted"


def answer(text: str, checker: Checker) -> Outcome:
    """Unless it fails, the outcome's detail says whether the program was accepted."""
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_SECONDS)
    try:
        return attempted(lambda work: Outcome(detail=_translate(text, checker, work)))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
