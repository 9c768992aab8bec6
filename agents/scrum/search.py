"""Instant Scrum's search: Algorithm 2 of the paper, on several sub-envs at once."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from glassrl.agents.common.collection.episodes import Episode, EpisodeRecorder
from glassrl.agents.common.collection.window import MAX_WINDOW
from glassrl.agents.common.program import Program
from glassrl.agents.common.search import Search
from glassrl.agents.common.selection.statistics import ReturnStatistics
from glassrl.agents.scrum.burn_in import BurnIn
from glassrl.agents.scrum.codebase import OBSOLETE, USER
from glassrl.agents.scrum.config import Settings
from glassrl.agents.scrum.deduplication import DuplicateFinder
from glassrl.agents.scrum.developers.base import Developer, Project, Proposal
from glassrl.agents.scrum.jobs import Job, JobRunner
from glassrl.agents.scrum.languages.base import Language
from glassrl.agents.scrum.migration import MIGRATIONS
from glassrl.agents.scrum.selection import Candidate, QualitySelection, RacingSelection
from glassrl.agents.scrum.selection.base import NO_DEVELOPER, UNLISTED, ParetoEntry
from glassrl.agents.scrum.selection.retest import Retest
from glassrl.agents.scrum.team import Team


class ScrumSearch(Search):
    """A team of developers that fills a codebase. A *sprint* tests one proposal."""

    migrations = MIGRATIONS

    def __init__(
        self,
        language: Language,
        developers: Sequence[Developer],
        settings: Settings,
        initial_programs: Sequence[str],
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        self.language, self.settings, self.rng = language, settings, rng
        selection_class = RacingSelection if settings.racing else QualitySelection
        self.selection = selection_class(language, settings)
        self.codebase = self.selection.codebase
        self.team = Team(developers, Project(language, self.selection, device, settings), rng)
        #: N in the paper.
        self.sprint_count = 0
        #: While this is set, it has priority over all other jobs.
        self.retest: Retest | None = None
        self._burn_in = BurnIn(language, rng)
        self._duplicates = DuplicateFinder(language, settings.race.probe_count)
        self._initial_programs = list(initial_programs)
        self._carried_over: list[Candidate] = []
        self._runner: JobRunner | None = None
        for text in initial_programs:
            language.parse(text)  # An error is raised now, and not after the burn-in.

    def begin_episode(self, env_index: int) -> None:
        assert self._runner is not None
        selection = self.selection
        job = self._get_priority_job() or self._start_sprint()
        job = job or Job(candidate=selection.get_idle_test())
        if job.candidate is selection.best_candidate:
            job.promotion_count = selection.promotion_count
        # Steps are counted in advance, so that one developer can't take all sub-envs.
        job.estimated_steps = selection.episode_length
        self._count_steps(job, job.estimated_steps)
        self._runner.start_job(env_index, job)

    def _start_sprint(self) -> Job | None:
        """Lines 5 to 7 of Algorithm 2: sample a program from the developer whose turn it is."""
        queue = self.team.scheduler.get_queue()
        for position, index in enumerate(queue):
            job = self._request_proposal(index)
            if job is None and (exploration := self.team[index].explore()):
                job = Job(exploration.actor, index, horizon=exploration.horizon)
            if job is not None:
                self.team.scheduler.record_turn(index, queue[:position])
                return job
        return None

    def act(self, features: np.ndarray) -> np.ndarray:
        """Lines 8 and 9: run the program in the env."""
        return self._runner.act(features)  # type: ignore[union-attr]

    def _record_test(self, job: Job) -> None:
        """Lines 10 to 12: save the return in the codebase, and train the developer."""
        selection, candidate = self.selection, job.candidate
        assert candidate is not None
        previous_best, outcome = selection.best_candidate, (job.total_reward, job.env_index)
        is_scored = job.promotion_count == selection.promotion_count and job.total_reward > -np.inf
        if is_scored and selection.record_score(outcome):
            self._restart()
            return
        if is_scored and job.episode is not None:
            self.language.update_scales(job.episode.features)
        baseline = 0.0 if job.episode is None else selection.observe_episode(job.episode)
        selection.record(candidate, outcome, baseline)
        if job.proposal is not None:
            self.team.deliver_return(job.developer_index, job.proposal, job.total_reward)
            self.sprint_count += 1
        if selection.best_candidate is not previous_best:
            self._record_promotion(previous_best, job.episode)

    def finish_episode(self, env_index: int, episode: Episode) -> None:
        assert self._runner is not None
        job = self._runner.jobs[env_index]
        if job.is_stale:
            return
        self._count_steps(job, len(episode) - job.estimated_steps)
        explorer_index = job.developer_index if job.actor else NO_DEVELOPER
        if job.actor is self._burn_in.actor:
            self._burn_in.add_episode(episode, self.recorder.window)
            self._duplicates.add_probes(episode)
            self.selection.random_return = self._burn_in.mean_return
        if job.candidate is not None:
            self._finish_test(job, job.candidate, episode)
        elif len(episode):
            self.selection.observe_episode(episode)
        if job.proposal and job.horizon and (episode.complete or (len(episode) >= job.horizon)):
            has_faulted = self._runner.interpreter.fault(env_index) is not None
            first_rewards = -np.inf if has_faulted else float(episode.rewards[: job.horizon].sum())
            self.team.deliver_return(job.developer_index, job.proposal, first_rewards)
        if not job.is_stale:
            self.team.deliver_episode(episode, explorer_index, job.delivered_steps)

    def _finish_test(self, job: Job, candidate: Candidate, episode: Episode) -> None:
        assert self._runner is not None
        if episode.complete and candidate.number != UNLISTED:
            selection, rate = self.selection, self.settings.scheduling.episode_length_rate
            selection.episode_length += rate * (len(episode) - selection.episode_length)
            fault = self._runner.interpreter.fault(job.env_index)
            if fault and self.codebase.author(candidate.number) == USER:
                warnings.warn(f"A program that was given ranks last: {fault}.", stacklevel=2)
            job.episode, job.total_reward = episode, -np.inf if fault else episode.total_reward
        else:
            candidate.running.remove(job)
            self._requeue_user_programs()
        # Tests are recorded in the order of their starts, since short episodes finish first.
        while candidate.running and candidate.running[0].episode is not None:
            self._record_test(candidate.running.popleft())

    def _record_promotion(self, previous_best: Candidate, episode: Episode | None) -> None:
        best, min_progress = self.selection.best_candidate, self.settings.scheduling.min_progress
        is_small = (
            best.adjusted.mean - previous_best.adjusted.mean <= min_progress * self.selection.gain
        )
        if best.developer_index != NO_DEVELOPER and not is_small:
            self.team.scheduler.record_progress(best.developer_index)
        if episode is not None:
            self._duplicates.add_probes(episode)

    def _get_priority_job(self) -> Job | None:
        selection = self.selection
        if self.retest is not None:
            return Job(candidate=self.retest.get_next_test() or selection.best_candidate)
        if not self._burn_in.done:
            horizon = self.language.burn_in // self.recorder.n_envs
            min_horizon = self.settings.scheduling.min_burn_in_horizon
            return Job(self._burn_in.actor, horizon=max(horizon, min_horizon))
        if self._initial_programs:
            program = self.language.parse(self._initial_programs.pop(0))
            return Job(candidate=self._add_to_codebase(Proposal(program), NO_DEVELOPER))
        candidate = selection.get_next_test()
        if candidate is None and self._carried_over:
            candidate = selection.get_candidate(self._carried_over.pop(0).number)
        return None if candidate is None else Job(candidate=candidate)

    def _request_proposal(self, index: int) -> Job | None:
        """A test of developer ``index``'s next proposal that needs an episode."""
        developer = self.team[index]
        for _ in range(self.settings.scheduling.max_proposals_per_turn):
            if (proposal := developer.propose()) is None:
                break
            is_valid = self.language.is_valid(proposal.program)
            if proposal.horizon is not None:
                if is_valid:
                    horizon = min(max(proposal.horizon, 1), MAX_WINDOW)
                    return Job(None, index, None, proposal, horizon)
                self.team.deliver_return(index, proposal, -np.inf)
                continue
            duplicate = self._find_duplicate(proposal) if is_valid else None
            if duplicate is None:
                job = Job(None, index, self._add_to_codebase(proposal, index), proposal)
                if is_valid:
                    return job
                self._record_test(job)
            elif self.codebase.tests(duplicate):
                developer.update(proposal, self.codebase.reward(duplicate))
        return None

    def _find_duplicate(self, proposal: Proposal) -> int | None:
        """The number of a known program that makes a test of ``proposal`` needless."""
        if proposal.repeat or not self.settings.racing:
            return None
        number = self.codebase.find(self.language.source(proposal.program))
        if number is not None and not self.codebase.is_stale(number):
            return number
        if self.recorder.action_masks is not None:
            return None  # Equal first choices say nothing about the second ones.
        new_number = len(self.codebase) if number is None else number
        return self._duplicates.find_or_add(proposal.program, new_number)

    def _add_to_codebase(self, proposal: Proposal, index: int) -> Candidate:
        program, author = proposal.program, USER if index == NO_DEVELOPER else self.team[index].name
        number = self.codebase.add(
            self.language.source(program), program.size, author, proposal.operator, proposal.parents
        )
        # A candidate whose first test is running isn't known to the selection yet.
        for job in self._runner.jobs if self._runner else ():
            if job.candidate and job.candidate.number == number and job.candidate.running:
                return job.candidate
        return self.selection.get_candidate(number, program, index)

    def _count_steps(self, job: Job, steps: float) -> None:
        index, is_best = job.developer_index, job.promotion_count is not None
        retested = job.candidate if index == NO_DEVELOPER else None
        self.selection.count_steps(steps, retested, is_best)
        if retested is not None and not is_best:
            index = retested.developer_index
        if index != NO_DEVELOPER:
            self.team.scheduler.count_steps(index, steps)

    def _restart(self) -> None:
        """The env has changed: start as a new model would, from the best programs so far."""
        self._cancel_jobs()
        self._carried_over = [*self._carried_over, *self.selection.discard_returns(OBSOLETE)]
        self._duplicates.clear()
        self._burn_in.restart()
        self.team.restart()

    def _cancel_jobs(self) -> None:
        for job in self._runner.jobs if self._runner else ():
            job.is_stale = True
            if job.candidate is not None:
                job.candidate.running.clear()
        self._requeue_user_programs()

    def _requeue_user_programs(self) -> None:
        """Queue the user's programs whose first test was lost, since no developer repeats them."""
        jobs = self._runner.jobs if self._runner else ()
        running = [job.candidate for job in jobs if job.candidate and job.candidate.running]
        queued = [self.selection.best_candidate, *self._carried_over, *running]
        numbers = set(self.codebase.list_untested(USER)) - {each.number for each in queued}
        self._carried_over += map(self.selection.get_candidate, sorted(numbers))

    def notify_env_replaced(self) -> None:
        self._cancel_jobs()
        self._carried_over += self.selection.notify_env_replaced()
        self._duplicates.clear()

    def start(self, recorder: EpisodeRecorder) -> None:
        has_programs = self._initial_programs or len(self.codebase)
        if all(developer.needs_parents for developer in self.team) and not has_programs:
            raise ValueError(
                "This team can only modify programs, and has none to start from. Pass "
                "initial_programs, or add a developer that writes its own."
            )
        super().start(recorder)
        self.language.has_action_masks = recorder.action_masks is not None
        self._cancel_jobs()
        self.retest, self._runner = (
            None,
            JobRunner(self.language, recorder, self.team.deliver_steps),
        )

    @property
    def best_program(self) -> Program:
        return self.selection.best_candidate.program

    @property
    def score(self) -> ReturnStatistics:
        return self.selection.score_tracker.score

    @property
    def author(self) -> str | None:
        number = self.selection.best_candidate.number
        return None if number == UNLISTED else self.codebase.author(number)

    def get_pareto_front(self) -> list[ParetoEntry]:
        return self.selection.get_pareto_front()

    def create_retest(self) -> Retest:
        return Retest(self.selection)

    def finish_retest(self, retest: Retest) -> None:
        self.retest = None
        self.selection.set_best_candidate(retest.get_winner() or self.selection.best_candidate)

    def set_program(self, program: Program) -> None:
        self.selection.set_best_candidate(self._add_to_codebase(Proposal(program), NO_DEVELOPER))
        self.selection.is_best_given = True

    def get_log_values(self) -> Mapping[str, float]:
        steps, total = self.team.scheduler.steps, max(self.selection.steps, 1)
        values = {"codebase/programs": len(self.codebase), "codebase/sprints": self.sprint_count}
        return values | {
            f"turns/{index}_{developer.name.split('(')[0]}": steps[index] / total
            for index, developer in enumerate(self.team)
        }

    def get_state(self) -> dict[str, Any]:
        return {name: part.get_state() for name, part in self._get_stateful_parts().items()} | {
            "generator": self.rng.bit_generator.state,
            "sprint_count": self.sprint_count,
            "initial_programs": self._initial_programs,
            "carried_over": [candidate.number for candidate in self._carried_over],
        }

    def set_state(self, state: dict[str, Any]) -> None:
        if (saved_count := len(state["team"]["developers"])) != len(self.team):
            raise ValueError(
                f"Cannot load parameters: the saved team has {saved_count} developers, but team "
                f"has {len(self.team)}."
            )
        for name, part in self._get_stateful_parts().items():
            part.set_state(state[name])
        self.rng.bit_generator.state = state["generator"]
        self.sprint_count, self._initial_programs = state["sprint_count"], state["initial_programs"]
        self._carried_over = list(map(self.selection.get_candidate, state["carried_over"]))

    def _get_stateful_parts(self) -> dict[str, Any]:
        """In an order in which they can be restored."""
        return {
            "language": self.language,
            "burn_in": self._burn_in,
            "duplicates": self._duplicates,
            "selection": self.selection,
            "team": self.team,
        }
