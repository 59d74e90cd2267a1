"""Read a suite: `suite.toml`, and a `bench.toml` in the folder of each benchmark.

A setting is looked for in the case, then in its benchmark, then in the suite.
"""

from __future__ import annotations

import re
import sys
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol, TypeVar

from hicupy.bench.fields import Fields
from hicupy.bench.notation import Words, evaluate, expand, split
from hicupy.diagnostics import UsageError

VERSION = 1
SUITE_FILE, BENCHMARK_FILE = "suite.toml", "bench.toml"

_SHARED_KEYS = {"sizes", "variants", "flags", "arguments", "prepare", "check", "bytes", "operations"}
_SUITE_KEYS = {*_SHARED_KEYS, "version", "default_size", "cpu_size", "reference", "bandwidth", "time"}
_SUITE_KEYS |= {"baseline", "runs", "recorded"}
_VARIANT_KEYS = {"build", "run", "source", "flags", "label", "peer", "gpu", "probe", "detect"}
_ANY = "*"
# Placeholders that are filled only when a command runs.
_BUILD_TIME = ("python", "suite", "folder", "program", "source", "arch")
_RUN_TIME = ("python", "suite", "folder", "data", "datasets")
_T = TypeVar("_T")


@dataclass(frozen=True)
class Recipe:
    """How one program is built. Cases with equal recipes share the program."""

    folder: Path
    variant: str
    command: Words
    source: str
    probe: str
    peer: bool


@dataclass(frozen=True)
class Variant:
    name: str
    label: str
    recipe: Recipe
    run: Words
    gpu: bool


@dataclass(frozen=True)
class Case:
    """One row of the results: a benchmark with its flags, at one size."""

    name: str
    benchmark: str
    size: str
    folder: Path
    variants: tuple[Variant, ...]
    prepare: Words
    check: Words
    bytes: int | None
    operations: int | None
    recorded_ms: float | None


@dataclass(frozen=True)
class Suite:
    folder: Path
    cases: Mapping[str, tuple[Case, ...]]  # by the name of the size
    variants: tuple[str, ...]
    default_size: str
    cpu_size: str
    reference: str
    bandwidth: str
    time: str
    baseline: str
    runs: int
    recorded: str  # what the cases' recorded times are those of
    recorded_device: str

    def places(self, folder: Path) -> dict[str, object]:
        return {"python": sys.executable, "suite": self.folder, "folder": folder}


