"""However a file is saved and named, every command reads the same program."""

import codecs
import os
from pathlib import Path

import pytest
from building import LAST_SQUARE, SQUARES, enter_project
from support import execute, succeed

CONTINUED = SQUARES.replace("tblock(2) ", "tblock(2) /* côté */ \\\n\t")
FORMS = {
    "windows": codecs.BOM_UTF8 + CONTINUED.replace("\n", "\r\n").rstrip().encode(),
    "latin-1": ("// Größe\n\f" + CONTINUED).encode("latin-1"),
}
AWKWARD = [
    pytest.param("it's \"my\" $HOME, #1/a b$(x)'é.c", FORMS["windows"], id="windows"),
    pytest.param(os.fsdecode(b"back\\slash%s;*/caf\xe9:1.c"), FORMS["latin-1"], id="latin-1"),
]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    enter_project(tmp_path, monkeypatch)


def save(name, data):
    (path := Path(name)).parent.mkdir()
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(("name", "data"), AWKWARD)
def test_run_cc_and_verify(name, data):
    path = save(name, data)
    scratch = {"TMPDIR": str(path.parent.absolute())}
    assert succeed("hicupy", "run", path, LC_ALL="C", **scratch) == LAST_SQUARE
    assert "PASSED" in succeed("hicupy", "verify", path, **scratch)
    succeed("hicupy-cc", "-g", "-MD", "-c", path, "-o", path.with_suffix(".o"))
    succeed("hicupy-cc", path.with_suffix(".o"), "-o", path.with_suffix(""))
    assert succeed(path.with_suffix("")) == LAST_SQUARE


@pytest.mark.parametrize(("name", "data"), AWKWARD)
def test_translated_folder_has_a_working_makefile(name, data):
    folder = save(name, data).parent / "out"
    succeed("hicupy", "translate", name, '-DNOTE="it\'s $1 #2"', f"-L{folder}", "-o", folder)
    (host,) = folder.glob("*.host.c")
    succeed("make", f"{host.name}.o", cwd=folder)
    assert " main\n" in succeed("nm", f"{host}.o")
    assert "i * i" in next(folder.glob("*.cu")).read_text()


@pytest.mark.parametrize(("name", "data"), AWKWARD)
def test_errors_name_the_file_and_show_the_line(name, data):
    data = data.replace(b"over_tblock", b"over_what")
    done = execute("hicupy", "run", save(name, data))
    line = data[: data.index(b"over_what")].count(b"\n") + 1
    assert done.returncode == 1
    assert done.stderr.startswith(f"{os.fsencode(name).decode('latin-1')}:{line}:")
    assert "loop_partition over_what" in done.stderr
