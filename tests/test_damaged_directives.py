"""Whatever is done to a directive, the answer is a translation or a diagnostic with a way out."""

import random
import re

import pytest

from hicupy.compiler import analyse
from hicupy.frontend.preprocess import Source, preprocess

PROGRAM = """
struct grid { int rows; float *data; unsigned flag : 1; };
enum { N = 32 };
typedef float Real;
float table[4], matrix[N][N];
int twice(int x) { return 2 * x; }
void update(struct grid *g, float *p, float **rows, void *raw, int n, double scale)
{
#pragma hicuda shape p[n] rows[n][N]
#pragma hicuda global alloc p[*] g->data[0:n-1] copyin
#pragma hicuda global alloc matrix[*][1:N-1] clear
#pragma hicuda constant copyin table[*]
#pragma hicuda kernel step tblock((n + 7) / 8, 2) thread(8) nowait
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (int i = 0; i < n; i++) {
#pragma hicuda shared alloc p[i-1:i+1] copyin(nobndcheck) p[i]
#pragma hicuda barrier
        g->data[i] = p[i] * table[i % 4] + matrix[1][1];
#pragma hicuda shared copyout p[i] to rows[0][i]
#pragma hicuda shared remove p
    }
#pragma hicuda singular
    matrix[0][1] = scale;
#pragma hicuda singular_end
#pragma hicuda kernel_end
#pragma hicuda global copyout matrix[0][1:4] to table[*]
#pragma hicuda constant remove table
#pragma hicuda global free p, g->data
}
"""
WORD = re.compile(r"->|\w+|\S")
PREFIX = "#pragma hicuda "
LINES = [line.removeprefix(PREFIX) for line in PROGRAM.splitlines() if line.startswith(PREFIX)]
ODD = """{ } ; ? = ++ & ~ ... " ' # @ \\ 1.5 1e999 0x 08 99999999999999999999 -1 0 "text" L''
    sizeof int struct Real raw twice twice(n) scale flag g->flag (n=1) n++ ({n;})
    (int){1} (void)0 *g *raw -p 1/0 1<<99 [[ ]] [*] [] () __attribute__
    __builtin_offsetof _Generic(n) __builtin_tgmath() __builtin_types_compatible_p é"""
WORDS = sorted({word for line in LINES for word in WORD.findall(line)}) + ODD.split()


def damaged(rng, text):
    lines = text.split("\n")
    places = [n for n, line in enumerate(lines) if line.startswith(PREFIX)]
    place = rng.choice(places)
    words = WORD.findall(lines[place].removeprefix(PREFIX))
    at = rng.randrange(len(words))
    match rng.randrange(8):
        case 0:
            del words[at:]
        case 1:
            del words[at]
        case 2:
            words.insert(at, rng.choice(WORDS))
        case 3:
            lines.insert(rng.randint(places[0] - 7, places[-1] + 2), lines.pop(place))
            return "\n".join(lines)
        case _:
            operands = [n for n, word in enumerate(words) if n > 1 and word.isalnum()]
            words[rng.choice(operands or [at])] = rng.choice(WORDS)
    lines[place] = PREFIX + " ".join(words)
    return "\n".join(lines)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "update.c").write_text(PROGRAM)
    whole = preprocess(str(tmp_path / "update.c"), ("cc",), [], [])
    # The compiler's own macros would only slow each case down.
    return Source(whole.path, re.sub(r"(?m)^#define .*\n", "", whole.text), whole.compiler, whole.flags)


def test_the_undamaged_program_is_accepted(source):
    assert not analyse([source]).report.error_count


@pytest.mark.parametrize("seed", [1, 2])
def test_damage_draws_a_diagnostic_or_is_harmless(seed, source):
    rng, refused = random.Random(seed), 0
    for _ in range(100):
        translation = analyse([Source(source.path, damaged(rng, source.text), source.compiler, source.flags)])
        for found in translation.report.diagnostics:
            assert found.hint and found.render().startswith(f"{source.path}:") and found.span.line > 0
        if translation.report.error_count:
            refused += 1
        else:
            assert translation.generate()[0].device
    assert refused > 50
