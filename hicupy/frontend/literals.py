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


def character(text: str, char: ty.Int, span: Span) -> Expr:
    data = _unescape(text[text.index("'") + 1 : -1])
    if not text.startswith("'") and (len(data) != 1 or "\\x" in text or data[0] > 127):
        raise unsupported(span, "a wide character constant")
    value = char.wrap(data[0]) if len(data) == 1 else ty.INT.wrap(int.from_bytes(data))
    return Const(ty.INT, value, span=span)


def string(parts: list[str], char: ty.Int, span: Span) -> Expr:
    if not all(part.startswith(('"', 'u8"')) for part in parts):
        raise unsupported(span, "a wide string")
    data = b"".join(_unescape(part[part.index('"') + 1 : -1]) for part in parts)
    return String(ty.Array(char, len(data) + 1), data, span=span)
