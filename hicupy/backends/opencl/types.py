"""C types in OpenCL C, with the layout that the host gives them."""

import math
import re
from dataclasses import replace

from hicupy.backends import cxx_types, names
from hicupy.backends.opencl.bit_fields import runs_of
from hicupy.backends.opencl.spaces import GLOBAL
from hicupy.ir import types as ty

_SCALARS = "bool char uchar short ushort int uint long ulong half float double quad".split()
VECTORS = frozenset(f"{name}{lanes}" for name in _SCALARS for lanes in ("", 2, 3, 4, 8, 16))
# OpenCL's own words, and those of its functions and macros that kernels use outside helpers.
WORDS = VECTORS | frozenset(
    """global local constant private generic kernel read_only write_only read_write uniform pipe vec_step
    size_t ptrdiff_t intptr_t uintptr_t event_t sampler_t queue_t ndrange_t clk_event_t reserve_id_t
    image1d_t image1d_array_t image1d_buffer_t image2d_t image2d_array_t image2d_depth_t
    image2d_array_depth_t image3d_t barrier get_local_id get_local_size get_group_id get_num_groups
    get_global_id CLK_LOCAL_MEM_FENCE CLK_GLOBAL_MEM_FENCE""".split()
)
# Extensions' macros, and the types that later versions and drivers declare.
_TAKEN_FORMS = re.compile(r"cl(es|k)?_|dev_(image|sampler)_t|memory_(order|scope)|image\dd\w*_t")
_SPELLINGS = {"long long": "long", "unsigned long long": "unsigned long", "hicupy::Bounds": "ulong2"}


class Names(names.Names):
    def declare(self, owner: object, wanted: str) -> str:
        return super().declare(owner, wanted + "_" * bool(_TAKEN_FORMS.match(wanted)))


class Types(cxx_types.Types):
    STATIC_ASSERT, OFFSETOF = "_Static_assert", "__builtin_offsetof"

    def __init__(self, puns: bool) -> None:
        """If the kernel `puns`, whatever a pointer leads to may alias, as under -fno-strict-aliasing."""
        super().__init__()
        self.puns, self.aliasing = puns, dict[str, str]()
        self.tags = Names(WORDS)
        self.complex_parts: set[str] = set()

    def member_name(self, name: str) -> str:
        return names.legal(name) + "_" * bool(name.rstrip("_") in WORDS or _TAKEN_FORMS.match(name))

    def declaration(self, type: ty.Type, name: str = "", const_target: bool = False, space: str = "") -> str:
        """`space` is where the declared object itself lies."""
        match type:
            case ty.Pointer(target):
                if isinstance(target, ty.Signature) or (
                    isinstance(target, ty.Foreign) and target.name not in VECTORS
                ):
                    target = ty.VOID
                if self.puns:
                    target = self._aliasing(target)
                name = "*" + f"{space} {name}".strip()
                own = f"({name})" if isinstance(target, ty.Array) else name
                return self.declaration(target, own, space=(type.space or GLOBAL) + " const" * const_target)
            case ty.Array(element, length):
                self.require(element)
                return self.declaration(element, f"{name}[{length or 0}]", space=space)
            case ty.Complex(part):
                self.complex_parts.add(part.name)
                base = f"hicupy_complex_{part.name}"
            case _:
                base = super().declaration(type)
        return f"{space} {_SPELLINGS.get(base, base)} {name}".strip()

    def _aliasing(self, type: ty.Type) -> ty.Type:
        if isinstance(type, ty.Array):
            return replace(type, element=self._aliasing(type.element))
        if not isinstance(type, ty.Int | ty.Float) or type.size == 1:
            return type
        plain = self.declaration(type)
        return ty.Foreign(self.aliasing.setdefault(plain, "hicupy_any_" + plain.replace(" ", "_")), type.size)

    def _is_spelt_out(self, record: ty.Record) -> bool:
        return bool(record.pack) or any(member.bits is not None for member in record.fields or ())

    def _placed(self, record: ty.Record) -> list[str]:
        lines, end = [], 0
        members = [*(member for member in record.fields or () if member.bits is None), *runs_of(record)]
        for member in sorted(members, key=lambda member: member.offset):
            lines += [f"char hicupy_gap{end}[{member.offset - end}]"] * (member.offset > end)
            lines.append(
                self._member(replace(member, aligned=math.gcd(member.offset, record.align), packed=True))
            )
            end = max(end, member.offset + (ty.size_of(member.type) or 0))
        left = record.size - (0 if record.union else end)
        return lines + [f"char hicupy_room[{left}]"] * bool(left)

    def _attributes_of(self, record: ty.Record) -> str:
        return " __attribute__((may_alias))" * self.puns

    def render(self) -> list[str]:
        pairs = (
            f"typedef struct {{ {part} re, im; }} hicupy_complex_{part};"
            for part in sorted(self.complex_parts)
        )
        aliasing = (f"typedef {old} __attribute__((may_alias)) {new};" for old, new in self.aliasing.items())
        return [*aliasing, *pairs, *super().render()]
