"""Find a run among Parboil's published data sets, which lie in NAME/SIZE/input and NAME/SIZE/output."""

from pathlib import Path

from harness import Case

DESCRIPTION = "DESCRIPTION"


def _files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*")) if path.is_file() and path.name != DESCRIPTION]


def find(benchmark: Path, size: str) -> Path | None:
    """Where no set is called small, the smallest stands in."""
    sets = {path.parent.name: path.parent for path in sorted(benchmark.glob("*/input"))}
    if size in sets or size != "small":
        return sets.get(size)

    def weight(folder: Path) -> tuple[int, bool]:
        # Two sets may have one input, and differ in how often the work is repeated.
        return sum(path.stat().st_size for path in _files(folder / "input")), folder.name in ("large", "long")

    return min(sets.values(), key=weight, default=None)


def read(folder: Path) -> tuple[Case, Path | None]:
    """The run that the set describes, and its reference output if it has one."""
    description = folder / "input" / DESCRIPTION
    lines = description.read_text(errors="replace").splitlines() if description.exists() else []
    fields = {key.strip(): words.split() for key, _, words in (line.partition(":") for line in lines)}
    inputs = [folder / "input" / name for name in fields.get("Inputs", [])]
    if not inputs and len(inputs := _files(folder / "input")) != 1:
        raise ValueError(f"{description} must name the inputs, in a line that starts with 'Inputs:'")
    if len(outputs := _files(folder / "output")) > 1:
        raise ValueError(f"{folder / 'output'} holds more than one file")
    parameters = [word for word in fields.get("Parameters", []) if word != "--"]
    return Case(tuple(inputs), tuple(parameters)), next(iter(outputs), None)
