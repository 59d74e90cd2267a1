"""C types in C++, with the layout that the host gives them."""

import math
from dataclasses import replace

from hicupy.backends.names import Names, legal
from hicupy.ir import types as ty


def _identity(type: ty.Type, whole: bool = True) -> object:
    """Each file has its own `struct s`; those that agree are one type."""
    match type:
        case ty.Record(fields=tuple() as fields) if whole:
            return (
                type.tag,
                type.size,
                type.align,
                tuple((f.name, f.offset, f.bits, _identity(f.type)) for f in fields),
            )
        case ty.Record():
            return type.tag
        case ty.Pointer(target):
            return "*", _identity(target, whole=False)
        case ty.Array(element, length):
            return length, _identity(element, whole)
    return None if isinstance(type, ty.Signature) else type


def _gap(bits: int) -> list[str]:
    """Unnamed bit-fields, which initialisers pass over."""
    return [f"unsigned long : {min(left, 64)}" for left in range(bits, 0, -64)]


class Types:
    STATIC_ASSERT, OFFSETOF = "static_assert", "offsetof"

    def __init__(self) -> None:
        self.tags = Names()
        self.members: set[str] = set()
        self._keys: dict[ty.Record, object] = {}
        self._records: dict[object, ty.Record] = {}
        self._definitions: dict[object, str] = {}

    def member_name(self, name: str) -> str:
        return legal(name)

    def declaration(self, type: ty.Type, name: str = "", const_target: bool = False) -> str:
        """`name` may come with qualifiers. With `const_target`, what a pointer leads to is const."""
        match type:
            case ty.Pointer(ty.Signature()):
                base = "hicupy::Function"
            case ty.Pointer(ty.Array() as target):
                return self.declaration(target, f"(*{name})", const_target)
            case ty.Pointer(ty.Pointer() as target) if const_target:
                return self.declaration(target, f"const *{name}")
            case ty.Pointer(target):
                return self.declaration(
                    ty.VOID if isinstance(target, ty.Foreign) else target, f"*{name}", const_target
                )
            case ty.Array(element, length):
                self.require(element)
                plain = const_target and not isinstance(ty.element_of(element), ty.Pointer)
                return self.declaration(element, f"{name}[{length or 0}]", plain)
            case ty.Record():
                base = self._record(type)
            case ty.Complex(part):
                base = f"hicupy::complex<{part.name}>"
            case ty.Int(name=base) | ty.Float(name=base) | ty.Foreign(name=base):
                pass
            case _:
                base = "void"
        return f"{'const ' * const_target}{base} {name}".rstrip()

    def _record(self, record: ty.Record) -> str:
        if record not in self._keys:
            key = _identity(record)
            if record.fields is None:
                key = next((k for k, known in self._records.items() if known.tag == record.tag), key)
            self._keys[record] = key
            if key not in self._records:
                self._records[key] = record
                self.tags.declare(key, record.tag or "unnamed")
        return f"{'union' if record.union else 'struct'} {self.tags[self._keys[record]]}"

    def require(self, type: ty.Type) -> None:
        """Have a type defined, after those that it holds."""
        record = ty.element_of(type)
        if not isinstance(record, ty.Record) or not ty.size_of(record):
            return
        name = self._record(record)
        if self._keys[record] in self._definitions:
            return
        fields = record.fields or ()
        for member in fields:
            self.require(member.type)
        if self._is_spelt_out(record):
            members, attributes = self._placed(record), _attributes(record.align, True)
        else:
            members, attributes = list(map(self._member, fields)), _attributes(record.aligned, False)
        attributes += self._attributes_of(record)
        lines = [f"{name} {{", *(f"    {member};" for member in members), f"}}{attributes};"]
        agreed = [f"sizeof({name}) == {record.size}"]
        agreed += [
            f"{self.OFFSETOF}({name}, {self.member_name(m.name)}) == {m.offset}"
            for m in fields
            if m.bits is None and m.offset
        ]
        lines.append(
            f"{self.STATIC_ASSERT}("
            + " &&\n              ".join(agreed)
            + ', "the host lays it out the same way");'
        )
        self._definitions[self._keys[record]] = "\n".join(lines)

    def _attributes_of(self, record: ty.Record) -> str:
        return ""

    def _is_spelt_out(self, record: ty.Record) -> bool:
        """nvcc and gcc disagree on `#pragma pack`, and on bit-fields that meet `packed` or `aligned`."""
        fields = record.fields or ()
        adjusted = any(member.packed or member.aligned for member in fields)
        return bool(record.pack) or (adjusted and any(member.bits is not None for member in fields))

    def _placed(self, record: ty.Record) -> list[str]:
        """Members for a packed struct, with every gap spelt out."""
        lines, end = [], 0
        for member in record.fields or ():
            if not (member.anonymous and member.bits is not None):
                start = 8 * member.offset + member.first_bit
                aligned = math.gcd(member.offset, record.align) if member.bits is None else 0
                lines += [*_gap(start - end), self._member(replace(member, aligned=aligned, packed=True))]
                end = max(end, start + (member.bits or 8 * (ty.size_of(member.type) or 0)))
        if not record.union:
            return lines + _gap(8 * record.size - end)
        return [*lines, f"char hicupy_room[{record.size}]"]

    def _member(self, member: ty.Field) -> str:
        name, type, aligned = self.member_name(member.name), member.type, member.aligned
        self.members.add(name)
        if isinstance(ty.element_of(type), ty.Foreign):  # only its room is needed
            type, aligned = (
                ty.Array(ty.CHAR, ty.size_of(type)),
                max(aligned, 0 if member.packed else ty.align_of(type)),
            )
        if member.bits is None:
            return self.declaration(type, name) + _attributes(aligned, member.packed)
        declared = self.declaration(type, "" if member.anonymous else name)
        return f"{declared} : {member.bits}{_attributes(aligned, member.packed)}"

    def render(self) -> list[str]:
        """Declarations for all that has been mentioned, then the definitions."""
        declared = [f"{self._record(record)};" for record in self._records.values()]
        return ["\n".join(declared), *self._definitions.values()] if declared else []


def _attributes(aligned: int, packed: bool) -> str:
    given = ["packed"] * packed + [f"aligned({aligned})"] * bool(aligned)
    return f" __attribute__(({', '.join(given)}))" if given else ""
