"""What an object file carries for the link: its preprocessed source, and a mark.

The source is in a section that linkers leave out of programs and shared libraries. The mark, which
they keep, is a hash and a back end.
"""

from __future__ import annotations

import base64
import binascii
import json
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hicupy import tools
from hicupy.backends import elf
from hicupy.backends.targets import Target
from hicupy.diagnostics import ProgramError
from hicupy.frontend.preprocess import Source

_SOURCE_SECTION, _MARK_SECTION = ".hicupy.source", ".hicupy.mark"
_MARK = re.compile(rb"hicupy-unit-1:([0-9a-f]{8}):([a-z]*):([01]);")
_PAYLOAD = re.compile(rb"hicupy-source-1:([0-9a-f]{8}):([A-Za-z0-9+/=]*);")


class Mark(NamedTuple):
    """`backend` is empty for a file that needs no runtime. A deferred one is compiled again at the link."""

    key: str
    backend: str
    deferred: bool
    lto: bool  # its object is for link-time optimisation, which drops the mark


class Binary(NamedTuple):
    """An object, archive or shared library, and what hicupy left in it."""

    path: Path
    is_archive: bool
    marks: list[Mark]

    @property
    def is_object(self) -> bool:
        """Only those carry their sources, outside an archive."""
        return not self.is_archive and any(_SOURCE_SECTION in sections for _, sections in _objects(self.path))


def fields_of(source: Source) -> dict[str, object]:
    fields = {"path": source.path, "text": source.text, "compiler": source.compiler, "flags": source.flags}
    return fields | {"folder": source.folder, "steering": source.has_directives and source.steering}


def source_of(fields: dict[str, Any]) -> Source:
    """Older objects have no folder or steering."""
    from hicupy.steering import from_json  # only a link needs it

    source = Source(fields["path"], fields["text"], tuple(fields["compiler"]), tuple(fields["flags"]))
    source.folder = fields.get("folder", "")
    if fields.get("steering"):
        source.steering = from_json(fields["steering"])
    return source


def sections_for(source: Source, target: Target | None, deferred: bool) -> dict[str, str]:
    packed = zlib.compress(
        json.dumps(fields_of(source) | {"arch": target.arch if target else ""}).encode(), 1
    )
    return {
        _SOURCE_SECTION: f"hicupy-source-1:{source.key}:{base64.b64encode(packed).decode()};",
        _MARK_SECTION: f"hicupy-unit-1:{source.key}:{target.backend if target else ''}:{deferred:d};",
    }


def embed(path: Path, sections: Mapping[str, str], work: Path) -> None:
    with elf.mapped(path) as data:
        if not elf.sections(data):  # LLVM bitcode, or 32-bit code, which no kernel can reach
            return
    options = []
    for name, contents in sections.items():
        tools.write_text(work / name, contents)
        options += ["--add-section", f"{name}={work / name}"]
    options += ["--set-section-flags", f"{_SOURCE_SECTION}=readonly,exclude"]
    tools.output(["objcopy", *options, path.absolute()])


def assembly(source: Source, target: Target) -> str:
    """The same sections for `-S`. Kernels are no part of assembly text, so the link compiles them."""
    sections = zip(sections_for(source, target, deferred=True).items(), ("e", ""), strict=True)
    return "".join(f'\t.section {name},"{flags}"\n\t.ascii "{text}"\n' for (name, text), flags in sections)


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(elf.ARCHIVE))


def _thin_members(path: Path) -> list[Path]:
    return [Path(name) for name in tools.output(["ar", "t", path.absolute()]).splitlines()]


def _objects(path: Path) -> Iterator[tuple[elf.Bytes, dict[str, slice]]]:
    if _magic(path) == elf.THIN_ARCHIVE:
        for member in _thin_members(path):
            yield from _objects(member)
        return
    with elf.mapped(path) as data:
        for start, _ in elf.members(data) if data[: len(elf.ARCHIVE)] == elf.ARCHIVE else [(0, 0)]:
            yield data, elf.sections(data, start)


def _marks(data: elf.Bytes, sections: dict[str, slice]) -> list[Mark]:
    if _MARK_SECTION not in sections:
        return []
    lto = any(name.startswith(".gnu.lto_") for name in sections)
    found = _MARK.findall(data[sections[_MARK_SECTION]])
    return [Mark(key.decode(), backend.decode(), deferred == b"1", lto) for key, backend, deferred in found]


def read(path: Path) -> Binary:
    marks = [mark for data, sections in _objects(path) for mark in _marks(data, sections)]
    return Binary(path, _magic(path) in (elf.ARCHIVE, elf.THIN_ARCHIVE), marks)


def sources(binary: Binary, keys: Collection[str]) -> Iterator[tuple[Source, str]]:
    """The sources with these keys, each with the GPU architecture that was asked for it."""
    for data, sections in _objects(binary.path):
        for key, packed in _PAYLOAD.findall(data[sections.get(_SOURCE_SECTION, slice(0))]):
            if key.decode() not in keys:
                continue
            try:
                fields = json.loads(zlib.decompress(base64.b64decode(packed)))
            except (binascii.Error, zlib.error) as error:
                raise ProgramError(f"hicupy: error: {binary.path} is damaged; build it again") from error
            yield source_of(fields), fields["arch"]


def replace_units(binary: Binary, rebuilt: Mapping[str, Path], output: Path) -> None:
    """Write a copy of an object or archive, with the rebuilt objects in place of the old."""

    def renewed(member: bytes) -> bytes:
        keys = [mark.key for mark in _marks(member, elf.sections(member))]
        if rebuilt.keys().isdisjoint(keys):
            return member
        if len(keys) > 1:
            problem = f"{binary.path} joins several files, and a kernel reaches across them"
            raise ProgramError(f"hicupy: error: {problem}; link their own objects")
        return rebuilt[keys[0]].read_bytes()

    if not binary.is_archive:
        output.write_bytes(renewed(binary.path.read_bytes()))
        return
    if thin := _magic(binary.path) == elf.THIN_ARCHIVE:
        tools.output(["ar", "qcS", output, *_thin_members(binary.path)])
    data, pieces = (output if thin else binary.path).read_bytes(), [elf.ARCHIVE]
    for start, size in elf.members(data):
        header, member = data[start - elf.MEMBER_HEADER_BYTES : start], renewed(data[start : start + size])
        if header[:16].rstrip() not in (b"/", b"/SYM64/"):  # the index is made afresh
            pieces += [header[:48], b"%-10d`\n" % len(member), member, b"\n" * (len(member) % 2)]
    output.write_bytes(b"".join(pieces))
    tools.output(["ar", "s", output])
