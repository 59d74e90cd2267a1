"""Expressions as text. This is the one place that knows precedence."""

from __future__ import annotations

from collections.abc import Callable

from hicupy.backends.cxx_types import Types
from hicupy.backends.names import Names, c_string, legal
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import (
    AddressOf,
    Aggregate,
    Assign,
    Binary,
    Builtin,
    Call,
    Cast,
    Choice,
    CompoundLiteral,
    Const,
    Expr,
    Index,
    Intrinsic,
    Launched,
    Member,
    Real,
    Step,
    StmtExpr,
    String,
    Symbol,
    Unary,
    Var,
)

COMMA, ASSIGN, CHOICE, PREFIX, POSTFIX = 0, 1, 2, 13, 14
_LEVELS = ["||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
_PRECEDENCE = {op: CHOICE + 1 + n for n, ops in enumerate(_LEVELS) for op in ops.split()} | {",": COMMA}
_UNCLEAR = ("||", "|", "^", "&", "<<", ">>")  # readers expect brackets around their operands


class Expressions:
    NULL = "nullptr"
    SUFFIXES = {ty.INT: "", ty.UINT: "u", ty.LONG: "L", ty.ULONG: "UL", ty.LLONG: "LL", ty.ULLONG: "ULL"}

    def __init__(self, names: Names, types: Types) -> None:
        self.names, self.types = names, types
        self.functions: dict[Symbol, str] = {}
        self.statements: Callable[[StmtExpr], str] = str

    def text(self, expr: Expr, least: int = COMMA) -> str:
        self.types.require(expr.type.target if isinstance(expr.type, ty.Pointer) else expr.type)
        text, precedence = self._spell(expr)
        return text if precedence >= least else f"({text})"

    def converted(self, expr: Expr) -> str:
        """A value in a place that converts it, as an assignment or an argument does."""
        if isinstance(expr, Cast) and expr.implicit and isinstance(expr.type, ty.Int | ty.Float):
            if isinstance(expr.operand.type, ty.Int | ty.Float) or expr.type == ty.BOOL:
                expr = expr.operand
        if isinstance(expr, Const) and not isinstance(expr.type, ty.Int):
            return self.NULL
        if isinstance(expr, Const) and expr.type != ty.BOOL and abs(expr.value) <= ty.INT.max:
            return str(expr.value)
        return self.text(expr, ASSIGN)

    def _spell(self, expr: Expr) -> tuple[str, int]:
        match expr:
            case Const():
                return self._constant(expr)
            case Real(text=text) | Builtin(name=text):
                return text, POSTFIX
            case String(ty.Array(element), data):
                if element == ty.CHAR:
                    return c_string(data), POSTFIX
                prefix = {2: "u", 4: "U"}.get(ty.size_of(element) or 1)
                units = "".join(f"\\x{unit:x}" for unit in expr.units)
                literal = f'{prefix}"{units}"' if prefix else c_string(data)
                return f"({self.types.declaration(ty.Pointer(element))}){literal}", PREFIX
            case Var(symbol=symbol):
                return self.names[symbol], POSTFIX
            case Launched():
                return self.names[expr], POSTFIX
            case Index(base=base, starred=True) if isinstance(base.type, ty.Pointer):
                return "*" + self.text(base, PREFIX), PREFIX
            case Index(base=base, index=index):
                return f"{self.text(base, POSTFIX)}[{self._subscript(index)}]", POSTFIX
            case Member(base=Index(base=Expr(ty.Pointer()) as pointer, starred=True), field=field):
                return f"{self.text(pointer, POSTFIX)}->{self.types.member_name(field.name)}", POSTFIX
            case Member(base=base, field=field):
                return f"{self.text(base, POSTFIX)}.{self.types.member_name(field.name)}", POSTFIX
            case AddressOf():
                return self._address(expr)
            case Unary(op=op, operand=operand):
                text = self.text(operand, PREFIX)
                return op + (f"({text})" if text.startswith(op) and op == "-" else text), PREFIX
            case Binary():
                return self._binary(expr)
            case Assign(target=target, value=Aggregate() as value):
                return f"hicupy::assign({self.text(target, ASSIGN)}, {self.text(value)})", POSTFIX
            case CompoundLiteral(symbol=symbol, value=value):
                return f"hicupy::assign({self.names[symbol]}, {self.text(value, ASSIGN)})", POSTFIX
            case Assign(target=target, value=value, op=op):
                given = (
                    self.text(self._plain(value, target.type, op), ASSIGN) if op else self.converted(value)
                )
                return f"{self.text(target, PREFIX)} {op}= {given}", ASSIGN
            case Step(target=target, op=op, prefix=prefix):
                return (
                    (op + self.text(target, PREFIX), PREFIX)
                    if prefix
                    else (self.text(target, POSTFIX) + op, POSTFIX)
                )
            case Choice(condition=condition, then=then, otherwise=otherwise):
                tested, first = self.text(condition, CHOICE + 1), self.text(then, CHOICE + 1)
                return f"{tested} ? {first} : {self.text(otherwise, CHOICE)}", CHOICE
            case Cast():
                return self._cast(expr)
            case Call(callee=callee, arguments=arguments):
                return (
                    f"{self.functions[callee]}({', '.join([self.converted(a) for a in arguments])})",
                    POSTFIX,
                )
            case Intrinsic(name=name, arguments=arguments):
                return f"{name}({', '.join([self._argument(a) for a in arguments])})", POSTFIX
            case Aggregate():
                return self._aggregate(expr), POSTFIX
            case StmtExpr(ty.Record() | ty.Complex()):
                return f"hicupy::copied({self.statements(expr)})", POSTFIX
            case StmtExpr():
                return self.statements(expr), POSTFIX
        raise AssertionError(f"{type(expr).__name__} has no C++ spelling")

    def _constant(self, const: Const) -> tuple[str, int]:
        type, value = const.type, const.value
        if type == ty.BOOL:
            return "true" if value else "false", POSTFIX
        if not isinstance(type, ty.Int) or type not in self.SUFFIXES:
            return f"({self.types.declaration(type)}){value}", PREFIX
        if type.signed and value == type.min:
            return f"{value + 1}{self.SUFFIXES[type]} - 1", _PRECEDENCE["-"]
        return f"{value}{self.SUFFIXES[type]}", PREFIX if value < 0 else POSTFIX

    def _subscript(self, index: Expr) -> str:
        return self.converted(index) if isinstance(index, Const) else self.text(index)

    def _argument(self, argument: Expr) -> str:
        """No conversion is left out, since it chooses among overloads."""
        array = build.decayed(argument)
        if isinstance(array, String) and ty.size_of(ty.element_of(array.type)) == 1:
            return c_string(array.data)
        return self.text(argument, ASSIGN)

    def _address(self, expr: AddressOf) -> tuple[str, int]:
        operand, whole = expr.operand, build.holder(expr.operand)
        first = isinstance(operand, Index) and expr.decayed
        text = (
            self.text(operand.base, PREFIX)
            if isinstance(operand, Index) and first
            else "&" + self.text(operand, PREFIX)
        )
        if isinstance(whole, String) or (isinstance(whole, Var) and whole.symbol.volatile):
            return f"({self.types.declaration(expr.type)}){text}", PREFIX
        return text, POSTFIX if text.isidentifier() else PREFIX

    def _plain(self, operand: Expr, other: ty.Type, op: str) -> Expr:
        """Leave out a conversion that the operator would make anyway."""
        plain = operand
        if isinstance(operand, Cast) and isinstance(operand.operand.type, ty.Int | ty.Float):
            narrow_field = isinstance(operand.operand, Member) and operand.operand.field.bits is not None
            plain = operand if narrow_field else operand.operand
        elif (
            isinstance(operand, Const)
            and isinstance(operand.type, ty.Int)
            and 0 <= operand.value <= ty.INT.max
        ):
            plain = build.const(operand.value)
        if (
            plain is operand
            or not isinstance(other, ty.Int | ty.Float)
            or not isinstance(operand.type, ty.Int | ty.Float)
        ):
            return operand
        same = ty.common_type(plain.type, other) == operand.type == ty.common_type(operand.type, other)
        return plain if same and op not in ("<<", ">>", "&&", "||", ",") else operand

    def _binary(self, expr: Binary) -> tuple[str, int]:
        op, precedence = expr.op, _PRECEDENCE[expr.op]
        right = self._plain(expr.right, expr.left.type, op)
        left = self._plain(expr.left, right.type, op)
        sides = []
        for side, least in ((left, precedence), (right, precedence + 1)):
            unclear = (
                op in _UNCLEAR
                and isinstance(side, Binary)
                and side.op != op
                and (op != "||" or side.op == "&&")
            )
            null = isinstance(side, Const) and isinstance(side.type, ty.Pointer) and op in ("==", "!=")
            sides.append(self.NULL if null else self.text(side, PREFIX if unclear else least))
        return f"{sides[0]}{'' if op == ',' else ' '}{op} {sides[1]}", precedence

    def _cast(self, cast: Cast) -> tuple[str, int]:
        operand = cast.operand
        if isinstance(cast.type, ty.Record):
            return self._spell(operand)
        if isinstance(cast.type, ty.Float) and isinstance(operand, Const) and 0 <= operand.value < 1 << 24:
            return f"{operand.value}.0{'f' * (cast.type == ty.FLOAT)}", POSTFIX
        narrowed = (
            isinstance(operand.type, ty.Pointer) and isinstance(cast.type, ty.Int) and cast.type.size < 8
        )
        through = "(unsigned long)" if narrowed and cast.type != ty.BOOL else ""
        return f"({self.types.declaration(cast.type)}){through}{self.text(operand, PREFIX)}", PREFIX

    def _aggregate(self, aggregate: Aggregate) -> str:
        given = {
            position: self._part(value)
            for position, value in zip(aggregate.positions, aggregate.values, strict=True)
        }
        fields = aggregate.type.fields or () if isinstance(aggregate.type, ty.Record) else None
        if isinstance(aggregate.type, ty.Record) and fields and aggregate.type.union:
            return (
                "{"
                + "".join(f".{legal(fields[n].name)} = {text}" if n else text for n, text in given.items())
                + "}"
            )
        positions = range(max(given, default=-1) + 1)
        named = [
            n for n in positions if fields is None or not (fields[n].anonymous and fields[n].bits is not None)
        ]
        return "{" + ", ".join(given.get(n, "{}") for n in named) + "}"

    def _part(self, value: Expr) -> str:
        """Braces allow no narrowing, so conversions stay."""
        return self.converted(value) if isinstance(value, Const) else self.text(value, ASSIGN)
