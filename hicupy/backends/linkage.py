"""Let old C link with no flag, as `nvcc *.cu *.c` needs.

Such programs define a variable in a header, or have a plain `inline` function with no external definition.
The host compiler's symbol tables show which names these are, and each is made weak.
"""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from hicupy import tools
from hicupy.backends.toolchain import compile_host
from hicupy.frontend.preprocess import Source

_INLINE = re.compile(r"\b(?:__)?inline(?:__)?\b")
# Spent macros, and the forms of `inline` that mean the same in old and new C.
_HARMLESS = re.compile(
    r"^#define .*|\bstatic\s+(?:__)?inline"
    r"|\bextern __inline (?:__attribute__ \(\(__always_inline__\)\) )?__attribute__ \(\(__gnu_inline__\)\)"
)


def _has_plain_inline(text: str) -> bool:
    lines = (line for line in text.split("\n") if "inline" in line)
    return any(_INLINE.search(_HARMLESS.sub(" ", line)) for line in lines)


def _defined(source: Source, text: str, flags: list[str], work: Path) -> dict[str, str]:
    """Each external name that the text defines, with the letter that nm gives its kind."""
    compile_host(source, text, work / "unit.o", extra=["-O0", "-fcommon", *flags])
    listing = tools.output(["nm", "-P", "--defined-only", "--extern-only", work / "unit.o"])
    return dict(re.findall(r"(?m)^(\w+) (\w) ", listing))


def weak_declarations(texts: Mapping[Source, str]) -> dict[Source, str]:
    """The lines to put at the end of each host file."""
    inlining = {source for source, text in texts.items() if _has_plain_inline(text)}
    if len(texts) == 1 and not inlining:
        return dict.fromkeys(texts, "")
    old, new = {}, {}
    with tools.scratch() as work:
        for source, text in texts.items():
            old[source] = new[source] = _defined(source, text, [], work)
            if source in inlining:
                old[source] = _defined(source, text, ["-fgnu89-inline"], work)
    counts = Counter(name for names in new.values() for name in names)
    lines = {}
    for source in texts:
        tentative = [name for name, kind in new[source].items() if kind == "C" and counts[name] > 1]
        inline = [name for name in old[source] if not counts[name]]
        lines[source] = "".join(f"extern __typeof__({name}) {name};\n" for name in inline)
        lines[source] += "".join(f"#pragma weak {name}\n" for name in (*tentative, *inline))
    return lines
