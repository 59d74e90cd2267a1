"""How many iterations a counted loop has, and the index in each."""

from hicupy.analysis.ranges import interval
from hicupy.ir import build
from hicupy.ir import types as ty
from hicupy.ir.nodes import Const, Expr, Intrinsic


def index_at(start: Expr, step: Expr, iteration: Expr) -> Expr:
    """Unsigned arithmetic, so that the value past the last iteration does no harm."""
    assert isinstance(type := ty.promote(start.type), ty.Int)
    wrapping = ty.unsigned(type)
    start, iteration = build.cast(start, wrapping), build.cast(iteration, wrapping)
    if isinstance(step, Const) and step.value < 0:
        return build.binary("-", start, build.mul(iteration, build.const(-step.value, wrapping)))
    return build.add(start, build.mul(iteration, build.cast(step, wrapping)))


def signed_step(step: Expr, index: ty.Int, comparison: str) -> Expr:
    """A step in a signed type. Adding 255 to an `unsigned char` that counts down takes one away."""
    if not isinstance(step, Const):
        return build.cast(step, ty.INT if index.size <= 4 else ty.LONG)
    values = 1 << 8 * index.size
    rising = step.value % values < values // 2 if comparison == "!=" else comparison.startswith("<")
    return build.const(step.value % values - (0 if rising else values), ty.LONG)


def divide_up(count: Expr, parts: Expr) -> Expr:
    if isinstance(count, Const) and isinstance(parts, Const):
        return build.const(-(-count.value // parts.value))
    if build.constant(parts) == 1:
        return count
    return Intrinsic(ty.ULONG, "hicupy_divide_up", (build.cast(count, ty.ULONG), build.cast(parts, ty.ULONG)))


def integer_bound(comparison: str, bound: Expr) -> Expr:
    if not isinstance(bound.type, ty.Float):
        return bound
    rounding = "ceil" if comparison in ("<", ">=") else "floor"
    return build.cast(Intrinsic(ty.DOUBLE, rounding, (build.cast(bound, ty.DOUBLE),)), ty.LONG)


def count_trips(start: Expr, comparison: str, bound: Expr, step: Expr) -> tuple[Expr, int]:
    """The number of iterations, and the most that it can be."""
    assert isinstance(index := start.type, ty.Int)
    if comparison == "!=":
        up, down = (
            _steps(ty.unsigned(index), *ends)
            for ends in ((start, bound, step), (bound, start, build.unary("-", step)))
        )
        trips = build.choice(build.binary(">", step, 0), up, down)
        ordered = index.signed and index.size >= 4
        return trips, build.constant(trips) or (_widest(start, bound) if ordered else ty.unsigned(index).max)
    rising = comparison.startswith("<")
    bound = integer_bound(comparison, bound)
    assert isinstance(compared := ty.common_type(index, bound.type), ty.Int)
    start, bound = build.cast(start, compared), build.cast(bound, compared)
    low, high = (start, bound) if rising else (bound, start)
    stride = step if rising else build.unary("-", step)
    wide = ty.unsigned(compared)
    distance = build.sub(build.cast(high, wide), build.cast(low, wide))
    if comparison.endswith("="):
        some = build.add(_divide(distance, stride), 1)
    else:
        some = divide_up(distance, stride)
    trips = build.choice(
        build.binary("<=" if comparison.endswith("=") else "<", low, high),
        build.cast(some, wide),
        Const(wide, 0),
    )
    if isinstance(trips, Const):
        return trips, trips.value
    # A loop that ends stays within its index's range.
    least, most = interval(low)[0], interval(high)[1]
    most = min(most - least, index.max - index.min) // max(
        1, build.constant(stride) or 1
    ) + comparison.endswith("=")
    return trips, max(0, min(most, ty.unsigned(index).max))


def _divide(distance: Expr, stride: Expr) -> Expr:
    if isinstance(stride, Const) and stride.value > 0:
        return build.div(distance, build.cast(stride, distance.type))
    return Intrinsic(
        ty.ULONG, "hicupy_divide", (build.cast(distance, ty.ULONG), build.cast(stride, ty.ULONG))
    )


def _steps(type: ty.Int, low: Expr, high: Expr, stride: Expr) -> Expr:
    distance = build.cast(
        build.cast(build.sub(build.cast(high, type), build.cast(low, type)), type), ty.ULONG
    )
    return _divide(distance, stride)


def _widest(start: Expr, bound: Expr) -> int:
    (a, b), (c, d) = interval(start), interval(bound)
    assert isinstance(start.type, ty.Int)
    return min(max(d - a, b - c), ty.unsigned(start.type).max)
