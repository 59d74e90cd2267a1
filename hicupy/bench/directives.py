"""Count the directives in a variant's source."""

import re

from hicupy.bench.suite import Recipe

_COMMENT_OR_STRING = re.compile(rb'/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_DIRECTIVE = re.compile(rb'^[ \t]*#[ \t]*pragma[ \t]+hicuda\b|\b_Pragma\s*\(\s*"\s*hicuda\b', re.MULTILINE)


def count_directives(recipe: Recipe) -> int | None:
    """In its source if that is C, or else in the C files beside it. A continued line counts once."""
    source = recipe.folder / recipe.source
    if recipe.peer or not source.is_file():
        return None
    files = [source] if source.suffix == ".c" else source.parent.glob("*.[ch]")
    texts = (_COMMENT_OR_STRING.sub(rb"\1", file.read_bytes()) for file in files if file.is_file())
    return sum(len(_DIRECTIVE.findall(text)) for text in texts) or None
