"""Running hicupy as a user does, and reading the markers in test programs."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from hicupy.backends.targets import gpu_arch

TESTS = Path(__file__).parent
ROOT = TESTS.parent

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
needs_gpu = pytest.mark.skipif(not gpu_arch(), reason="needs a GPU")
# PoCL, nvcc, `verify` and the benchmarks are slow, so by default they get a sample of the programs.
TEST_ALL = bool(os.environ.get("TEST_ALL"))
all_on_opencl = pytest.mark.skipif(not TEST_ALL, reason="needs TEST_ALL=1")
BACKENDS = ["cpu", pytest.param("cuda", marks=needs_gpu), pytest.param("opencl", marks=all_on_opencl)]


def execute(*command, cwd=None, stdin="", **environment):
    """Output is decoded byte for byte. A Python traceback always fails the test."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | environment,
        input=stdin,
        capture_output=True,
        encoding="latin-1",
        timeout=600,
    )
    assert "Traceback (most recent" not in done.stderr, done.stderr
    return done


def succeed(*command, **options):
    """Returns what the command printed."""
    done = execute(*command, **options)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def cases(pattern):
    return [pytest.param(Case(path), id=path.stem) for path in sorted(TESTS.glob(pattern))]


class Case:
    """A C file, or a folder NAME.d of them, with markers such as `// flags: -O2` and `// args: 7`."""

    def __init__(self, path):
        self.sources = sorted(path.glob("*.c")) if path.is_dir() else [path]
        self.text = "".join(source.read_text(encoding="latin-1") for source in self.sources)
        self.inputs = [*self.sources, *shlex.split(" ".join(self.marked("flags")))]
        self.arguments = shlex.split(" ".join(self.marked("args")))

    def marked(self, marker):
        return [value.rstrip() for value in re.findall(rf"// {marker}: ?(.*)", self.text)]

    def require_support(self, backend):
        """`// opencl: WHAT` marks a program that needs something which that back end lacks."""
        for lacking in self.marked(backend):
            pytest.skip(f"{backend} has no {lacking}")

    def expected_output(self, folder):
        """What plain cc prints, unless `// stdout:` lines say that the directives change it."""
        if lines := self.marked("stdout"):
            return "".join(line + "\n" for line in lines)
        succeed("cc", "-w", *self.inputs, "-lm", "-o", folder / "plain")
        output = succeed(folder / "plain", *self.arguments)
        assert output, "a test program must print its results"
        return output
