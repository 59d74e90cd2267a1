"""What the tests of the commands and of real builds share."""

import shutil

import pytest
from support import TESTS

# What the program in project/ prints, as does plain cc's build of it.
TOTAL = f"{sum(5 + 3 * item + 1 for item in range(100))}\n"

SQUARES = r"""#include <stdio.h>
#define N 40
int main(void)
{
    int a[N], i;
#pragma hicuda kernel square tblock(2) thread(N / 2)
#pragma hicuda loop_partition over_tblock over_thread
    for (i = 0; i < N; i++) a[i] = i * i;
#pragma hicuda kernel_end
    printf("%d\n", a[N - 1]);
    return 0;
}
"""
LAST_SQUARE = "1521\n"


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


def enter_project(folder, monkeypatch):
    """Work in a copy of project/, with squares.c beside it, on the cpu back end."""
    shutil.copytree(TESTS / "project", folder, dirs_exist_ok=True)
    (folder / "squares.c").write_text(SQUARES)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HICUPY_BACKEND", "cpu")
    for name in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS"):
        monkeypatch.delenv(name, raising=False)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
