"""A wheel holds all that hicupy needs, and works with the checkout out of reach."""

import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from building import LAST_SQUARE, SQUARES
from support import ROOT, succeed

SHIPPED = {"hicupy": "hicupy", "templates": "hicupy/templates"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, so that no build folder is left in the checkout, and with no download."""
    folder = tmp_path_factory.mktemp("wheel")
    for name in SHIPPED:
        shutil.copytree(ROOT / name, folder / "copy" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder / "copy")
    build = "import sys; from setuptools import build_meta; build_meta.build_wheel(sys.argv[1])"
    succeed(sys.executable, "-c", build, folder, cwd=folder / "copy")
    shutil.rmtree(folder / "copy")
    (made,) = folder.glob("*.whl")
    return made


def test_wheel_holds_every_file_of_the_package(wheel):
    expected = {
        f"{place}/{path.relative_to(ROOT / name)}"
        for name, place in SHIPPED.items()
        for path in (ROOT / name).rglob("*.*")
        if path.suffix != ".pyc" and not path.name.startswith(".")
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


def test_installed_wheel_runs_verifies_and_translates(wheel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    commands = tmp_path / "the env" / "bin"
    succeed(sys.executable, "-m", "venv", "--without-pip", commands.parent)
    pip = [sys.executable, "-m", "pip", "--python", commands / "python"]
    succeed(*pip, "install", "--no-index", "--no-deps", wheel)
    # The dependencies are borrowed. Python skips that folder's own .pth files, and so the checkout.
    (packages,) = commands.parent.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(
        f"{sysconfig.get_path('purelib')}\n{sysconfig.get_path('platlib')}\n"
    )
    where = succeed(commands / "python", "-c", "import hicupy.templates as t; print(t.__file__)")
    assert Path(where.strip()).is_relative_to(packages)

    Path("squares.c").write_text(SQUARES)
    succeed(commands / "hicupy-cc", "--backend=cpu", "squares.c")
    assert succeed("./a.out") == LAST_SQUARE
    assert "PASSED" in succeed(commands / "hicupy", "verify", "--backend=cpu", "squares.c")
    succeed(commands / "hicuda", "squares.c")
    assert Path("a.out.cuda/hicupy_device.cuh").exists()
