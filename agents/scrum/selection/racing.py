"""The default selection: programs race the best one, and parents are drawn by rank."""

from typing import Any

import numpy as np

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.program import Program
from glassrl.agents.common.selection.baseline import StartStateBaseline, SubEnvOffsets
from glassrl.agents.common.selection.score import Outcome
from glassrl.agents.common.selection.sequential_test import SequentialTest
from glassrl.agents.scrum.codebase import CONSTANT, UNCONFIRMED, USER
from glassrl.agents.scrum.config import Settings
from glassrl.agents.scrum.languages.base import Language
from glassrl.agents.scrum.selection.base import UNLISTED, Candidate, Selection


class RacingSelection(Selection):
    """Retests a program for as long as it may beat the best one, and promotes it on evidence."""

    #: The possible parents and challengers, best first.
    pool: list[Candidate]
    _constants: list[Candidate]

    def __init__(self, language: Language, settings: Settings) -> None:
        super().__init__(language, settings)
        self.config = settings.race
        self._rank_weights = np.cumsum(1 / np.arange(1, self.config.pool_size + 1))
        self._retest_steps = self._best_steps = 0.0
        self._clear_ranking()

    def draw_parent(self, rng: np.random.Generator) -> Candidate | None:
        if not self.pool:
            return super().get_leader()
        draw = rng.random() * self._rank_weights[len(self.pool) - 1]
        return self.pool[self._rank_weights.searchsorted(draw)]

    def get_top_programs(self, count: int) -> list[Program]:
        return [candidate.program for candidate in self.pool[:count]]

    def get_leader(self) -> Candidate | None:
        leaders = [
            each
            for each in (self.best_candidate, *self.pool[:1])
            if each.returns.episodes and each not in self._constants
        ]
        return max(leaders, key=self.compute_lower_bound, default=None)

    def compute_lower_bound(self, candidate: Candidate) -> float:
        return candidate.adjusted.mean - self.test.compute_standard_error(candidate.adjusted)

    def get_next_test(self) -> Candidate | None:
        self._add_constants()
        config, best = self.config, self.best_candidate
        may_play_best = self._best_steps < config.retest_fraction * self.steps
        if not self._is_playable(best):
            return None  # The next program without a fault replaces it.
        is_unscored = not (self.score_tracker.score.episodes or best.running)
        if is_unscored or (may_play_best and super().get_next_test()):
            return best
        untested = [
            each for each in self._constants if not each.started_count and self._is_playable(each)
        ]
        tested_steps = (len(self._constants) - len(untested)) * self.episode_length
        if untested and tested_steps < config.constant_fraction * self.steps:
            return untested[0]
        if self._retest_steps < config.retest_fraction * self.steps:
            if challenger := self._choose_racer(-config.optimism):
                return challenger
        elif self._retest_steps < config.urgent_fraction * self.steps and (
            racer := self._choose_racer(config.urgent_z)
        ):
            return racer
        is_measured = best.returns.episodes >= config.score_episodes
        fraction = config.monitor_fraction if is_measured else config.score_fraction
        return best if self._best_steps < fraction * self.steps else None

    def get_idle_test(self) -> Candidate:
        return self._choose_racer(-self.config.optimism) or self.best_candidate

    def count_steps(self, steps: float, retested: Candidate | None, is_best: bool) -> None:
        super().count_steps(steps, retested, is_best)
        self._retest_steps += steps * (retested is not None)
        self._best_steps += steps * is_best

    def observe_episode(self, episode: Episode) -> float:
        baseline = self._baseline.predict(episode.features[0])
        self._baseline.add(episode)
        return baseline

    def record(
        self, candidate: Candidate, outcome: Outcome, baseline: float, offset: float = 0.0
    ) -> None:
        value, env_index = outcome
        if value > -np.inf:
            offset = self._offsets.update(env_index, value)
            if candidate is not self.best_candidate:
                self.test.add_residual(candidate.adjusted, value - offset - self._slope * baseline)
                self._challenger_count += candidate.returns.episodes == 1
        super().record(candidate, outcome, baseline, offset)

    def notify_env_replaced(self) -> list[Candidate]:
        candidates = self.discard_returns(UNCONFIRMED)
        super().notify_env_replaced()
        return candidates

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            "pool": [candidate.number for candidate in self.pool],
            "constants": [candidate.number for candidate in self._constants],
            "test": self.test.get_state(),
            "baseline": self._baseline.get_state(),
            "offsets": self._offsets.get_state(),
            "stagnant_count": self._stagnant_count,
            "challenger_count": self._challenger_count,
            "retest_steps": self._retest_steps,
            "best_steps": self._best_steps,
        }

    def set_state(self, state: dict[str, Any]) -> dict[int, Candidate]:
        candidates = super().set_state(state)
        self.pool = [candidates[number] for number in state["pool"][: self.config.pool_size]]
        self._constants = [candidates[number] for number in state["constants"]]
        self.test.set_state(state["test"])
        self._baseline.set_state(state["baseline"])
        self._offsets.set_state(state["offsets"])
        self._stagnant_count = state["stagnant_count"]
        self._challenger_count = state["challenger_count"]
        self._retest_steps, self._best_steps = state["retest_steps"], state["best_steps"]
        self.test.set_scale(self.gain, self.best_candidate.returns.std)
        return candidates

    def _clear_ranking(self) -> None:
        self.pool = []
        self.test = SequentialTest(self.settings.selection)
        self._baseline = StartStateBaseline(self.settings.baseline)
        self._offsets = SubEnvOffsets(self.settings.baseline)
        self._constants = []
        self._stagnant_count = self._challenger_count = 0

    def _list_candidates(self) -> list[Candidate]:
        return [*super()._list_candidates(), *self.pool, *self._constants]

    def _add_constants(self) -> None:
        """Enter the programs that ignore the observation. The first is the initial best one."""
        if self._constants:
            return
        language = self.language
        programs, probe = dict[bytes | None, Program](), np.zeros((1, len(language.features)))
        for program in (language.blank(), *language.create_constant_programs()):
            programs.setdefault(language.behaviour(program, probe), program)
        for program in programs.values():
            number = self.codebase.add(language.source(program), program.size, CONSTANT)
            self._constants.append(self.get_candidate(number, program))
        if self.best_candidate.number == UNLISTED:
            self.set_best_candidate(self._constants[0])

    def _compute_size_bonus(self, challenger: Candidate) -> float:
        best_cost = self.test.compute_size_cost(self.best_candidate.program.size)
        return best_cost - self.test.compute_size_cost(challenger.program.size)

    def _choose_racer(self, min_z: float) -> Candidate | None:
        """The challenger with the highest lower bound, or the best program if that is less sure."""
        best, test, config = self.best_candidate, self.test, self.config
        if not best.returns.episodes:
            return None
        racer, max_bound = None, -np.inf
        max_count = config.max_race_fraction * self.steps / self.episode_length
        for each in dict.fromkeys([*self.pool, *self._constants]):
            count = each.returns.episodes
            is_exhausted = count > max(max_count, best.returns.episodes)
            if each is best or is_exhausted or count < max(len(each.running), 1):
                continue
            lead = each.adjusted.mean - best.adjusted.mean + self._compute_size_bonus(each)
            if lead <= 0 and count > 1 and not each.returns.squared_deviations:
                continue  # Its returns don't vary, so more of them won't give it the lead.
            if count < config.min_user_episodes and self.codebase.author(each.number) == USER:
                return each  # One unlucky episode must not discard an initial program.
            error = test.compute_standard_error(each.adjusted)
            if lead > min_z * error and lead - error > max_bound:
                racer, max_bound = each, lead - error
        # Of the constants that rival a program, the one with the highest upper bound goes first.
        rival = racer or best if best in self._constants else best
        has_data = rival.returns.episodes >= config.constant_race_episodes
        unbeaten = self._list_unbeaten_constants(rival) if has_data else []
        constants = [
            each
            for each in unbeaten
            if each.started_count < rival.started_count and each.returns.mean != rival.returns.mean
        ]
        if constants:
            return max(
                constants,
                key=lambda each: 3 * each.adjusted.mean - 2 * self.compute_lower_bound(each),
            )
        if racer is None or best.started_count > racer.started_count:
            return racer
        if best.started_count < 2 <= racer.started_count:
            return best
        return max(racer, best, key=lambda each: test.compute_standard_error(each.adjusted))

    def _list_unbeaten_constants(self, candidate: Candidate) -> list[Candidate]:
        return [
            each
            for each in self._constants
            if each.returns.episodes
            and not self.test.accepts_strictly(
                candidate.adjusted, each.adjusted, len(self._constants)
            )
        ]

    def _update_ranking(self, candidate: Candidate) -> None:
        test, previous_leader = self.test, self.pool[:1]
        if candidate.returns.episodes > 1:
            self._update_slope()
        test.set_scale(self.gain, self.best_candidate.returns.std)
        self.pool = [each for each in self.pool if each.number != candidate.number]
        if not self.codebase.has_faulted(candidate.number):
            self.pool.append(candidate)
        is_best = candidate is self.best_candidate
        # A new best program's first episode has priority, so it must not cause another promotion.
        is_scored = self.score_tracker.score.episodes > 1
        for each in self.pool if is_best and is_scored else self.pool[-1:]:
            if each is not self.best_candidate and self._beats_best(each):
                self.set_best_candidate(each)
                test.set_scale(self.gain, each.returns.std)
                break
        # Among equals the newest goes first, so that the search drifts across plateaus.
        self.pool.sort(
            key=lambda each: (
                test.compute_size_cost(each.program.size) - self.compute_lower_bound(each),
                -each.number,
            )
        )
        del self.pool[self.config.pool_size :]
        bounds = [self.compute_lower_bound(each) for each in (*previous_leader, *self.pool[:1])]
        has_improved = len(bounds) < 2 or bounds[1] > bounds[0]
        self._stagnant_count = 0 if has_improved else self._stagnant_count + 1
        if self._stagnant_count > self.config.restart_test_count:
            self.pool = []

    def _update_slope(self) -> None:
        candidates = dict.fromkeys([self.best_candidate, *self.pool])
        slope = self._baseline.compute_slope(each.statistics for each in candidates)
        if slope != self._slope:
            self._slope = slope
            for each in self._list_candidates():
                each.adjusted = each.statistics.adjust(slope)

    def _beats_best(self, challenger: Candidate) -> bool:
        best, test = self.best_candidate, self.test
        if not self._is_playable(best):
            return True
        if min(challenger.returns.episodes, best.returns.episodes) < 2:
            return False
        returns, bonus = (challenger.adjusted, best.adjusted), self._compute_size_bonus(challenger)
        if self.is_best_given or self.codebase.author(best.number) == USER:
            # A variance from a few returns is too uncertain to discard a user's program on.
            return (
                min(each.episodes for each in returns) >= self.config.min_user_episodes
                and test.accepts(*returns, bonus, is_trusted=True)
                and test.accepts_strictly(*returns, self._challenger_count, test.margin)
            )
        if challenger in self._constants and best in self._constants:
            return test.accepts_strictly(*returns, len(self._constants))
        if challenger in self._constants:
            # The burden of proof stays with the program that reads the observation.
            count = max(best.returns.episodes, self.config.constant_race_episodes)
            has_data = 2 * challenger.returns.episodes >= count
            return has_data and test.compute_z(*returns, 0.0) > -self.config.constant_z
        if not test.accepts(*returns, bonus):
            return False
        # Until the best program has beaten all constants, a lead may be fitted noise.
        return not self._list_unbeaten_constants(best) or (
            test.accepts_strictly(*returns, self._challenger_count)
            and not self._list_unbeaten_constants(challenger)
        )
