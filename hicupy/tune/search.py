"""The search for one kernel: vary one knob at a time from the best so far, then measure the best again."""

from __future__ import annotations

import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count, zip_longest
from pathlib import Path

from hicupy.diagnostics import ProgramError
from hicupy.ir.decisions import Sizes
from hicupy.tune.building import Builder
from hicupy.tune.forks import Fork, first_done
from hicupy.tune.jobs import Built
from hicupy.tune.replayer import OutOfTime, Rejected, Replayer, Unreplayable
from hicupy.tune.results import Candidate, KernelResult
from hicupy.tune.verdict import LEAST_ROUNDS, judge, mean_ms

Choices = dict[str, Sizes]
# Told of each candidate, with the number that are still to come.
Progress = Callable[[Candidate, int], None]

_FINALISTS, _ROUNDS = 3, 11
_PROBES = 3  # options without effect, after which a knob is left alone
_SECONDS, _FINAL_SECONDS = 0.03, 0.01  # of repeated runs, for one median
_RESTART_SECONDS = 4  # for a replaying process, if the last candidate spoils it
_WORTH_FOLLOWING = 0.99  # of the best time so far


@dataclass
class _Timed:
    candidate: Candidate
    built: Built
    ms: float
    used: frozenset[str]  # the digests of the stages that ran


