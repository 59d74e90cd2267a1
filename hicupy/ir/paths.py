"""Variables and their members as the user writes them."""

from hicupy.ir.nodes import AddressOf, Expr, Index, Member, Var


def spell(path: Expr) -> str:
    """A variable, or a way through its members, in C."""
    match path:
        case Var(symbol=symbol):
            return symbol.host_text or symbol.name
        case Member(field=member) if member.anonymous:
            return spell(path.base)
        case Member(base=base, field=member):
            while isinstance(base, Member) and base.field.anonymous:
                base = base.base
            return (
                f"{spell(base.base)}->{member.name}"
                if isinstance(base, Index)
                else f"{spell(base)}.{member.name}"
            )
        case Index(base=base):
            return f"(*{spell(base)})"
        case AddressOf(operand=operand):
            return spell(operand)
    raise AssertionError(f"{path} is not a path")
