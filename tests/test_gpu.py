"""What only a GPU, or the lack of one, can show."""

from support import TESTS, execute, needs_gpu, needs_nvcc, succeed

from hicupy.backends.targets import cuda_flags

RUN = ("hicupy", "run", "--backend=cuda", "-O2")


@needs_gpu
def test_an_array_of_more_than_four_billion_elements():
    assert succeed(*RUN, TESTS / "gpu/past_32_bits.c") == "0 of 4295967299 wrong\n"


@needs_gpu
def test_staged_transfers_move_exactly_their_sections():
    assert succeed(*RUN, TESTS / "gpu/staged_transfers.c") == "0 wrong\n"


@needs_gpu
def test_cublas_works_on_device_copies():
    assert succeed(*RUN, *cuda_flags()[0], TESTS / "gpu/with_cublas.c", "-lcublas") == "-1150 -1297 -1000 1\n"


@needs_gpu
def test_a_translated_folder_builds_and_runs(tmp_path):
    source = TESTS / "programs/data/lifetimes.c"
    succeed("hicupy", "translate", source, "-o", tmp_path / "out")
    succeed("make", "-j4", cwd=tmp_path / "out")
    succeed("cc", source, "-o", tmp_path / "plain")
    assert succeed(tmp_path / "out/lifetimes") == succeed(tmp_path / "plain")


@needs_nvcc
def test_with_no_gpu_the_first_directive_stops_the_program():
    source = TESTS / "programs/classic/vector_add.c"
    done = execute(*RUN, source, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1 and not done.stdout
    assert done.stderr.startswith(f"{source}:14: error: cannot use the GPU: ")
