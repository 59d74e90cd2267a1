"""What the optimiser is told, and what it reports."""

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from hicupy.diagnostics import Span
from hicupy.ir.frozen import frozen
from hicupy.steering import RuleFile

Sizes = tuple[int, ...]

RULES = {
    "inline": "inline small functions, so that their accesses can be analysed",
    "unroll": "unroll short loops of constant length",
    "normalise": "count an inner loop with one index, from which its pointers and counters follow",
    "merge-stores": "store an element once, where every arm of an 'if' stores it",
    "inverse-root": "compute 1 / sqrtf(x) without branches, to the same bits",
    "unflatten": "make a nest of a loop that splits its index with / and %",
    "find-parallel": "also divide the inner loops whose iterations are provably independent",
    "interchange": "move a sequential loop inside the parallel loop that it encloses",
    "accumulate": "keep an array element that a loop updates in a register",
    "carry": "pass what an inner loop has just stored to its next iteration in a register",
    "localise": "reduce an array element that belongs to one iteration in a variable",
    "combine": "turn atomic updates of few places into reductions",
    "fission": "give each inner loop its own launch, where they need different threads",
    "peel": "run the edges of a nest apart, where its subscripts wrap around, are clamped or are tested",
    "jam": "sum several rows together, where their columns are summed too",
    "coalesce": "give neighbouring threads neighbouring elements",
    "cooperate": "let a block share the inner loops of one iteration",
    "split-reduction": "share each of a few long reductions among several blocks",
    "stage": "load what a loop reads into shared memory, a tile at a time",
    "speculate": "stage what a loop reads under a condition, if the launch finds that all of it exists",
    "precompute": "share the costly terms of a sequential loop among all the threads of a strip",
    "triangle": "tile a triangle of iterations as the rectangle around it",
    "register-tile": "give each thread several iterations that share their operands",
    "tensor-cores": "add up products in double on the tensor cores, to the same bits",
    "double-buffer": "load the next tile while this one is used",
    "transpose": "read across the grain through a padded tile",
    "pack": "turn elements of one or two bytes a word at a time",
    "align-stores": "shift what a tile stores in each row, so that it fills whole sectors of memory",
    "coarsen": "give each thread several iterations, and start all their loads first",
    "march": "let a thread walk through a stencil, keeping the neighbours in registers",
    "vectorise": "access 16 bytes at a time where they are aligned",
    "exchange": "let a warp exchange the members of its structs, so that it stores neighbouring words",
    "restrict": "tell the GPU compiler that the arrays do not overlap",
    "shuffle": "reduce within a warp through registers",
    "privatise": "give each block its own copy of a reduced array",
    "resident": "run a loop that works out its own bounds in one launch, with barriers across all blocks",
    "fill-device": "prefer a version with more threads when the loops are short",
}


def spelt(sizes: Sizes) -> str:
    return " ".join(map(str, sizes))


@frozen
class Settings:
    """`choices` holds, by kernel and then by `Knob.name`, the sizes to use in place of the defaults."""

    disabled: frozenset[str] = frozenset()
    choices: Mapping[str, Mapping[str, Sizes]] = field(default_factory=dict)
    reassociate: bool = False  # floating-point sums and products may be reordered
    fingerprints: Mapping[str, str] = field(default_factory=dict)  # by kernel, for a tuning file
    rule_files: tuple[RuleFile, ...] = ()
    portable: bool = False  # the device may be any vendor's, and only the run will tell its limits


@frozen
class Decision:
    """A warning names accesses that stay uncoalesced. `span` is that of the loop or the access."""

    rule: str
    outcome: Literal["applied", "refused", "warning"]
    span: Span
    text: str


@frozen
class Knob:
    """Sizes that affect speed alone. A choice that is not among the `options` is ignored."""

    name: str
    meaning: str
    value: Sizes
    options: tuple[Sizes, ...]  # the default first
