"""From the options about rules and tuning to each source's steering."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from hicupy.backends.targets import gpu_name
from hicupy.diagnostics import Diagnostic, Span, UsageError
from hicupy.frontend.preprocess import Source
from hicupy.steering import Entry, RuleFile, Steering

TUNING_NAME = "hicupy.tuning"


def rule_files(paths: Iterable[str], compiler: tuple[str, ...]) -> tuple[RuleFile, ...]:
    if not (paths := list(paths)):
        return ()
    from hicupy.rewrites.files import load  # most programs do without it

    return load(tuple(paths), compiler)


def own_rules(files: tuple[RuleFile, ...]) -> dict[str, str]:
    """The user's rules, each with its place and what it does."""
    if not files:
        return {}
    from hicupy.rewrites.reading import rules_in

    return {rule.name: f"{rule.summary} ({rule.place})" for rule in rules_in(files)}


def disabled_rules(given: Iterable[str], own: Iterable[str] = ()) -> tuple[str, ...]:
    if not (names := [name.strip() for words in given for name in words.split(",")]):
        return ()
    import difflib

    from hicupy.ir.decisions import RULES  # slow to import, like difflib, and seldom needed

    known = [*RULES, *own]
    for name in names:
        if name != "all" and name not in known:
            near = difflib.get_close_matches(name, [*known, "all"], 1)
            way_out = f"did you mean '{near[0]}'?" if near else "'hicupy explain --list-rules' lists them"
            raise UsageError(f"there is no rule '{name}'; {way_out}")
    return tuple(rule for rule in known if rule in names or "all" in names)


def tuning_path(source: str, given: str | None) -> Path:
    return Path(given) if given else Path(source).with_name(TUNING_NAME)


class Steerer:
    """`backend` tells where kernels will run. It is asked only if there are tuned sizes to choose among."""

    def __init__(
        self,
        rules: Iterable[str],
        tuning: str | None,
        no_tuning: bool,
        backend: Callable[[], str],
        files: tuple[RuleFile, ...] = (),
    ) -> None:
        self.untuned = Steering(disabled_rules(rules, own_rules(files)), rule_files=files)
        self.tuning, self.no_tuning, self.backend = tuning, no_tuning, backend
        if tuning == "":
            raise UsageError("'--tuning' needs a file name")
        if tuning and not no_tuning and not os.path.isfile(tuning):
            raise UsageError(
                f"{tuning}: {'is not a file' if os.path.exists(tuning) else 'no such tuning file'}"
            )

    def steered(self, source: Source) -> Source:
        if source.has_directives:
            source.steering = self.untuned
            if not self.no_tuning and os.path.isfile(path := tuning_path(source.path, self.tuning)):
                source.steering = self.untuned._replace(tuning=str(path), entries=self._entries(path, source))
        return source

    def _entries(self, path: Path, source: Source) -> tuple[Entry, ...]:
        """For each kernel, the last entry for this device. With no GPU to ask, that for any GPU will do."""
        from hicupy.tune import file

        if not (entries := [entry for entry in file.read(path) if file.is_about(entry, path, source.path)]):
            return ()
        if self.backend() == "opencl":  # its device is not known until the program runs
            return tuple({entry.kernel: entry for entry in entries if not entry.device}.values())
        device = file.CPU if self.backend() == "cpu" else gpu_name()
        chosen = {entry.kernel: entry for entry in entries if entry.device in ("", device)}
        others = {e.kernel: e for e in entries if e.kernel not in chosen and e.device != file.CPU}
        if device in ("", file.CPU):
            return tuple((chosen | others).values())
        for entry in others.values():
            message = f"kernel '{entry.kernel}' was tuned for another GPU than this {device}"
            way_out = (
                "its default sizes are used; run 'hicupy tune' here, or remove the entry's 'device' line"
            )
            place = Span(str(path), entry.line, 1)
            print(Diagnostic("stale-tuning", place, message, way_out, "warning").render(), file=sys.stderr)
        return tuple(chosen.values())
