"""What an object file carries for the link: its preprocessed source, and a mark.

The source is in a section that linkers leave out of programs and shared libraries. The mark, which
they keep, is a hash and a back end. Both are found by searching the bytes, whatever holds them.
"""

from __future__ import annotations

import base64
import binascii
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hicupy import tools
from hicupy.backends.targets import Target
from hicupy.diagnostics import ProgramError
from hicupy.frontend.preprocess import Source

_MARK = re.compile(rb"hicupy-unit-1:([0-9a-f]{8}):([a-z]*):([01]);")
_PAYLOAD = re.compile(rb"hicupy-source-1:([0-9a-f]{8}):([A-Za-z0-9+/=]*);")
_ARCHIVE, _THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
_HEADER_BYTES = 60


@dataclass(frozen=True)
class Mark:
    """`backend` is empty for a file that needs no runtime. A deferred one is compiled again at the link."""

    key: str
    backend: str
    deferred: bool


def _sections(source: Source, target: Target | None, deferred: bool) -> dict[str, str]:
    fields = {"path": source.path, "text": source.text, "compiler": source.compiler, "flags": source.flags}
    packed = zlib.compress(json.dumps(fields | {"arch": target.arch if target else ""}).encode(), 1)
    return {
        ".hicupy.source": f"hicupy-source-1:{source.key}:{base64.b64encode(packed).decode()};",
        ".hicupy.mark": f"hicupy-unit-1:{source.key}:{target.backend if target else ''}:{deferred:d};",
    }


def embed(path: Path, source: Source, target: Target | None, deferred: bool, work: Path) -> None:
    if not path.is_file() or not path.read_bytes().startswith(b"\x7fELF"):  # LLVM bitcode has no sections
        return
    options = []
    for name, contents in _sections(source, target, deferred).items():
        tools.write_text(work / name, contents)
        options += ["--add-section", f"{name}={work / name}"]
    tools.output(
        ["objcopy", *options, "--set-section-flags", ".hicupy.source=readonly,exclude", path.absolute()]
    )


def assembly(source: Source, target: Target) -> str:
    """The same sections for `-S`. Kernels are no part of assembly text, so the link compiles them."""
    sections = zip(_sections(source, target, deferred=True).items(), ("e", ""), strict=True)
    return "".join(
        f'\t.section {name},"{flags}"\n\t.ascii "{contents}"\n' for (name, contents), flags in sections
    )


def contents(path: Path, work: Path) -> bytes:
    """A thin archive only names its members, so it is read as an ordinary one."""
    data = path.read_bytes()
    if not data.startswith(_THIN_ARCHIVE):
        return data
    (whole := work / "whole.a").unlink(missing_ok=True)
    tools.output(["ar", "qc", whole, *tools.output(["ar", "t", path.absolute()]).splitlines()])
    return whole.read_bytes()


def is_archive(data: bytes) -> bool:
    return data.startswith(_ARCHIVE)


def marks(data: bytes) -> list[Mark]:
    return [
        Mark(key.decode(), backend.decode(), deferred == b"1")
        for key, backend, deferred in _MARK.findall(data)
    ]


def sources(data: bytes, path: Path) -> Iterator[tuple[Source, str]]:
    """Each source, with the GPU architecture that was asked for it."""
    for _, packed in _PAYLOAD.findall(data):
        try:
            fields = json.loads(zlib.decompress(base64.b64decode(packed)))
        except (binascii.Error, zlib.error) as error:
            raise ProgramError(f"hicupy: error: {path} is damaged; build it again") from error
        yield (
            Source(fields["path"], fields["text"], tuple(fields["compiler"]), tuple(fields["flags"])),
            fields["arch"],
        )


def replace_units(data: bytes, rebuilt: Mapping[str, Path], path: Path, output: Path) -> None:
    """Write a copy of an object or archive, with the rebuilt objects in place of the old."""

    def renewed(member: bytes) -> bytes:
        keys = [mark.key for mark in marks(member)]
        if rebuilt.keys().isdisjoint(keys):
            return member
        if len(keys) > 1:
            raise ProgramError(
                f"hicupy: error: {path} joins several files, and a kernel reaches across them; link their own objects"
            )
        return rebuilt[keys[0]].read_bytes()

    if not is_archive(data):
        output.write_bytes(renewed(data))
        return
    pieces, position = [_ARCHIVE], len(_ARCHIVE)
    while header := data[position : position + _HEADER_BYTES]:
        size = int(header[48:58])
        member = renewed(data[position + _HEADER_BYTES : position + _HEADER_BYTES + size])
        position += _HEADER_BYTES + size + size % 2
        if header[:16].rstrip() not in (b"/", b"/SYM64/"):  # the index is made afresh
            pieces += [header[:48], b"%-10d`\n" % len(member), member, b"\n" * (len(member) % 2)]
    output.write_bytes(b"".join(pieces))
    tools.output(["ar", "s", output])
