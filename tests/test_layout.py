"""Random structs and unions get the layout that cc gives them, on the host and in the device's C++."""

import random

import pytest
from support import Case, succeed

INTEGERS = {
    "_Bool": 1,
    "char": 8,
    "unsigned short": 16,
    "int": 32,
    "unsigned": 32,
    "long": 64,
    "enum small": 8,
}
OTHERS = ["float", "double", "double _Complex", "void *", "Loose", "Roomy", "long double"]
PRELUDE = """int printf(const char *, ...);
enum __attribute__((packed)) small { A, B };
typedef long Loose __attribute__((aligned(2)));
typedef struct { short s[4]; } Roomy __attribute__((aligned(8)));
"""


def attributes(rng):
    return rng.choice(
        [""] * 6 + ["__attribute__((packed))", f"__attribute__((aligned({1 << rng.randrange(6)})))"]
    )


def member(rng, name, records):
    """Returns the declaration, and whether the member can be given a number."""
    type = rng.choice([*INTEGERS, *INTEGERS, *OTHERS, *records[-3:]])
    if type in INTEGERS and rng.random() < 0.5:
        if rng.random() < 0.25:
            return f"{type} : {rng.choice([0, rng.randint(1, INTEGERS[type])])};", False
        return f"{type} {name} : {rng.randint(1, INTEGERS[type])} {attributes(rng)};", True
    length = rng.choice(["", "", "[3]"])
    return f"{type} {name}{length} {attributes(rng)};", type in INTEGERS and not length


def random_program(rng, count):
    """The kernel sets each integer member in turn, and reports where its bits land."""
    definitions, probes, records = [], [], []
    for number in range(count):
        record = f"{rng.choice(['struct'] * 3 + ['union'])} r{number}"
        members = [member(rng, f"m{n}", records) for n in range(rng.randint(1, 6))]
        text = f"{record} {{ {' '.join(text for text, _ in members)} char last; }} {attributes(rng)};"
        pack = rng.choice([0, 0, 0, 1, 2, 4])
        definitions.append(f"#pragma pack(push, {pack})\n{text}\n#pragma pack(pop)" if pack else text)
        names = [f"m{n}" for n, (_, settable) in enumerate(members) if settable] + ["last"]
        probes.append(f"out[n++] = sizeof({record}); out[n++] = _Alignof({record});")
        probes += [
            f"{{ {record} *r = zeroed(room); r->{name} = 1; out[n++] = set_bit(room); }}" for name in names
        ]
        records.append(record)
    body = "\n".join([PRELUDE, *definitions])
    return f"""{body}
static void *zeroed(char *room) {{ return __builtin_memset(room, 0, 1 << 16); }}
static int set_bit(char *room) {{ int n = 0; while (!(room[n / 8] >> n % 8 & 1)) n++; return n; }}
static int out[{9 * count}];
int main(void)
{{
#pragma hicuda kernel probe tblock(1) thread(1)
    int n = 0;
    _Alignas(32) char room[1 << 16];
    {" ".join(probes)}
#pragma hicuda kernel_end
    for (int i = 0; i < {9 * count}; i++) printf("%d\\n", out[i]);
    return 0;
}}
"""


@pytest.mark.parametrize("seed", [1, 2])
def test_members_lie_where_cc_puts_them(seed, tmp_path):
    path = tmp_path / "layout.c"
    path.write_text(random_program(random.Random(seed), 60))
    assert succeed("hicupy", "run", "--backend=cpu", "-O0", path) == Case(path).expected_output(tmp_path)
