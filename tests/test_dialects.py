"""Each compiler and standard expands the system headers into different C."""

import shutil

import pytest
from support import TESTS, succeed

needs_clang = pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")


@pytest.mark.parametrize(
    ("compiler", "flags", "name"),
    [
        ("cc", "-std=c99 -Os -D_XOPEN_SOURCE=700", "mathematics"),
        ("cc", "-std=c11 -funsigned-char -fshort-enums", "conversions"),
        pytest.param("clang", "-O2", "mathematics", marks=needs_clang),
        pytest.param("clang", "-O2 -D_FORTIFY_SOURCE=2", "library", marks=needs_clang),
    ],
)
def test_device_code_keeps_the_meaning_that_the_host_compiler_gives(compiler, flags, name, tmp_path):
    inputs = [TESTS / "programs" / "device_c" / f"{name}.c", "-w", *flags.split(), "-lm"]
    succeed(compiler, *inputs, "-o", tmp_path / "plain")
    succeed("hicupy", "cc", "--backend=cpu", "--host-cc", compiler, *inputs, "-o", tmp_path / "program")
    assert succeed(tmp_path / "program") == succeed(tmp_path / "plain")
