"""Gather what there is to say about each kernel."""

from __future__ import annotations

from hicupy.compiler import Translation, translate
from hicupy.diagnostics import Report
from hicupy.explain.data import Directives, data_of
from hicupy.explain.facts import Explanation, Place, Remark, Size, Step
from hicupy.explain.loops import host_loops, loops_of
from hicupy.explain.steps import steps_of
from hicupy.explain.strides import uncoalesced
from hicupy.frontend.preprocess import Source
from hicupy.ir.auto import Automatic, Part
from hicupy.ir.depth import deep
from hicupy.ir.kernel import Kernel
from hicupy.ir.traverse import contains, find
from hicupy.passes import FIRST, redone
from hicupy.passes.context import Context
from hicupy.passes.schedule import schedule_loops
from hicupy.passes.tile_lifetimes import open_tiles
from hicupy.passes.variable_checks import check_constants


@deep
def explain(sources: list[Source], names: list[str], backend: str = "") -> list[Explanation]:
    translation = translate(sources, backend=backend)
    context, directives = Context(translation.program, Report()), Directives(translation.program)
    idle = [region for region in translation.automatic if not contains(region, Part)]
    others = [name for name in names if all(name != region.name for region in idle)]
    kernels = translation.named(others) if others or not names else []
    found = [_explained(kernel, translation, context, directives) for kernel in kernels]
    return found + [_on_host(region) for region in idle if region.name in names or not names]


def _on_host(region: Automatic) -> Explanation:
    place = Place.of(region.span, region.span)
    steps = [Step("host", place, "run the whole region, since no loop in it can be divided")]
    return Explanation(region.name, place, False, steps, [], host_loops(region), [], [], [], [])


def _sizes(kernel: Kernel, source: Source) -> list[Size]:
    steering, chosen = source.steering, kernel.unit.settings.choices.get(kernel.name, {})
    lines = {
        c.knob: c.line for entry in steering.entries if entry.kernel == kernel.name for c in entry.choices
    }
    return [
        Size(
            k.name,
            k.meaning,
            k.value,
            k.options,
            Place(steering.tuning, lines[k.name]) if chosen.get(k.name) == k.value else None,
        )
        for k in kernel.knobs
    ]


def _explained(
    kernel: Kernel, translation: Translation, context: Context, directives: Directives
) -> Explanation:
    outlined, decisions = redone(kernel, FIRST, context), list(kernel.decisions)
    if kernel.has_geometry:
        decisions += uncoalesced(
            redone(kernel, (*FIRST, schedule_loops, open_tiles, check_constants), context)
        )
    # With `auto`, the list of loops gives these reasons.
    decisions = [d for d in decisions if (d.rule, d.outcome) != ("auto", "refused")]
    around = [r for r in translation.automatic if next(find(r, Part), None) is kernel.region]
    loops = loops_of(kernel, outlined) + [loop for region in around for loop in host_loops(region)]
    applied, refused, warnings = (
        list(
            dict.fromkeys(
                Remark(d.rule, Place.of(d.span, kernel.span), d.text)
                for d in decisions
                if d.outcome == outcome
            )
        )
        for outcome in ("applied", "refused", "warning")
    )
    data = data_of(kernel, outlined, directives)
    return Explanation(
        kernel.name,
        Place.of(kernel.span, kernel.span),
        kernel.has_geometry,
        steps_of(kernel, any(variable.written and variable.moved == "implicit" for variable in data)),
        data,
        loops,
        applied,
        refused,
        warnings,
        _sizes(kernel, translation.source_of(kernel)),
    )
