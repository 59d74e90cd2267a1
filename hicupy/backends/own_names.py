"""Keep a program's own `read` or `time` from standing in for the C library's.

The runtime and the device's driver call those functions, and a linker would give them the program's.
"""

import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from hicupy import tools

_OWN = ".own"
# A program that defines these means to replace them for everyone.
_REPLACEABLE = re.compile(r"_.*|.*(alloc|memalign).*|c?free|mcount")
_EXPORTING = {"-shared", "-r", "-rdynamic", "-Wl,-E", "-Wl,--export-dynamic", "-Wl,-export-dynamic"}
_IN_C_LIBRARY = re.compile(r"/lib[cm](\.so|\.a|-[\d.]+\.a)")


def set_apart(
    command: Sequence[str], objects: Collection[Path], compiler: Sequence[str], work: Path
) -> dict[Path, Path]:
    """Copies of the objects and archives with those names changed, or none if there is no need.

    `command` links the objects, without the runtime. A name stays if another of its inputs knows it.
    """
    if not objects or not _EXPORTING.isdisjoint(command):
        return {}
    own = {name for name, _ in _defined(r"\w", "--extern-only", *map(Path.absolute, objects))}
    shared = [
        (n, tag) for n, tag in _library_functions(compiler) if n in own and not _REPLACEABLE.fullmatch(n)
    ]
    names = {name for name, _ in shared}
    # A shared library asks for a version of the name, and still gets the program's.
    spellings = {name + ending for name, tag in shared for ending in ("", tag, _OWN)}
    while names:
        copies = _renamed(objects, names, work)
        mentioned, defined = _traced([copies.get(Path(word), word) for word in command], spellings, work)
        # A name that is given back may draw further members from an archive, so those go first.
        if not (staying := names & mentioned or {name for name in names if name + _OWN not in defined}):
            return copies
        names -= staying
    return {}


def link(
    compiler: Sequence[str],
    driver: Sequence[str],
    objects: Sequence[Path],
    libraries: Sequence[str],
    runtime: Sequence[str],
    program: Path,
) -> None:
    copies = set_apart([*driver, *map(str, objects), *libraries], objects, compiler, program.parent)
    inputs = (copies.get(path, path) for path in objects)
    tools.output([*driver, *inputs, *libraries, *runtime, "-o", program])


def _defined(kinds: str, option: str, *files: str | Path) -> list[tuple[str, str]]:
    """Each name, with the tag of its version."""
    listing = tools.capture(["nm", "-P", "--defined-only", option, *files]).stdout
    return re.findall(rf"(?m)^(\w+)@?(@\S+)? {kinds} ", listing)


def _library_functions(compiler: Sequence[str]) -> list[tuple[str, str]]:
    """Not its variables: old programs define `optind` to mean the library's."""
    asked = (tools.capture([*compiler, f"-print-file-name={name}"]) for name in ("libc.so.6", "libm.so.6"))
    return _defined("[TWi]", "--dynamic", *(done.stdout.strip() for done in asked))


def _traced(command: tools.Command, names: Collection[str], work: Path) -> tuple[set[str], set[str]]:
    """Those that the link's inputs mention, the C library aside, and those that they define."""
    options = ["-Wl,--unresolved-symbols=ignore-all", *(f"-Wl,-y,{name}" for name in names)]
    trial = Path(tempfile.mkdtemp(dir=work), "trial")
    done = tools.capture(["env", "LC_ALL=C", *command, *options, "-o", trial])
    lines = (line for line in (done.stdout + done.stderr).splitlines() if not _IN_C_LIBRARY.search(line))
    found = re.findall(r"(?m)(reference to|definition of) ([\w.]+)(?:@\S+)?$", "\n".join(lines))
    return {name for _, name in found}, {name for how, name in found if how == "definition of"}


def _renamed(objects: Collection[Path], names: Collection[str], work: Path) -> dict[Path, Path]:
    """Without what objcopy declines, such as a thin archive, which so counts as another input."""
    options, copies = [f"--redefine-sym={name}={name}{_OWN}" for name in names], {}
    for path in objects:
        copy = Path(tempfile.mkdtemp(dir=work), path.name)  # the linker's messages show its name
        if not tools.capture(["objcopy", *options, path.absolute(), copy]).returncode:
            copies[path] = copy
    return copies
