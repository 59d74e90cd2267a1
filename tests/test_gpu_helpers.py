"""The shuffles and compare-and-swap loops that only a GPU runs, on a stand-in for its warps."""

from support import TESTS, succeed

from hicupy import tools


def test_groups_of_any_width_reduce_and_narrow_atomics_spare_their_neighbours(tmp_path):
    flags = ["-std=gnu++17", "-w", "-fno-strict-aliasing", "-I", tools.RUNTIME]
    succeed("c++", *flags, TESTS / "warps_on_host.cpp", "-o", tmp_path / "warps")
    assert succeed(tmp_path / "warps") == "ok\n"
