"""Named sections of objects, shared libraries and archives. Only headers are read: cuBLAS is gigabytes."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ELF, ARCHIVE, THIN_ARCHIVE = b"\x7fELF\x02\x01", b"!<arch>\n", b"!<thin>\n"  # 64-bit, little-endian
MEMBER_HEADER_BYTES = 60
_SECTION = struct.Struct("<I20xQQI20x")  # name, offset, size, link
_IN_FIRST_SECTION = 0xFFFF

Bytes = bytes | mmap.mmap


@contextmanager
def mapped(path: Path) -> Iterator[Bytes]:
    with path.open("rb") as file:
        if not path.stat().st_size:
            yield b""
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data


def members(archive: Bytes) -> Iterator[tuple[int, int]]:
    """The start and size of each. A damaged header ends the list, and is the linker's to report."""
    start = len(ARCHIVE) + MEMBER_HEADER_BYTES
    while (digits := archive[start - 12 : start - 2].strip()).isdigit():
        yield start, (size := int(digits))
        start += size + size % 2 + MEMBER_HEADER_BYTES


def sections(data: Bytes, start: int = 0) -> dict[str, slice]:
    """Where each section of the ELF file at `start` lies in `data`; nothing for any other kind of file."""
    if data[start : start + len(ELF)] != ELF:
        return {}
    try:
        table, count, names_index = struct.unpack_from("<Q12xHH", data, start + 40)
        # A file with very many sections keeps these two numbers in its first one.
        _, _, many, far_index = _SECTION.unpack_from(data, table := start + table)
        headers = list(_SECTION.iter_unpack(data[table : table + (count or many) * _SECTION.size]))
        _, offset, size, _ = headers[far_index if names_index == _IN_FIRST_SECTION else names_index]
        names = data[start + offset : start + offset + size].decode("latin-1")
        return {
            names[name : names.index("\0", name)]: slice(start + offset, start + offset + size)
            for name, offset, size, _ in headers
        }
    except (struct.error, IndexError, OverflowError, ValueError):
        return {}
