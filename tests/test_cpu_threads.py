"""The coroutines that processors other than x86-64 get."""

from support import TESTS, Case, succeed


def test_portable_coroutines_keep_barriers(tmp_path):
    source = TESTS / "programs/barriers/triangular_tiles.c"
    output = succeed("hicupy", "run", "--backend=cpu", "--host-cc", "cc -DHICUPY_PORTABLE_THREADS", source)
    assert output == Case(source).expected_output(tmp_path)
