"""Types, from pycparser's declarators."""

from __future__ import annotations

import re
from itertools import groupby
from typing import TYPE_CHECKING

from pycparser import c_ast

from hicupy.diagnostics import Refusal
from hicupy.frontend.layout import lay_out
from hicupy.frontend.parser import Syntax
from hicupy.frontend.scope import Typedef
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Const

if TYPE_CHECKING:
    from hicupy.frontend.reader import Reader

_ALIGNED = re.compile(r"\b(?:__)?aligned(?:__)?\b\s*")
_PACKED = re.compile(r"\b(?:__)?packed(?:__)?\b")
_EXOTIC = re.compile(r"\b(?:__)?(vector_size|ext_vector_type|mode|scalar_storage_order|ms_struct)(?:__)?\b")
_MODE = re.compile(r"\b(?:__)?mode(?:__)?\s*\(\s*(?:__)?([A-Za-z]+)")
_MODES = {"QI": ty.SCHAR, "byte": ty.SCHAR, "HI": ty.SHORT, "SI": ty.INT, "DI": ty.LONG, "word": ty.LONG}
_LARGEST_ALIGNMENT = 16


class Declarators:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        # `struct s {...} a, b;` shares one definition among its declarators.
        self._defined: dict[int, ty.Type] = {}

    def type_of(self, node: Syntax) -> ty.Type:
        match node:
            case c_ast.Typename() | c_ast.Decl() | c_ast.Typedef():
                return self.type_of(node.type)
            case c_ast.TypeDecl():
                type = self.type_of(node.type)
                return (
                    ty.Foreign("_Atomic", ty.size_of(type) or 0) if "_Atomic" in (node.quals or ()) else type
                )
            case c_ast.PtrDecl():
                return ty.Pointer(self.type_of(node.type), self.qualifiers(node))
            case c_ast.ArrayDecl():
                element = self.type_of(node.type)
                if node.dim is None:
                    return ty.Array(element, None)
                length = self.reader.expressions.lenient(node.dim)
                return ty.Array(element, length.value if isinstance(length, Const) else length)
            case c_ast.FuncDecl():
                return self._signature(node)
            case c_ast.IdentifierType():
                return self._named(node.names)
            case c_ast.TypeOf(expr=c_ast.Typename()):
                return self.type_of(node.expr)
            case c_ast.TypeOf():
                return self.reader.expressions.lenient(node.expr, decay=False).type
            case c_ast.Struct() | c_ast.Union() | c_ast.Enum():
                if id(node) not in self._defined:
                    self._defined[id(node)] = (
                        self._enum(node) if isinstance(node, c_ast.Enum) else self._record(node)
                    )
                return self._defined[id(node)]
        return ty.Foreign("this type")

    def _named(self, words: list[str]) -> ty.Type:
        if "_Complex" in words:
            part = self._named([word for word in words if word != "_Complex"] or ["double"])
            if isinstance(part, ty.Float):
                return ty.Complex(part)
            size = ty.size_of(part) or 0
            return ty.Foreign(" ".join(words), 2 * size, size)
        if isinstance(meaning := self.reader.scope.names.get(words[0]), Typedef):
            return meaning.type
        if "double" in words:
            return ty.LONG_DOUBLE if "long" in words else ty.DOUBLE
        if "__int128" in words:
            return ty.Foreign("__int128", 16)
        simple: dict[str, ty.Type] = {
            "void": ty.VOID,
            "_Bool": ty.BOOL,
            "float": ty.FLOAT,
            "char": self.reader.char,
        }
        if len(words) == 1 and words[0] in simple:
            return simple[words[0]]
        by_length = (ty.INT, ty.LONG, ty.LLONG)[min(2, words.count("long"))]
        integer = ty.SCHAR if "char" in words else ty.SHORT if "short" in words else by_length
        return ty.unsigned(integer) if "unsigned" in words else integer

    def _signature(self, node: Syntax) -> ty.Type:
        result = self.type_of(node.type)
        declared = node.args.params if node.args else []
        if not declared or isinstance(declared[0], c_ast.ID):
            return ty.Signature(result, None)
        typed = [p for p in declared if not isinstance(p, c_ast.EllipsisParam)]
        parameters = tuple(ty.unsized(adjusted(self.type_of(p), self.qualifiers(p))) for p in typed)
        return ty.Signature(
            result, () if parameters == (ty.VOID,) else parameters, len(typed) < len(declared)
        )

    def _record(self, node: Syntax) -> ty.Type:
        tags, tokens = self.reader.scope.tags, self.reader.tokens
        record = (tags if node.decls is None else tags.maps[0]).get(node.name)
        if not isinstance(record, ty.Record):
            record = ty.Record(node.name or "", isinstance(node, c_ast.Union))
            if node.name:
                tags[node.name] = record
        if node.decls is None:
            return record
        extent = self.reader.parser.extent(node)
        attributes = self._own_attributes(extent)
        record.aligned, record.pack = self.alignment(attributes), tokens.packing_at(extent.stop - 1)
        if self.reader.layout_flag:
            record.flaw = f"'{self.reader.layout_flag}' changes its layout"
        members = [member for member in node.decls if isinstance(member, c_ast.Decl)]
        groups = groupby(members, self.reader.parser.extent)
        owned = [own for where, siblings in groups for own in self.attributes(list(siblings), where)]
        fields = []
        for number, (member, own) in enumerate(zip(members, owned, strict=True)):
            type = self.attributed(self.type_of(member), own)
            bits = build.constant(self.reader.expressions.lenient(member.bitsize)) if member.bitsize else None
            if member.bitsize and bits is None:
                record.flaw = "the width of a bit-field is not understood"
            if member.name or member.bitsize or (isinstance(type, ty.Record) and not type.tag):
                packed = bool(_PACKED.search(own + attributes))
                aligned = self.alignment(own, member)
                # A typedef's alignment replaces the type's own, upwards or downwards.
                if (inherited := self.typedef_alignment(member)) and not packed:
                    aligned = -1 if min(aligned, inherited) < 0 or member.bitsize else max(aligned, inherited)
                    packed = inherited < ty.align_of(type)
                name, qualifiers = member.name or f"unnamed_{number}", self.qualifiers(member)
                fields.append(ty.Field(name, type, 0, bits, aligned, packed, not member.name, 0, qualifiers))
        lay_out(record, fields)
        if exotic := _EXOTIC.search(attributes):
            record.flaw = f"it has the attribute '{exotic[1]}'"
        if record.aligned < 0 or any(member.aligned < 0 for member in fields):
            record.flaw = "its alignment is not understood"
        return record

    def _enum(self, node: Syntax) -> ty.Type:
        scope = self.reader.scope
        if node.values is None:
            return scope.tags.get(node.name, ty.UINT)
        values: list[int] = []
        for item in node.values.enumerators:
            value = build.constant(self.reader.expressions.lenient(item.value)) if item.value else None
            if item.value and value is None:
                return ty.Foreign("an enum with a value that is not understood")
            values.append(value if value is not None else values[-1] + 1 if values else 0)
            fits = ty.INT.min <= values[-1] <= ty.INT.max
            scope.names[item.name] = Const(ty.INT if fits else ty.ULONG, values[-1])
        packed = _PACKED.search(self._own_attributes(self.reader.parser.extent(node)))
        narrow = [ty.UCHAR, ty.SCHAR, ty.USHORT, ty.SHORT] if packed or self.reader.short_enums else []
        candidates = [*narrow, ty.UINT, ty.INT, ty.ULONG]
        type = next((t for t in candidates if t.min <= min(values) and max(values) <= t.max), ty.LONG)
        for item, value in zip(node.values.enumerators, values, strict=True):
            if not ty.INT.min <= value <= ty.INT.max:
                scope.names[item.name] = Const(type, value)
        if node.name:
            scope.tags[node.name] = type
        return type

    def _own_attributes(self, extent: range) -> str:
        """Those after the keyword or the closing brace belong to the type."""
        found = self.reader.tokens.attributes
        return found.get(extent.start + 1, "") + found.get(extent.stop, "")

    def attributes(self, declarators: list[Syntax], extent: range) -> list[str]:
        """For each declarator of a declaration: the attributes of the specifiers, and its own."""
        tokens = self.reader.tokens
        first_name = self.name_position(declarators[0])
        common, own, position = "", [""], extent.start
        while position < extent.stop:
            before = tokens.items[position - 1].type if position > extent.start else ""
            found = (
                "" if before in ("RBRACE", "STRUCT", "UNION", "ENUM") else tokens.attributes.get(position, "")
            )
            if position <= first_name:
                common += found
            else:
                own[-1] += found
            if tokens.items[position].type == "COMMA":
                own.append("")
            position = tokens.partner.get(position, position) + 1
        own += [""] * len(declarators)
        return [common + text for text in own[: len(declarators)]]

    def name_position(self, node: Syntax) -> int:
        inner = specifiers(node)
        return int(inner.coord.line) if isinstance(inner, c_ast.TypeDecl) and inner.coord else -1

    def attributed(self, type: ty.Type, attributes: str) -> ty.Type:
        exotic = _EXOTIC.search(attributes)
        if not exotic:
            return type
        if isinstance(type, ty.Int) and (mode := _MODE.search(attributes)) and mode[1] in _MODES:
            return _MODES[mode[1]] if type.signed else ty.unsigned(_MODES[mode[1]])
        if exotic[1] == "vector_size" and isinstance(type, ty.Int | ty.Float):
            if size := self._argument(attributes[exotic.end() :]):
                return ty.Foreign(f"{type.name} __attribute__((vector_size({size})))", size)
        return ty.Foreign(f"a type with the attribute '{exotic[1]}'")

    def alignment(self, attributes: str, node: Syntax = None) -> int:
        """The alignment asked for: 0 for none, and -1 if it is not understood."""
        asked: list[int | None] = [0]
        for found in _ALIGNED.finditer(attributes):
            rest = attributes[found.end() :]
            asked.append(self._argument(rest) if rest.startswith("(") else _LARGEST_ALIGNMENT)
        for given in getattr(node, "align", None) or ():
            if isinstance(given.alignment, c_ast.Typename):
                type = self.type_of(given.alignment)
                asked.append(self.typedef_alignment(given.alignment) or ty.align_of(type))
            else:
                asked.append(build.constant(self.reader.expressions.lenient(given.alignment)))
        return -1 if None in asked or -1 in asked else max(value or 0 for value in asked)

    def typedef_alignment(self, node: Syntax) -> int:
        return typedef.aligned if (typedef := self.typedef_of(node)) else 0

    def _argument(self, text: str) -> int | None:
        tokens = self.reader.tokens
        words = tokens.append(re.sub(r"(?m)^#.*|\n", " ", text), tokens.spans[0])
        try:
            return build.constant(self.reader.spelt(words.start + 1, tokens.partner[words.start]).expr)
        except (Refusal, KeyError):
            return None

    def typedef_of(self, node: Syntax) -> Typedef | None:
        """The typedef that a declared object, or its elements, are made of."""
        inner = node.type
        while isinstance(inner, c_ast.ArrayDecl):
            inner = inner.type
        if isinstance(inner, c_ast.TypeDecl) and isinstance(inner.type, c_ast.IdentifierType):
            meaning = self.reader.scope.names.get(inner.type.names[0])
            return meaning if isinstance(meaning, Typedef) else None
        return None

    def qualifiers(self, node: Syntax) -> frozenset[str]:
        """The qualifiers of the declared object itself, or of its elements."""
        inner = node.type
        while isinstance(inner, c_ast.ArrayDecl):
            inner = inner.type
        typedef = self.typedef_of(node)
        return frozenset(getattr(inner, "quals", None) or ()) | (
            typedef.qualifiers if typedef else frozenset()
        )


def specifiers(node: Syntax) -> Syntax:
    """The innermost part of a declarator, which holds its name."""
    inner = node.type
    while isinstance(inner, c_ast.PtrDecl | c_ast.ArrayDecl | c_ast.FuncDecl):
        inner = inner.type
    return inner


def adjusted(type: ty.Type, qualifiers: frozenset[str]) -> ty.Type:
    """A parameter declared as an array or a function is a pointer."""
    if isinstance(type, ty.Array):
        return ty.Pointer(type.element, qualifiers)
    return ty.Pointer(type) if isinstance(type, ty.Signature) else type
