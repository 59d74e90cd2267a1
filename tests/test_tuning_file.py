"""The tuning file: its format, when an entry counts as stale, and its way into a build."""

import base64
import json
import re
import zlib

import pytest
from support import execute, succeed

from hicupy.backends import objects
from hicupy.cli import steering
from hicupy.compiler import analyse
from hicupy.diagnostics import ProgramError
from hicupy.frontend.preprocess import preprocess
from hicupy.steering import Choice, Entry
from hicupy.tune import file

# As the first release wrote it. Later ones must read it, and find the same fingerprint.
RELEASED = """hicupy tuning 1

kernel scale
  file my scale.c
  device NVIDIA H100 80GB HBM3
  fingerprint cc9f9ca53c09ea09
  # 1.2 ms -> 1 ms a launch, 1.20 times as fast
  knob 1.threads 64
"""
PROGRAM = """#include <assert.h>
#define FACTOR 3
int v[100];
static int times(int x) { return FACTOR * x; }
int main(void)
{
#pragma hicuda kernel scale
#pragma hicuda loop_partition
    for (int i = 0; i < 100; i++) { assert(i >= 0); v[i] = times(i); }
#pragma hicuda kernel_end
    return v[1] != 3;
}
"""


def threads_and_warnings(folder, program=PROGRAM, tuning=RELEASED, backend="cpu"):
    (folder / "my scale.c").write_text(program)
    (folder / "hicupy.tuning").write_bytes(tuning.encode())
    source = preprocess(str(folder / "my scale.c"), ("cc",), [], [])
    translation = analyse([steering.Steerer([], None, False, lambda: backend).steered(source)])
    (value,) = (knob.value for knob in translation.kernels[0].knobs if knob.name == "1.threads")
    return value[0], [diagnostic.message for diagnostic in translation.report.diagnostics]


def test_an_entry_survives_edits_outside_its_kernel(tmp_path):
    edited = PROGRAM.replace("int main", "\n\nint other;\nint main").replace("v[i] =", "/* set */\n v[i]  =")
    windows = "\ufeff" + RELEASED.replace("\n", "\r\n")
    assert threads_and_warnings(tmp_path, edited.replace("!= 3", "!= 4"), windows) == (64, [])


@pytest.mark.parametrize("edit", [("FACTOR 3", "FACTOR 4"), ("int v[", "long v["), ("i < 100", "i < 99")])
def test_a_changed_kernel_makes_its_entry_stale(edit, tmp_path):
    threads, (warning,) = threads_and_warnings(tmp_path, PROGRAM.replace(*edit))
    assert threads == 256 and "has changed since it was tuned" in warning


def test_sizes_that_are_not_on_offer_draw_a_warning(tmp_path):
    threads, (warning,) = threads_and_warnings(tmp_path, tuning=RELEASED.replace("threads 64", "threads 65"))
    assert threads == 256 and "cannot use these sizes" in warning


def test_an_entry_is_for_its_own_device(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(steering, "gpu_name", lambda: "NVIDIA A100")
    assert threads_and_warnings(tmp_path, backend="cuda")[0] == 256
    assert "tuned for another GPU" in capsys.readouterr().err
    both = RELEASED + "kernel scale\ndevice NVIDIA A100\nknob 1.threads 128\nkernel scale\ndevice cpu\n"
    assert threads_and_warnings(tmp_path, tuning=both, backend="cuda") == (128, [])


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "starts with the line"),
        ("\0\1\2", 1, "not a tuning file"),
        ("hicupy tuning 2\nnew things\n", 1, "upgrade hicupy"),
        ("hicupy tuning 1\nknob 1.threads 64\n", 2, "must follow"),
        ("hicupy tuning 1\nkernel a\nknob 1.threads many\n", 3, "whole numbers"),
        ("hicupy tuning 1\nkernel a\n<<<<<<< HEAD\n", 3, "expected kernel"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left_alone(text, line, words, tmp_path):
    (path := tmp_path / "t").write_text(text)
    with pytest.raises(ProgramError, match=f"(?s):{line}:1: error: .*{words}"):
        file.save(path, Entry("a", "a.c", "cpu", "0", (Choice("1.threads", (64,)),)), "")
    assert path.read_text() == text


def test_saving_touches_only_its_own_entry(tmp_path):
    others = "\n# mine\nkernel scale\n  file other.c\n  knob 1.threads 512\n"
    (path := tmp_path / "t").write_text(RELEASED + others)
    (old, _) = file.read(path)
    file.save(
        path,
        old._replace(choices=(Choice("1.threads", (128,)),)),
        "1.2 ms -> 1 ms a launch, 1.20 times as fast",
    )
    assert path.read_text() == RELEASED.replace("threads 64", "threads 128") + others
    file.save(path, old._replace(choices=()), "")
    assert path.read_text() == "hicupy tuning 1\n" + others


def test_settings_travel_to_the_link_and_into_the_dependencies(tmp_path):
    (folder := tmp_path / "a folder").mkdir()
    (folder / "my scale.c").write_text(PROGRAM)
    (tuning := folder / "hicupy.tuning").write_text(RELEASED)
    compiler = ["hicupy-cc", "--backend=cpu"]
    succeed(*compiler, "-S", "-MD", "--disable-rule", "all", "a folder/my scale.c", "-o", "s.s", cwd=tmp_path)
    (tmp_path / "Makefile").write_text("s.s:\n\t@echo again\ninclude s.d\n")
    assert "again" not in succeed("make", "s.s", cwd=tmp_path)
    tuning.unlink()
    assert "again" in succeed("make", "s.s", cwd=tmp_path)

    # Assembly text holds no kernels, so the link compiles them.
    succeed("cc", "-c", "s.s", cwd=tmp_path)
    succeed(*compiler, "s.o", cwd=tmp_path)
    assert re.findall(r"hicupy_kernel_(\d+_[a-z]+)", succeed("nm", tmp_path / "a.out")) == ["1_plain"]
    binary = objects.read(tmp_path / "s.o")
    ((source, _),) = objects.sources(binary, [binary.marks[0].key])
    assert source.steering.entries[0].choices[0].sizes == (64,)

    def as_before_steering(found):
        fields = json.loads(zlib.decompress(base64.b64decode(found[2])))
        del fields["steering"]
        return found[1] + base64.b64encode(zlib.compress(json.dumps(fields).encode())).decode()

    text = (tmp_path / "s.s").read_text()
    (tmp_path / "old.s").write_text(re.sub(r"(hicupy-source-1:\w+:)([^;]*)", as_before_steering, text))
    succeed("cc", "-c", "old.s", cwd=tmp_path)
    ((source, _),) = objects.sources(objects.read(tmp_path / "old.o"), [binary.marks[0].key])
    assert not source.steering.entries


def test_the_options_that_choose_the_file(tmp_path):
    (source := tmp_path / "my scale.c").write_text(PROGRAM)
    (tmp_path / "hicupy.tuning").write_text("damaged")
    (tmp_path / "by hand").write_text("hicupy tuning 1\nkernel scale\nknob 1.threads 128\n")
    done = execute("hicupy", "run", "--backend=cpu", source)
    assert done.returncode == 1 and "--no-tuning" in done.stderr
    assert "tuned" not in succeed("hicupy", "explain", "--no-tuning", source).replace(str(tmp_path), "")
    succeed("hicupy", "translate", source, "--tuning", tmp_path / "by hand", "-o", tmp_path / "out")
    assert "__launch_bounds__(128)" in "".join(path.read_text() for path in tmp_path.glob("out/*.cu"))
    assert execute("hicupy-cc", "--tuning", tmp_path / "missing", source).returncode == 2
