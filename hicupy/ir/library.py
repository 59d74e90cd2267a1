"""The C library functions that exist on the device."""

from dataclasses import replace

from hicupy.ir import types as ty

_REAL_FUNCTIONS = {
    # One letter for the result, then one for each parameter: f real, i int, l long, q long long,
    # c complex; capitals are pointers.
    "ff": """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 exp10 expm1 fabs floor
        j0 j1 lgamma log log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh
        tgamma trunc y0 y1""",
    "fff": "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "ffff": "fma",
    "ffi": "ldexp scalbn",
    "ffl": "scalbln",
    "fif": "jn yn",
    "ffI": "frexp",
    "ffF": "modf",
    "fffI": "remquo",
    "vfFF": "sincos",
    "fS": "nan",
    "if": "ilogb",
    "lf": "lrint lround",
    "qf": "llrint llround",
    "fc": "creal cimag cabs carg",
    "cc": """conj cproj cexp clog csqrt csin ccos ctan csinh ccosh ctanh casin cacos catan
        casinh cacosh catanh""",
    "ccc": "cpow",
}
_OTHER_FUNCTIONS = {
    "ii": "abs __builtin_ffs",
    "il": "__builtin_ffsl __builtin_ffsll",
    "hh": "__builtin_bswap16",
    "uu": "__builtin_bswap32",
    "zz": "__builtin_bswap64",
    "ll": "labs",
    "qq": "llabs",
    "iu": "__builtin_popcount __builtin_clz __builtin_ctz __builtin_parity",
    "iz": """__builtin_popcountl __builtin_popcountll __builtin_clzl __builtin_clzll __builtin_ctzl
        __builtin_ctzll __builtin_parityl __builtin_parityll""",
    "VVVz": "memcpy memmove",
    "iVVz": "memcmp",
    "zS": "strlen",
    "iSS": "strcmp",
    "iSSz": "strncmp",
    "SSS": "strcpy strcat",
    "SSSz": "strncpy",
    "SSi": "strchr strrchr",
    "VViz": "memset memchr",
    "iS": "puts",
    "vSSuS": "__assert_fail",
}
# Written by the user in any real type, and answered in that type.
CLASSIFIERS = frozenset(
    f"__builtin_{name}"
    for name in """isnan isinf isinf_sign isfinite isnormal signbit fpclassify isgreater isgreaterequal isless
        islessequal islessgreater isunordered""".split()
)
# Those that CUDA lacks are in the device header.
_OURS = frozenset("memmove memcmp memchr strlen strcmp strncmp strcpy strncpy strcat strchr strrchr".split())


def _signature(letters: str, real: ty.Float) -> ty.Signature:
    types: dict[str, ty.Type] = {
        "f": real, "c": ty.Complex(real), "i": ty.INT, "u": ty.UINT, "l": ty.LONG, "q": ty.LLONG,
        "z": ty.ULONG, "v": ty.VOID, "s": ty.CHAR, "h": ty.USHORT,
    }  # fmt: skip
    result, *parameters = (ty.Pointer(types[c.lower()]) if c.isupper() else types[c] for c in letters)
    return ty.Signature(result, tuple(parameters))


SIGNATURES = {
    name + suffix: _signature(letters, real)
    for letters, names in _REAL_FUNCTIONS.items()
    for name in names.split()
    for suffix, real in (("", ty.DOUBLE), ("f", ty.FLOAT))
}
SIGNATURES |= {
    name: _signature(s, ty.DOUBLE) for s, names in _OTHER_FUNCTIONS.items() for name in names.split()
}
SIGNATURES["putchar"] = SIGNATURES["abs"]
SIGNATURES["printf"] = replace(SIGNATURES["puts"], variadic=True)

IMPURE = frozenset(("printf", "puts", "putchar", "__assert_fail"))


def device_name(name: str) -> str:
    """How device code spells a library function."""
    if name.startswith("__builtin_"):
        bare = name.removeprefix("__builtin_")
        return "hicupy::" + (bare if name in CLASSIFIERS else bare.replace("ll", "l"))
    signature = SIGNATURES[name]
    if any(isinstance(type, ty.Complex) for type in signature.parameters or ()):
        return "hicupy::" + name.removesuffix("f")
    return "hicupy::" + name if name in _OURS else name


# Their time grows with their first argument, so they must not be tried on a value that the program avoids.
UNBOUNDED = ("jn", "yn", "jnf", "ynf")
