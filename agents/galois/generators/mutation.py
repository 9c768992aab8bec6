"""Random edits of the best program that change one of its latest failures."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from glassrl.agents.common.rules.mutation import Mutator
from glassrl.agents.galois.generators.extraction import add_negations, get_kind_prefixes
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import HOW, WHAT
from glassrl.agents.galois.program.trajectories import Trajectory
from glassrl.agents.galois.training.soft_hole import SoftHole


def generate_mutations(
    best: LogicProgram,
    extracted: LogicProgram,
    holes: Mapping[str, SoftHole],
    failures: Sequence[Trajectory],
    rng: np.random.Generator,
) -> Iterator[LogicProgram]:
    """Mutants of ``best``, which may copy rules of ``extracted``. HOW needs none."""
    config, mutators = holes[WHAT].training.generators, {}
    for name, hole in holes.items():
        tests = [test for test in hole.tests if test.feature not in best.domain.kinds]
        prefixes = [
            tuple(hole.tests[i] for i in each) for each in get_kind_prefixes(hole, hole.tests)
        ]
        donors = [rule for rule in extracted.holes[name] if not rule.frozen]
        mutators[name] = Mutator(hole.actions, add_negations(tests), prefixes, donors, rng)
    names = rng.choice(
        [name for name in holes if name != HOW], config.mutation_draws * bool(failures)
    )
    mutants = (
        best.with_hole(name, mutators[name].mutate(best.holes[name])) for name in names.tolist()
    )
    latest = failures[-config.mutation_failures :]
    useful = (mutant for mutant in mutants if any(each.disagrees_with(mutant) for each in latest))
    return islice(useful, config.mutation_count)