class Search:
    def __init__(
        self,
        builder: Builder,
        replayers: list[Replayer],
        result: KernelResult,
        work: Path,
        progress: Progress,
    ) -> None:
        self.builder, self.replayers, self.result, self.progress = builder, replayers, result, progress
        self.knobs = {knob.name: knob for knob in builder.kernel.knobs}
        self.counts = [replayer.setup.sample.count for replayer in replayers]
        self.folders = (work / f"candidate{number}" for number in count())
        self.timed: list[_Timed] = []  # the default first
        self.effects: dict[str, list[bool]] = {}  # by knob: whether each option changed a version that runs
        self.round_seconds = 0.0  # that it takes to measure one finalist once
        self.closing = 0.0  # the time after which no further candidate is taken up

    @property
    def idle(self) -> set[str]:
        return {knob for knob, seen in self.effects.items() if knob and seen[_PROBES - 1 :] and not any(seen)}

    def run(self, saved: Choices, deadline: float) -> None:
        """`saved` is what an earlier search chose, and is tried first."""
        try:
            for replayer in self.replayers:
                replayer.start()
            self._time_default(deadline)
            left = deadline - time.monotonic()
            needed = _RESTART_SECONDS + _ROUNDS * (1 + _FINALISTS) * self.round_seconds
            kept = min(left / 2, max(left / 20, needed))
            # A measurement that is cut short costs its process, so one that has begun may run over.
            self.closing = deadline - kept
            with suppress(OutOfTime):
                self._descend(saved, deadline - kept / 2)
            self._decide(saved, deadline)
        finally:
            for replayer in self.replayers:
                replayer.stop()

    def _fork(self, choices: Choices, used: frozenset[str]) -> Fork[Built | None]:
        return Fork(partial(self.builder.build, choices, used, next(self.folders)))

    def _measure(self, built: Built, seconds: float, deadline: float) -> tuple[list[float], frozenset[str]]:
        default = self.timed[0].built if self.timed else built
        replies = [replayer.measure(built, default, seconds, deadline) for replayer in self.replayers]
        for name in sorted({name for reply in replies for name in reply.uncompared}):
            note = f"the order of atomics decides '{name}', so it was not compared"
            self.result.notes += [note] * (note not in self.result.notes)
        return [reply.ms for reply in replies], frozenset(built.stages[n] for r in replies for n in r.used)

    def _time(self, candidate: Candidate, built: Built, deadline: float) -> None:
        candidate.launch_ms, used = self._measure(built, _SECONDS, deadline)
        candidate.ms = mean_ms(candidate.launch_ms, self.counts)
        self.timed.append(_Timed(candidate, built, candidate.ms, used))

    def _time_default(self, deadline: float) -> None:
        assert (built := self._fork({}, frozenset()).result(deadline))
        try:
            self._time(default := Candidate({}), built, deadline)
            began = time.monotonic()
            self._measure(built, _FINAL_SECONDS, deadline)
        except Rejected as failure:
            raise Unreplayable(str(failure)) from None
        self.round_seconds = time.monotonic() - began
        self.result.candidates.append(default)
        self.progress(default, sum(len(knob.options) - 1 for knob in self.knobs.values()))

    def _normal(self, choices: Choices) -> Choices:
        knobs = (knob for name, knob in self.knobs.items() if choices.get(name) in knob.options[1:])
        return {knob.name: choices[knob.name] for knob in knobs}

    def _neighbours(self, centre: Choices) -> Iterator[tuple[str, Choices]]:
        """The knobs take turns, so that a short budget reaches each one's likeliest options."""
        columns = [[(name, sizes) for sizes in knob.options] for name, knob in self.knobs.items()]
        for name, sizes in (change for row in zip_longest(*columns) for change in row if change):
            yield name, self._normal(centre | {name: sizes})

    def _descend(self, saved: Choices, deadline: float) -> None:
        centre, first = self.timed[0], self._normal(saved)
        while centre.used:
            start, self.effects = len(self.timed), {}
            self._try([("", first), *self._neighbours(centre.candidate.choices)], centre, deadline)
            better = sorted(
                (t for t in self.timed[start:] if t.ms < centre.ms * _WORTH_FOLLOWING), key=lambda t: -t.ms
            )
            if not better:
                return
            # Knobs are mostly independent, so the best value of each is worth a try together.
            old, together = centre.candidate.choices, dict(centre.candidate.choices)
            for new in (timed.candidate.choices for timed in better):
                together |= {
                    n: new.get(n, k.options[0]) for n, k in self.knobs.items() if new.get(n) != old.get(n)
                }
            self._try([("", self._normal(together))], centre, deadline)
            centre = min(self.timed, key=lambda timed: timed.ms)
            if sum(any(seen) for knob, seen in self.effects.items() if knob) < 2:
                return

    def _try(self, wanted: list[tuple[str, Choices]], centre: _Timed, deadline: float) -> None:
        """Each comes with the knob in which it differs from the centre."""
        seen, queue = [candidate.choices for candidate in self.result.candidates], []
        for knob, choices in wanted:
            queue += [(knob, choices)] * (choices not in seen)
            seen.append(choices)
        running: dict[Fork[Built | None], tuple[str, Choices]] = {}
        try:
            while queue or running:
                while queue and len(running) < len(os.sched_getaffinity(0)):
                    knob, choices = queue.pop(0)
                    running[self._fork(choices, centre.used)] = knob, choices
                fork = first_done(running, self.closing)
                candidate = self._examine(fork, running[fork][1], deadline)
                self.effects.setdefault(running.pop(fork)[0], []).append(candidate.outcome != "unused")
                queue = [(knob, choices) for knob, choices in queue if knob not in self.idle]
                self.result.candidates.append(candidate)
                if candidate.outcome != "unused":
                    self.progress(candidate, len(queue) + len(running))
        finally:
            self.result.untried = len(queue) + len(running)
            for fork in running:
                fork.stop()

    def _examine(self, fork: Fork[Built | None], choices: Choices, deadline: float) -> Candidate:
        try:
            if not (built := fork.result(deadline)):
                return Candidate(choices, "unused", "it changes no version that these launches use")
            self._time(candidate := Candidate(choices), built, deadline)
            return candidate
        except ProgramError as error:
            errors = re.findall(r"(?m)\berror\b *: (.*)", str(error)) or str(error).splitlines() or [""]
            return Candidate(choices, "rejected", f"it does not compile: {errors[0]}")
        except Rejected as failure:
            return Candidate(choices, "rejected", str(failure))

    def _rounds(self, finalists: list[_Timed], deadline: float) -> list[tuple[_Timed, list[list[float]]]]:
        """In turns, so that a drift of the clock rate falls on all alike."""
        table: list[tuple[_Timed, list[list[float]]]] = [(timed, []) for timed in finalists]
        with suppress(OutOfTime):
            for number in range(_ROUNDS):
                for row in table[number % len(table) :] + table[: number % len(table)]:
                    timed, rounds = row
                    try:
                        rounds.append(self._measure(timed.built, _FINAL_SECONDS, deadline)[0])
                    except Rejected as failure:
                        if timed is self.timed[0]:
                            raise Unreplayable(str(failure)) from None
                        timed.candidate.outcome, timed.candidate.reason = "rejected", str(failure)
                        table.remove(row)
        return table

    def _decide(self, saved: Choices, deadline: float) -> None:
        result, (default, *others) = self.result, self.timed
        room = (deadline - time.monotonic()) / (LEAST_ROUNDS + 1) / self.round_seconds
        best = sorted(
            others, key=lambda timed: timed.ms
        )  # even if slower: the device may have warmed up since
        table = (
            self._rounds([default, *best[: max(1, min(_FINALISTS, int(room) - 1))]], deadline) if best else []
        )
        tried = [candidate.choices for candidate in result.candidates]
        if any(len(rounds) < LEAST_ROUNDS for _, rounds in table) or (result.untried and not others):
            raise OutOfTime
        for timed, rounds in table:
            timed.candidate.final_ms = statistics.median(mean_ms(times, self.counts) for times in rounds)
        for timed, rounds in sorted(table[1:], key=lambda row: row[0].candidate.final_ms or 0):
            wins, result.noise = judge(table[0][1], rounds, self.counts)
            if wins:
                result.winner = timed.candidate
                break
        if not result.winner and self._normal(saved) not in tried and default.used:
            raise OutOfTime  # which leaves the saved sizes as they are
        result.outcome = "tuned" if result.winner else "default"
        if not result.winner and result.noise:
            result.reason = (
                f"nothing is faster by more than the noise of {result.noise:.1%} without slowing a launch"
            )
        elif not result.winner:
            result.reason = "there is nothing else to time"
