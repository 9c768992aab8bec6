"""Holds the soft policy, and trains it on explored episodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.rules import Literal
from glassrl.agents.common.text import StoredText
from glassrl.agents.galois.config import Training
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import WHERE, Domain
from glassrl.agents.galois.training.advantages import Critic
from glassrl.agents.galois.training.explorer import Explorer, ObjectAction
from glassrl.agents.galois.training.soft_hole import SoftHole


class Learner:
    """Batches the explorers' decisions, and updates each hole's weights.

    :param thresholds: The tests of an observation that has no vocabulary.
    """

    def __init__(
        self,
        domain: Domain,
        training: Training,
        rng: np.random.Generator,
        device: torch.device,
        thresholds: Sequence[Literal] = (),
    ) -> None:
        self.domain, self.training, self.thresholds = domain, training, list(thresholds)
        self.holes = {
            name: SoftHole(domain, name, self._create_tests(name), training, rng, device)
            for name in domain.sketch.holes
        }
        self.critic = Critic(training.gamma, training.advantages)
        self.episode_count = self.update_count = self.batch_steps = 0
        self._rng = rng
        #: The last destructive action of the latest episode that timed out, if it had one.
        self._masked_action: ObjectAction | None = None

    def _create_tests(self, name: str) -> list[Literal]:
        hole = self.domain.sketch.holes[name]
        atoms = dict.fromkeys([*(hole.heads if name == WHERE else ()), *hole.atoms])
        indices = {atom: index for index, atom in enumerate(self.domain.names)}
        if self.domain.vocabulary:
            return [Literal(indices[atom]) for atom in atoms]
        return [test for test in self.thresholds if self.domain.names[test.feature] in atoms]

    @property
    def ent_coef(self) -> float:
        decays = self.episode_count // self.training.ent_decay_episodes
        return self.training.ent_coef * self.training.ent_decay**decays

    def set_given_rules(self, program: LogicProgram, holes: Sequence[str]) -> None:
        """Restart ``holes`` from the program's rules."""
        for name in holes:
            if program.holes[name]:
                self.holes[name].set_given_rules(program.holes[name])

    def create_explorer(self, start: int = 0) -> Explorer:
        """A new explorer, which acts from step ``start`` of an episode."""
        return Explorer(self.holes, self._rng.random, start, self._masked_action)

    def add_episode(self, explorer: Explorer, episode: Episode, stable_steps: int = 0) -> None:
        """Add an explored episode, and update the weights if that completes a batch.

        :param stable_steps: The steps for which the best program has lasted without a stall.
        """
        options, training = explorer.options, self.training
        if not options:
            return
        if training.monte_carlo:
            self.critic.assign_monte_carlo_advantages(options, episode.rewards, training.baseline)
        else:
            final_state = (
                None if episode.terminated else explorer.encode_state(episode.features[-1])
            )
            self.critic.assign_option_advantages(options, episode.rewards, final_state)
            has_timed_out = not episode.terminated and episode.rewards.max() <= 0
            if has_timed_out and training.exploration.mask_destructive_actions:
                self._masked_action = next(
                    filter(None, (o.destructive_action for o in reversed(options))), None
                )
        for option in options:
            for name, _, decision in option.decisions:
                self.holes[name].batch.append(decision)
                self.holes[name].recent.append(decision)
        self.episode_count += 1
        self.batch_steps += len(episode) - options[0].start
        scale = min(1 + stable_steps / training.batch_growth_steps, training.max_batch_scale)
        if self.batch_steps < scale * training.batch_size:
            return
        for hole in self.holes.values():
            hole.update_weights(self.ent_coef)
        self.update_count, self.batch_steps = self.update_count + 1, 0

    def get_state(self) -> dict[str, Any]:
        given = LogicProgram(self.domain, {name: hole.given for name, hole in self.holes.items()})
        return {
            "thresholds": self.thresholds,
            "given": str(given),
            "holes": {name: hole.get_state() for name, hole in self.holes.items()},
            "critic": self.critic.get_state(),
            "episode_count": self.episode_count,
            "update_count": self.update_count,
            "batch_steps": self.batch_steps,
            "masked_action": self._masked_action,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        given = LogicProgram.parse(self.domain, StoredText(state["given"]))
        for name, hole in self.holes.items():
            hole.given = given.holes[name]
            hole.set_state(state["holes"][name])
        self.critic.set_state(state["critic"])
        self.episode_count, self.update_count = state["episode_count"], state["update_count"]
        self.batch_steps = state["batch_steps"]
        self._masked_action = state["masked_action"] and tuple(state["masked_action"])
