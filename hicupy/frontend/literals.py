"""The values and types of C's numbers, characters and strings."""

import os
import re

from hicupy.diagnostics import Refusal, Span
from hicupy.ir import types as ty
from hicupy.ir.nodes import Const, Expr, Intrinsic, Real, String

_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)(u?l{0,2}|l{1,2}u)", re.IGNORECASE)
_FLOATING = re.compile(
    r"(0x[\da-f]*\.?[\da-f]*p[+-]?\d+|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)([ij]?)([fl]?)([ij]?)", re.IGNORECASE
)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([\da-fA-F]+)|u([\da-fA-F]{4})|U([\da-fA-F]{8})|(.))", re.DOTALL)
_NUMERIC_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[\da-fA-F]+)")
_WIDE = {"L": ty.INT, "u": ty.USHORT, "U": ty.UINT}
_NAMED = dict(zip(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))


def unsupported(span: Span, what: str) -> Refusal:
    return Refusal("unsupported", span, what, "write it in plain C")


def number(text: str, span: Span) -> Expr:
    if integer := _INTEGER.fullmatch(text):
        digits, suffix = integer[1], integer[2].lower()
        decimal = not digits.startswith("0")
        value = int(digits, 0 if decimal or not digits.isdigit() else 8)
        candidates = [ty.INT, ty.UINT, ty.LONG, ty.ULONG, ty.LLONG, ty.ULLONG][2 * suffix.count("l") :]
        for type in candidates:
            allowed = not type.signed if "u" in suffix else type.signed or not decimal
            if allowed and value <= type.max:
                return Const(type, value, span=span)
        return Const(ty.ULLONG, ty.ULLONG.wrap(value), span=span)
    floating = _FLOATING.fullmatch(text)
    if not floating:
        raise unsupported(span, f"the number '{text}'")
    digits, suffix = floating[1], floating[3].lower()
    if suffix == "l" and (floating[2] or floating[4]):
        raise unsupported(span, "'long double'")
    if suffix == "l":
        return Real(ty.LONG_DOUBLE, text, span=span)
    part = ty.FLOAT if suffix else ty.DOUBLE
    real = Real(part, digits + ".0" * digits.isdigit() + suffix, span=span)
    if floating[2] or floating[4]:
        return Intrinsic(ty.Complex(part), "hicupy::imaginary", (real,), span=span)
    return real


def _unescape(body: str) -> bytes:
    def value(escape: re.Match[bytes]) -> bytes:
        octal, hexadecimal, short, long, other = escape.groups()
        if short or long:
            return chr(min(int(short or long, 16), 0x10FFFF)).encode(errors="replace")
        if other:
            return bytes([_NAMED.get(other[0], other[0])])
        return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF])

    return _ESCAPE.sub(value, os.fsencode(body))


def _wide_units(body: str, type: ty.Int) -> list[int]:
    """A numeric escape is one unit, whatever its value; other characters are UTF-16 or UTF-32."""
    units = []
    for n, piece in enumerate(_NUMERIC_ESCAPE.split(body.replace("\\\\", "\\134"))):
        if n % 2:
            units.append(int(piece[1:], 16) if piece[0] == "x" else int(piece, 8))
            continue
        data = _unescape(piece).decode(errors="replace").encode(f"utf-{8 * type.size}-le")
        units += memoryview(data).cast("H" if type.size == 2 else "I")
    return [type.wrap(unit) for unit in units]


def character(text: str, char: ty.Int, span: Span) -> Expr:
    prefix, body = text[:-1].split("'", 1)
    if wide := _WIDE.get(prefix):
        return Const(wide, _wide_units(body, wide)[-1], span=span)
    data = _unescape(body)
    value = char.wrap(data[0]) if len(data) == 1 else ty.INT.wrap(int.from_bytes(data))
    return Const(ty.INT, value, span=span)


def string(parts: list[str], char: ty.Int, span: Span) -> Expr:
    pieces = [part[:-1].split('"', 1) for part in parts]
    if wide := next((_WIDE[prefix] for prefix, _ in pieces if prefix in _WIDE), None):
        units = [unit for _, body in pieces for unit in _wide_units(body, wide)]
        data = b"".join(unit.to_bytes(wide.size, "little", signed=wide.signed) for unit in units)
        return String(ty.Array(wide, len(units) + 1), data, span=span)
    data = b"".join(_unescape(body) for _, body in pieces)
    return String(ty.Array(char, len(data) + 1), data, span=span)
