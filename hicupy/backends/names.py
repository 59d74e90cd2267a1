"""The user's names, changed only where C++, CUDA or another variable already has them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

RESERVED = frozenset(
    """alignas alignof and and_eq asm bitand bitor bool catch char8_t char16_t char32_t class compl
    concept const_cast consteval constexpr constinit co_await co_return co_yield decltype delete
    dynamic_cast explicit export false friend inline mutable namespace new noexcept not not_eq nullptr
    operator or or_eq private protected public reinterpret_cast requires static_assert static_cast
    template this thread_local throw true try typeid typename typeof using virtual wchar_t xor xor_eq
    threadIdx blockIdx blockDim gridDim warpSize hicupy main assert errno stdin stdout stderr offsetof
    unix linux alloca strdupa strndupa math_errhandling issubnormal iszero isascii toascii be16toh
    htobe16 be32toh htobe32 le16toh htole16 le32toh htole32 be64toh htobe64 le64toh htole64
    assert_perror NULL NAN INFINITY
    auto break case char const continue default do double else enum extern float for goto if int long
    register restrict return short signed sizeof static struct switch typedef union unsigned void
    volatile while""".split()
)
_RESERVED_FORMS = re.compile(r"__|_[A-Z]|_to(?:lower|upper)|hicupy_|HICUPY_|cuda|(?:is|to)[a-z]+_l_*$")


@cache
def legal(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]", lambda other: f"_{ord(other[0]):x}", name)
    # `class_` moves on too, so that it does not meet `class`.
    taken = name.rstrip("_") in RESERVED or _RESERVED_FORMS.match(name)
    return name + "_" if taken else name


class Names:
    """Nested scopes in which nothing hides anything else."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._visible = set(taken)
        # Each name comes with its owner, and the name that the owner has outside the scope.
        self._scopes: list[list[tuple[str, object, str]]] = [[]]
        self._given: dict[object, str] = {}
        self._next_suffix: dict[str, int] = {}
        self.used: set[str] = set()

    def declare(self, owner: object, wanted: str) -> str:
        name = stem = legal(wanted)
        while name in self._visible:
            self._next_suffix[stem] = self._next_suffix.get(stem, 1) + 1
            name = f"{stem}_{self._next_suffix[stem]}"
        self._visible.add(name)
        self._scopes[-1].append((name, owner, self._given.get(owner, name)))
        self.used.add(name)
        self._given[owner] = name
        return name

    def __getitem__(self, owner: object) -> str:
        return self._given[owner]

    def __contains__(self, owner: object) -> bool:
        return owner in self._given

    @contextmanager
    def scope(self) -> Iterator[None]:
        self._scopes.append([])
        suffixes = dict(self._next_suffix)
        yield
        for name, owner, outside in reversed(self._scopes.pop()):
            self._visible.remove(name)
            self._given[owner] = outside
        self._next_suffix = suffixes


def c_string(data: bytes) -> str:
    """A literal that holds exactly these bytes."""
    named = {ord("\n"): "\\n", ord("\t"): "\\t", ord('"'): '\\"', ord("\\"): "\\\\"}
    text = "".join(named.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}") for byte in data)
    return '"' + text.replace("??", "?\\?") + '"'
