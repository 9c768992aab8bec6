"""The developer that tunes a formula's constants on whole returns, by CMA-ES."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glassrl.agents.common.text import round_significant
from glassrl.agents.scrum.codebase import NO_PARENT
from glassrl.agents.scrum.developers.base import Developer, Project, Proposal
from glassrl.agents.scrum.developers.evolution.run import EvolutionRun
from glassrl.agents.scrum.languages.formula import Formulas, Term
from glassrl.agents.scrum.languages.formula.program import Formula

#: The horizon stops growing after this many generations, so that it stays finite.
MAX_HORIZON_GENERATIONS = 300


@dataclass(eq=False)
class EvolutionDeveloper(Developer):
    """Finds what a critic can't see, such as gains beyond its horizon.

    Its runs start in turn from a linear formula with constants of 0 and from the leading program.
    ``settings["evolution"]`` has the hyperparameters.
    """

    priority: float = 1.0

    @property
    def name(self) -> str:
        return "evolution"

    def join(self, project: Project, rng: np.random.Generator) -> None:
        if not isinstance(project.language, Formulas):
            raise ValueError("The evolution developer writes only in the language 'formula'.")
        super().join(project, rng)
        self._language, self._config = project.language, project.settings.evolution
        self.patience = self._config.progress_timeout
        self._run: EvolutionRun | None = None
        self._start_count, self._test_budget, self._record = 0, 0.0, -np.inf

    def propose(self) -> Proposal | None:
        """A test of the run's mean if one is due, and otherwise a member of its generation."""
        if (run := self._run or self._start_run()) is None:
            return None
        language, config, generation = self._language, self._config, len(run.history)
        if self._test_budget > 0:
            self._test_budget -= self.project.selection.episode_length
            digits = language.significant_digits + 1
            terms = [
                term._replace(constant=round_significant(term.constant, digits))
                for term in run.create_terms(None)
            ]
            note = run, generation, None
            return Proposal(language.program(terms), "cma-es", (run.parent,), note, repeat=True)
        growth = config.horizon_growth ** min(generation, MAX_HORIZON_GENERATIONS)
        member, horizon = run.choose_member(), int(config.initial_horizon * growth)
        program = language.program(run.create_terms(member))
        return Proposal(program, note=(run, generation, member), horizon=horizon)

    def update(self, proposal: Proposal, total_reward: float) -> bool:
        run: EvolutionRun
        run, generation, member = proposal.note
        if member is None:
            return self._record_test(run, total_reward)
        if run is self._run and generation == len(run.history) and run.record(member, total_reward):
            length = self.project.selection.episode_length
            steps = len(run.history[-1]) * min(proposal.horizon or 0, length)
            budget = min(self._test_budget, 0) + self._config.test_fraction * steps
            self._test_budget = min(budget, length)
        return False

    def get_state(self) -> dict[str, Any]:
        return {
            "run": self._run and self._run.get_state(),
            "start_count": self._start_count,
            "test_budget": self._test_budget,
            "record": self._record,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self._run = state["run"] and EvolutionRun.from_state(
            state["run"], self._config.level_window
        )
        self._start_count, self._test_budget = state["start_count"], state["test_budget"]
        self._record = state["record"]

    def _record_test(self, run: EvolutionRun, total_reward: float) -> bool:
        """Return whether the run is now ahead of all earlier ones and of the best program."""
        selection = self.project.selection
        margin = self.project.settings.scheduling.min_progress * selection.gain / 2
        run.progress.add(total_reward, margin)
        if run is self._run and run.progress.has_stalled(self._config.stall_tests):
            self._run, self._test_budget = None, 0.0
        if run.progress.level <= max(self._record + margin, selection.best_candidate.adjusted.mean):
            return False
        self._record = run.progress.level
        return True

    def _start_run(self) -> EvolutionRun | None:
        language, config, selection = self._language, self._config, self.project.selection
        leader = selection.get_leader() or selection.best_candidate
        assert isinstance(leader.program, Formula)
        terms, parent = list(leader.program.terms), leader.number
        is_linear_small = language.n_linear_terms <= config.max_constants
        if 0 < len(terms) <= config.max_constants and (
            self._start_count % 2 or not is_linear_small
        ):
            scales = config.warm_start_step_size * np.abs([term.constant for term in terms])
        elif is_linear_small:
            products, parent = [(), *((factor,) for factor in language.factors)], NO_PARENT
            terms = [
                Term(output, product, 0.0 if product else float(language.middle[output]))
                for output in language.outputs
                for product in products
            ]
            scales = np.array([language.scale(term.output, term.factors) for term in terms])
            scales *= config.step_size / np.sqrt(len(products))
        else:
            return None
        seed = int(self.rng.integers(2**32))
        self._run = EvolutionRun(terms, scales, seed, parent, config.level_window)
        self._start_count += 1
        return self._run
