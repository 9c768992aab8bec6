"""MPPS with an oracle program, as in the GALOIS paper's appendix B."""

from typing import Any, ClassVar

import torch as th
from stable_baselines3.common.policies import BasePolicy
from torch.nn import functional as F

from glassrl.baselines.controller import ControllerPolicy, SubgoalDQN


class PlanPolicy(ControllerPolicy):
    """Pursues the first subgoal of the plan that hasn't been reached."""

    def get_subgoal_index(self, observations: th.Tensor) -> th.Tensor:
        return self.get_reached_flags(observations)[:, :-1].cumprod(dim=1).sum(dim=1)

    def get_trained_heads(self, observations: th.Tensor) -> th.Tensor:
        return F.one_hot(self.get_subgoal_index(observations), self.n_subgoals)

    def _predict(self, obs: Any, deterministic: bool = True) -> th.Tensor:
        return self.select_actions(obs, self.get_subgoal_index(obs))


class MPPS(SubgoalDQN):
    """Model predictive program synthesis (Yang et al., 2021), given its program by an oracle.

    The program is the sequence of subgoals that ``SubgoalFlags`` names. Only its executor is
    learned, by Q-learning. Every parameter is ``DQN``'s, with the defaults of ``DQN_DEFAULTS``.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": PlanPolicy}

    def _get_env_subgoals(self) -> list[str]:
        subgoals = super()._get_env_subgoals()
        assert self.env is not None
        if not self.env.get_attr("subgoals_are_ordered", 0)[0]:
            raise ValueError(
                f"MPPS needs one plan for all episodes, but the order of {subgoals} varies."
            )
        return subgoals