class Named(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def benchmark(self) -> str: ...


_Named = TypeVar("_Named", bound=Named)


def select(cases: Sequence[_Named], patterns: Sequence[str], bandwidth: str = "") -> list[_Named]:
    """A pattern names a case or, failing that, a benchmark. The case named by `bandwidth` is always kept."""
    chosen = {bandwidth}
    for pattern in patterns or ["*"]:
        found = [case for case in cases if fnmatchcase(case.name, pattern)]
        found = found or [case for case in cases if fnmatchcase(case.benchmark, pattern.rstrip("/"))]
        if not found:
            raise UsageError(f"there is no case '{pattern}'; choose from {', '.join(c.name for c in cases)}")
        chosen.update(case.name for case in found)
    return [case for case in cases if case.name in chosen]


def read_suite(folder: Path) -> Suite:
    if not (folder / SUITE_FILE).is_file():
        problem = f"has no {SUITE_FILE}" if folder.is_dir() else "is not a folder"
        raise UsageError(f"{folder} {problem}; name a suite, such as benchmarks/kernels")
    top = _read(folder / SUITE_FILE)
    if (version := top.need("version", int)) != VERSION:
        top.fail("version", f"is {version}, and this hicupy reads version {VERSION}")
    top.allow(_SUITE_KEYS)
    cases: dict[str, list[Case]] = {}
    for name, layers in _case_layers(folder, top).items():
        sizes = list(dict.fromkeys(size for layer in layers for size in layer.table("sizes").values))
        for layer in layers[:2]:
            layer.table("recorded").allow(sizes)
        for size in sizes:
            cases.setdefault(size, []).append(_case(name, _meant(layers, size, sizes), layers))
    if not cases:
        raise UsageError(f"{folder} has nothing to run; a benchmark is a folder with a {BENCHMARK_FILE}")

    every = [case for sized in cases.values() for case in sized]
    names = [variant.name for case in every for variant in case.variants]
    variants = tuple(name for name in dict.fromkeys([*top.tables("variants"), *names]) if name != _ANY)
    if (runs := top.get("runs", 1)) < 1:
        top.fail("runs", "must be at least 1")
    recorded = top.table("recorded").allow({"of", "device"})
    has_records = any(case.recorded_ms for case in every)
    default_size = _choice(top, "default_size", list(cases), next(iter(cases)))
    return Suite(
        folder.resolve(),
        {size: tuple(sized) for size, sized in cases.items()},
        variants,
        default_size,
        _choice(top, "cpu_size", list(cases), default_size),
        _choice(top, "reference", variants, ""),
        _choice(top, "bandwidth", list(dict.fromkeys(case.name for case in every if case.bytes)), ""),
        _choice(top, "time", ["median", "total"], "median"),
        _choice(top, "baseline", variants, ""),
        runs,
        recorded.need("of", str) if has_records else "",
        recorded.need("device", str) if has_records else "",
    )


def _read(path: Path) -> Fields:
    try:
        return Fields(path, tomllib.loads(path.read_text(encoding="utf-8")))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from error


def _choice(fields: Fields, key: str, choices: Sequence[str], default: str) -> str:
    if (value := fields.get(key, default)) != default and value not in choices:
        fields.fail(key, f"is '{value}'; choose from: {', '.join(choices) or 'nothing, as none qualifies'}")
    return value


def _case_layers(folder: Path, top: Fields) -> dict[str, list[Fields]]:
    """For each case, its settings, its benchmark's and the suite's."""
    found: dict[str, list[Fields]] = {}
    detects = any("detect" in variant.values for variant in top.tables("variants").values())
    for path in sorted(place / BENCHMARK_FILE for place in folder.iterdir() if place.is_dir()):
        if not (_detected(path.parent, top) if detects else path.is_file()):
            continue
        benchmark = _read(path) if path.is_file() else Fields(path, {})
        benchmark.allow({*_SHARED_KEYS, "cases", "recorded"})
        for name, own in (benchmark.tables("cases") or {path.parent.name: Fields(path, {})}).items():
            if name in found:
                raise UsageError(f"{path}: the case '{name}' is also in {found[name][0].path}")
            found[name] = [own.allow({*_SHARED_KEYS, "without", "recorded"}), benchmark, top]
            if not any(layer.table("sizes").values for layer in found[name]):
                own.fail("sizes", "is missing")
    return found


def _detected(folder: Path, top: Fields) -> dict[str, str]:
    """The variants whose files the benchmark's folder holds, and those files."""
    found: dict[str, str] = {}
    known = top.tables("variants")
    for name, variant in known.items():
        if not (file := variant.get("detect", "")):
            continue
        if name != _ANY:
            found |= {name: file} if (folder / file).is_file() else {}
        elif not file.startswith("*/"):
            variant.fail("detect", "must start with */, which stands for a variant's folder")
        else:
            for own in sorted(place.name for place in folder.iterdir() if place.name not in known):
                if not own.startswith(".") and (folder / own / file[2:]).is_file():
                    found[own] = f"{own}/{file[2:]}"
    return found


def _meant(layers: Sequence[Fields], size: str, sizes: Sequence[str]) -> str:
    """A size that is a string is another name for the size that it names."""
    given = next(layer.table("sizes") for layer in layers if size in layer.table("sizes").values)
    if not isinstance(other := given.values[size], str):
        return size
    if other == size or other not in sizes:
        given.fail(size, f"is '{other}', which is not another size of this benchmark")
    return other


def _setting(layers: Sequence[Fields], key: str, default: _T) -> _T:
    return next((layer.get(key, default) for layer in layers if key in layer.values), default)


def _parsed(layers: Sequence[Fields], key: str, parse: Callable[[str], _T], default: _T) -> _T:
    for layer in layers:
        if key in layer.values:
            try:
                return parse(layer.get(key, ""))
            except ValueError as error:
                layer.fail(key, str(error))
    return default


def _command(layers: Sequence[Fields], key: str, values: Mapping[str, object], later: Sequence[str]) -> Words:
    kept = {name: f"{{{name}}}" for name in later}
    return _parsed(layers, key, lambda text: expand(split(text), {**values, **kept}), ())


def _parameters(layers: Sequence[Fields], size: str) -> dict[str, object]:
    merged: dict[str, object] = {}
    for layer in reversed(layers):
        given = layer.table("sizes").table(size)
        for name, value in given.values.items():
            merged[name] = given.need(name, str if isinstance(value, str) else int)
    return merged


def _case(name: str, size: str, layers: Sequence[Fields]) -> Case:
    own, benchmark, top = layers
    folder, parameters = benchmark.path.parent.resolve(), _parameters(layers, size)
    values = {**parameters, "size": size}
    values["arguments"] = _command(layers, "arguments", values, _RUN_TIME)
    detected = _detected(folder, top)
    names = list(dict.fromkeys([*detected, *benchmark.tables("variants"), *own.tables("variants")]))
    for dropped in own.strings("without"):
        if dropped not in names:
            own.fail("without", f"names '{dropped}', which is not a variant of this benchmark")
        names.remove(dropped)
    if not names:
        own.fail("variants", "must name at least one variant")
    return Case(
        name,
        benchmark.path.parent.name,
        " x ".join(map(str, _parameters(layers[:2], size).values())) or size * bool(detected),
        folder,
        tuple(_variant(variant, detected.get(variant, ""), folder, layers, values) for variant in names),
        _command(layers, "prepare", values, _RUN_TIME),
        _command(layers, "check", values, _RUN_TIME),
        _parsed(layers, "bytes", lambda text: evaluate(text, parameters), None),
        _parsed(layers, "operations", lambda text: evaluate(text, parameters), None),
        own.table("recorded").amount(size) or benchmark.table("recorded").amount(size),
    )


def _variant(
    name: str, detected: str, folder: Path, outer: Sequence[Fields], values: Mapping[str, object]
) -> Variant:
    layers = [layer.table("variants").table(name).allow(_VARIANT_KEYS) for layer in outer]
    if detected and name not in outer[-1].tables("variants"):
        layers.append(outer[-1].table("variants").table(_ANY).allow(_VARIANT_KEYS))
    values = {**values, "variant": name}
    if not re.fullmatch(r"\w[\w.+-]*", name):
        outer[1].fail(f"variants.{name}", "must be named with letters, digits and . _ + -")
    flags = _command(outer, "flags", values, _BUILD_TIME) + _command(layers, "flags", values, _BUILD_TIME)
    build = _command(layers, "build", {**values, "flags": flags}, _BUILD_TIME)
    if not build:
        layers[1].fail("build", f"is missing, here and in {SUITE_FILE}")
    source, probe = _setting(layers, "source", detected), _setting(layers, "probe", "")
    if not source and any("{source}" in word for word in build):
        layers[1].fail("source", "is missing")
    recipe = Recipe(folder, name, build, source, probe, _setting(layers, "peer", False))
    run = _command(layers, "run", values, [*_RUN_TIME, "program"])
    run = run or ("{program}", *expand(["{arguments}"], values))
    return Variant(name, _setting(layers, "label", name), recipe, run, _setting(layers, "gpu", False))
