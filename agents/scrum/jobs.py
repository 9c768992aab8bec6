"""What each sub-env runs for an episode, and the batched calls that run it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glassrl.agents.common.collection.episodes import Episode, EpisodeRecorder
from glassrl.agents.scrum.actors import Actor
from glassrl.agents.scrum.developers.base import Proposal
from glassrl.agents.scrum.languages.base import Language
from glassrl.agents.scrum.selection.base import NO_DEVELOPER, Candidate


@dataclass(eq=False)
class Job:
    """A test of ``candidate``, the first steps of ``proposal``, or an episode of ``actor``.

    :param horizon: The steps after which the episode may be cut.
    :param promotion_count: If ``candidate`` was the best program when the episode started, the
        selection's ``promotion_count`` then.
    :param estimated_steps: The steps that were counted in advance.
    :param delivered_steps: The steps that the developer has already been given.
    :param is_stale: Whether the env has changed since the episode started.
    :param episode: A finished test that waits for the candidate's earlier ones.
    :param total_reward: That test's return, or minus infinity after a fault.
    """

    actor: Actor | None = None
    developer_index: int = NO_DEVELOPER
    candidate: Candidate | None = None
    proposal: Proposal | None = None
    horizon: int | None = None
    env_index: int = 0
    promotion_count: int | None = None
    estimated_steps: float = 0.0
    delivered_steps: int = 0
    is_stale: bool = False
    episode: Episode | None = None
    total_reward: float = -np.inf


class JobRunner:
    """Runs a job in each sub-env, with one call a step for all sub-envs of an actor.

    :param deliver: Takes a developer's index and the new steps of its unfinished episodes, when
        its actor asks for them.
    """

    def __init__(
        self,
        language: Language,
        recorder: EpisodeRecorder,
        deliver: Callable[[int, list[Episode]], None],
    ) -> None:
        self.interpreter = language.interpreter(recorder.n_envs)
        self.jobs = [Job() for _ in range(recorder.n_envs)]
        self._recorder, self._deliver = recorder, deliver
        self._values = np.zeros((recorder.n_envs, len(language.actions)))
        self._groups: list[tuple[Actor, np.ndarray]] = []

    def start_job(self, env_index: int, job: Job) -> None:
        if job.candidate is not None:
            job.candidate.running.append(job)
        if source := job.candidate or job.proposal:
            self.interpreter.load(env_index, source.program)
        if job.horizon is not None:
            self._recorder.horizons[env_index] = job.horizon
        job.env_index, self.jobs[env_index], self._groups = env_index, job, []

    def act(self, features: np.ndarray) -> np.ndarray:
        action_masks = self._recorder.action_masks
        for actor, env_indices in self._groups or self._group_envs_by_actor():
            if actor.wants_data:
                self._deliver_unfinished(env_indices)
            if action_masks is None:
                actor.act(features, env_indices, self._values)
            else:
                actor.act_masked(features, env_indices, self._values, action_masks)
        return self._values

    def _group_envs_by_actor(self) -> list[tuple[Actor, np.ndarray]]:
        groups: dict[Actor, list[int]] = {}
        for env_index, job in enumerate(self.jobs):
            groups.setdefault(job.actor or self.interpreter, []).append(env_index)
        self._groups = [(actor, np.array(env_indices)) for actor, env_indices in groups.items()]
        return self._groups

    def _deliver_unfinished(self, env_indices: np.ndarray) -> None:
        jobs, parts = [self.jobs[index] for index in env_indices], []
        for job in jobs:
            if not job.is_stale:
                parts.append(self._recorder.get_episode(job.env_index, job.delivered_steps))
                job.delivered_steps += len(parts[-1])
        if parts:
            self._deliver(jobs[0].developer_index, parts)
