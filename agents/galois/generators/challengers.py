"""Decides when each generator runs, and in which order its programs are tested."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.rules import RuleList
from glassrl.agents.common.rules.simplification import generate_deletions
from glassrl.agents.common.text import StoredText
from glassrl.agents.galois.config import Training
from glassrl.agents.galois.generators.extraction import extract_program, generate_constants
from glassrl.agents.galois.generators.imitation import imitate_episode
from glassrl.agents.galois.generators.mutation import generate_mutations
from glassrl.agents.galois.generators.rule_repair import generate_repairs
from glassrl.agents.galois.generators.simplification import simplify_program
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import HOW, WHAT, WHERE
from glassrl.agents.galois.selection.comparison import Candidate, is_constant
from glassrl.agents.galois.selection.selector import Selector
from glassrl.agents.galois.training.explorer import Option
from glassrl.agents.galois.training.learner import Learner
from glassrl.agents.galois.training.soft_hole import SoftHole


class ChallengerQueue:
    """The programs that wait for a test, most promising first."""

    def __init__(self, selector: Selector, training: Training, rng: np.random.Generator) -> None:
        self._selector, self._training, self._rng = selector, training, rng
        self.challengers: list[Candidate] = []
        self._proposal_step = 0
        #: The best program's episode count at its next simplification. None for given rules.
        self._next_simplification: int | None = None

    def notify_promotion(self) -> None:
        self.challengers, self._next_simplification = [], 0

    def add_imitations(
        self,
        holes: Mapping[str, SoftHole],
        options: Sequence[Option],
        episode: Episode,
        episode_return: float,
        program: LogicProgram | None,
    ) -> bool:
        """If the best program mostly fails and this explored episode didn't, test its copy next."""
        selector, training = self._selector, self._training
        is_success = episode.terminated and episode_return >= selector.failure_threshold
        if not (is_success and training.revise and WHERE in holes) or (
            selector.failure_rate <= training.generators.imitation_failure_rate
        ):
            return False
        if programs := imitate_episode(selector.best_program, holes, episode, program, options):
            self.challengers[:0] = (
                _label("imitation", programs) + selector.cancel_unplayed_comparison()
            )
        return bool(programs)

    def advance(self, learner: Learner) -> None:
        """Simplify the best program, refill the queue and start a comparison, each if it is due."""
        selector, config = self._selector, self._training.generators
        best, episode_count = selector.best_program, selector.best_returns.episodes
        is_due = (
            self._next_simplification is not None and episode_count >= self._next_simplification
        )
        if is_due and selector.trajectories and not selector.comparison:
            self._next_simplification = (
                config.simplification_growth * episode_count + config.simplification_interval
            )
            episodes = [trajectory.states for trajectory in selector.trajectories]
            prefixes = [example.get_shared_states(best) for example in selector.counterexamples]
            selector.replace_with_equivalent(
                simplify_program(best, learner.holes, episodes, prefixes)
            )
        if not selector.can_start_comparison():
            return
        is_idle = not self.challengers and selector.get_failures()
        interval = selector.steps_since_promotion / (
            config.idle_rounds if is_idle else config.rounds
        )
        elapsed = selector.step_count - self._proposal_step
        if learner.update_count and elapsed >= max(self._training.batch_size, interval):
            self.challengers, self._proposal_step = (
                self._generate_round(learner.holes),
                selector.step_count,
            )
        while self.challengers and not selector.comparison:
            selector.start_comparison(self.challengers.pop(0))

    def _generate_round(self, holes: Mapping[str, SoftHole]) -> list[Candidate]:
        selector, rng, config = self._selector, self._rng, self._training.generators
        best = selector.best_program
        programs = [extracted := extract_program(best, holes)]
        if selector.stall_rate:
            programs.append(LogicProgram.from_rules(best.domain, best.rules + extracted.rules))
        programs += [best.with_hole(name, rules) for name, rules in extracted.holes.items()]
        candidates = _label("extraction", programs)
        if WHERE not in holes and (constants := generate_constants(best, holes[WHAT])):
            favoured, drawn = _label(
                "constant", [constants[0], constants[rng.integers(len(constants))]]
            )
            # Rules that fit noise could beat a poor constant, so the favoured one is tested first.
            candidates.insert(0 if is_constant(best) else len(candidates), favoured)
            candidates.append(drawn)
        if not self._training.revise:
            return candidates
        failures = selector.get_failures()
        edits = _label(
            "deletion",
            (
                best.with_hole(name, rules)
                for name in holes
                if name != HOW
                for rules in generate_deletions(best.holes[name], best.domain.kinds)
            ),
        )
        mutations = generate_mutations(best, extracted, holes, failures, rng)
        edits += _label("mutation", (_add_what_rules(each, extracted) for each in mutations))
        candidates += [edits[index] for index in rng.permutation(len(edits))]
        if WHERE not in holes:
            return candidates
        found = generate_repairs(best, holes[WHERE], selector.trajectories, set(failures), rng)
        repairs = _label(
            "repair", (_add_what_rules(each, extracted) for each in dict.fromkeys(found))
        )
        # The rarer the failures, the likelier that a repair beats an extracted program.
        is_first = rng.random() > selector.failure_rate / config.repair_failure_rate
        return repairs + candidates if is_first else candidates + repairs

    def get_state(self) -> dict[str, Any]:
        return {
            "challengers": [(str(program), author) for program, author in self.challengers],
            "proposal_step": self._proposal_step,
            "next_simplification": self._next_simplification,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        domain = self._selector.best_program.domain
        self.challengers = [
            Candidate(LogicProgram.parse(domain, StoredText(text)), author)
            for text, author in state["challengers"]
        ]
        self._proposal_step = state["proposal_step"]
        self._next_simplification = state["next_simplification"]


def _label(author: str, programs: Iterable[LogicProgram]) -> list[Candidate]:
    return [Candidate(program, author) for program in programs]


def _add_what_rules(program: LogicProgram, extracted: LogicProgram) -> LogicProgram:
    """Append the extracted WHAT rules, since a new kind of target needs an action."""
    if WHERE not in program.holes:
        return program
    return program.with_hole(
        WHAT, RuleList(dict.fromkeys([*program.holes[WHAT], *extracted.holes[WHAT]]))
    )
