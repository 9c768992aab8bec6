"""When the gradient developer explores, submits a program and starts again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.scrum.developers.base import Developer, Exploration, Project, Proposal
from glassrl.agents.scrum.developers.batch import Batch
from glassrl.agents.scrum.developers.gradient.attempt import Attempt
from glassrl.agents.scrum.developers.gradient.learner import Learner
from glassrl.agents.scrum.developers.gradient.soft_formula import Candidates, NoisyActor
from glassrl.agents.scrum.languages.formula import Formulas
from glassrl.agents.scrum.languages.formula.program import Formula

# The steps spent on testing its programs, for each step spent exploring.
TESTING_SHARE = 0.2
# The share of the formula's effect that pruning may cost a submission. Some gamble on a larger
# share within these limits, and don't count towards the attempt's level.
LIGHT_PRUNING, GAMBLE_LIMITS, GAMBLE_CHANCE = 0.003, (0.015, 0.4), 0.5
# Heavily pruned continuous programs often have rare failures, so they wait until the best program
# has this many episodes to be compared with.
GAMBLE_AFTER_EPISODES = 30
# Noise that is clipped at the bounds makes continuous actions overshoot, so they also scale down.
MIN_GAMBLE_SCALE = 0.6
PATIENCE_IN_BATCHES = 12
# An attempt that starts from a program skips this many updates of the annealing schedules.
HEAD_START = 30
# The norm that another author's constants get as logits, which are free to scale.
LOGIT_NORM = 6.0
# A bold attempt clips penalties at this many times the usual deviation of the rewards, until it is
# this old. After that it has to learn to avoid them.
BOLD_PENALTY, BOLD_AGE = 10.0, 30
# The saved fields of an ``Attempt``.
ATTEMPT_KEYS = (
    "age",
    "bold",
    "steps",
    "tests",
    "level",
    "record",
    "record_test",
    "pruning",
    "starts",
    "cuts",
)


@dataclass(eq=False)
class GradientDeveloper(Developer):
    """Tunes, grows and prunes the terms of a formula by natural policy gradient.

    It makes one ``Attempt`` after another, in turn from nothing and from the champion.
    """

    priority: float = 1.0

    @property
    def name(self) -> str:
        return "gradient"

    def join(self, project: Project, rng: np.random.Generator) -> None:
        if not isinstance(project.language, Formulas):
            raise ValueError("The gradient developer writes only in the language 'formula'.")
        super().join(project, rng)
        self._language = project.language
        self.patience = PATIENCE_IN_BATCHES * Attempt().batch_size(self._language.n_linear_terms)
        self._actor = NoisyActor(self._language, rng)
        self._learner: Learner | None = None
        self._attempt, self._parts = Attempt(), list[Episode]()
        self._parent, self._fresh_starts = -1, 0
        self._testing_credit = 0.0
        self._record: float | None = None

    def propose(self) -> Proposal | None:
        if self._learner is None or not self._attempt.steps or self._testing_credit <= 0:
            return None
        self._testing_credit -= self.project.selection.episode_length
        is_discrete, best = self._language.actions.discrete, self.project.selection.best_candidate
        may_gamble = is_discrete or best.returns.episodes >= GAMBLE_AFTER_EPISODES
        if may_gamble and self.rng.random() < GAMBLE_CHANCE:
            share = float(np.exp(self.rng.uniform(*np.log(GAMBLE_LIMITS))))
            scale = 1.0 if is_discrete else self.rng.uniform(MIN_GAMBLE_SCALE, 1)
            return Proposal(self._learner.program(share, scale), "prune", (self._parent,))
        program = self._learner.program(LIGHT_PRUNING)
        return Proposal(program, "gradient", (self._parent,), note=self._attempt)

    def update(self, proposal: Proposal, total_reward: float) -> None:
        if proposal.note is not None:
            proposal.note.note_test(total_reward)

    def explore(self) -> Exploration:
        if self._learner is None:
            self._start_attempt()
        return Exploration(self._actor, self._attempt.horizon)

    def watch(self, episodes: list[Episode]) -> bool:
        self._parts += episodes
        learner, attempt = self._learner, self._attempt
        if learner is None or not self._actor.wants_data or not self._parts:
            return False
        starts = sum(part.from_start for part in self._parts)
        batch, self._parts = Batch.of(self._parts), []
        if attempt.bold and attempt.age < BOLD_AGE:
            batch = batch._replace(rewards=_softened(batch.rewards))
        learner.improve(batch, self._noise(), attempt)
        attempt.note_update(len(batch.rows), starts, int(batch.terminal.sum()))
        self._testing_credit = min(self._testing_credit, 0) + TESTING_SHARE * len(batch.rows)
        selection = self.project.selection
        leader = selection.get_leader()
        leader_score = selection.compute_lower_bound(leader) if leader else selection.random_return
        move = attempt.next_move(leader_score, selection.random_return, self._leads)
        record = attempt.record
        progress = record is not None and (self._record is None or record > self._record)
        if progress:
            self._record = record
        if move == "prune" and learner.active.sum() > 1:
            learner.prune(attempt.pruning)
        elif move != "train":
            self._start_attempt()
        self._load()
        return progress

    def get_state(self) -> dict[str, Any]:
        return {
            "learner": self._learner and self._learner.get_state(),
            "attempt": {key: getattr(self._attempt, key) for key in ATTEMPT_KEYS},
            "parent": self._parent,
            "fresh_starts": self._fresh_starts,
            "testing_credit": self._testing_credit,
            "record": self._record,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self._attempt, self._parts, self._learner = Attempt(**state["attempt"]), [], None
        self._parent, self._fresh_starts = state["parent"], state["fresh_starts"]
        self._testing_credit, self._record = state["testing_credit"], state["record"]
        if state["learner"] is not None:
            self._learner = Learner(
                Candidates(self._language, state["learner"]["factor_scales"]), self.rng
            )
            self._learner.set_state(state["learner"])
            self._load()

    @property
    def _leads(self) -> bool:
        selection = self.project.selection
        leader = selection.get_leader()
        return leader is not None and selection.codebase.author(leader.number) == self.name

    def _start_attempt(self) -> None:
        selection, candidates = self.project.selection, Candidates(self._language)
        champion = selection.get_leader()
        is_own = self._leads
        if champion is None or (self._parent >= 0 and (is_own or self._parent == champion.number)):
            self._attempt = Attempt(bold=self._fresh_starts % 2 == 0)
            self._learner, self._parent = Learner(candidates, self.rng), -1
            self._fresh_starts += 1
        else:
            assert isinstance(champion.program, Formula)
            weights = candidates.weights_of(champion.program)
            if self._language.actions.discrete and not is_own and weights.any():
                weights *= LOGIT_NORM / np.linalg.norm(weights)
            self._attempt = Attempt(age=max(HEAD_START, self._attempt.age * is_own))
            self._learner, self._parent = Learner(candidates, self.rng, weights), champion.number
        self._load()

    def _noise(self) -> float:
        """A softmax needs no schedule: it grows surer as the weights grow."""
        return 1.0 if self._language.actions.discrete else self._attempt.noise

    def _load(self) -> None:
        learner = self._learner
        assert learner is not None
        steps = self._attempt.batch_size(int(learner.active.sum()))
        self._actor.load(learner.exact_formula(), self._noise(), steps)


def _softened(rewards: np.ndarray) -> np.ndarray:
    middle = np.median(rewards)
    usual = np.quantile(abs(rewards - middle), 0.9)
    return rewards.clip(middle - BOLD_PENALTY * usual) if usual > 0 else rewards
