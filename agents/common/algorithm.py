"""The training loop that both agents share, with SB3's callbacks and logging."""

import time
from collections.abc import Mapping
from functools import cache
from typing import Any, Self

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import safe_mean
from threadpoolctl import ThreadpoolController

from glassrl.agents.common.collection.rollout import Rollout
from glassrl.agents.common.persistence.model import PersistentModel

# SB3's rollout hooks and its log interval count in units of this many env steps.
STEPS_PER_ITERATION = 2_048


class ProgramAlgorithm(PersistentModel):
    """Steps the env for a ``Search``. ``ProgramModel`` documents the constructor."""

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 1,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train for ``total_timesteps`` env steps, evaluation episodes included."""
        if self.env is None:
            raise ValueError("This model has no env. Pass one to load(), or call set_env().")
        has_callback = bool(callback) or progress_bar
        from_reset = reset_num_timesteps or self._last_obs is None
        total_timesteps, callback = self._setup_learn(
            int(total_timesteps),
            callback,
            reset_num_timesteps,
            tb_log_name or type(self).__name__,
            progress_bar,
        )
        if self.policy.program != self.search.best_program:  # Only the policy was loaded.
            self.program = self.policy.program
        callback.on_training_start(locals(), globals())
        try:
            # The matrices are small: more BLAS threads are slower, and change the rounding.
            with _get_thread_pools().limit(limits=1, user_api="blas"):
                if from_reset or self._rollout is None:
                    self._rollout = self._create_rollout(from_reset)
                self._run_iterations(
                    total_timesteps, callback if has_callback else None, log_interval
                )
        except BaseException:
            # The env may have stopped halfway through a step, so its episodes are lost.
            self._rollout = self._last_obs = None
            raise
        finally:
            self.policy.program = self.search.best_program
        callback.on_training_end()
        return self

    def _create_rollout(self, from_reset: bool) -> Rollout:
        assert self.env is not None
        window = self.episode_window or self._growing_window
        return Rollout(self.env, self.search, self.policy, self._last_obs, from_reset, window)

    def _run_iterations(
        self, total_timesteps: int, callback: BaseCallback | None, log_interval: int | None
    ) -> bool:
        """Train up to ``total_timesteps``. Return False if ``callback`` stopped the run."""
        iteration, continue_training = 0, True
        while continue_training and self.num_timesteps < total_timesteps:
            if callback:
                callback.on_rollout_start()
            end_timestep = min(self.num_timesteps + STEPS_PER_ITERATION, total_timesteps)
            continue_training = self._collect_steps(end_timestep, callback)
            if callback:
                callback.on_rollout_end()
            iteration += 1
            self._update_current_progress_remaining(self.num_timesteps, total_timesteps)
            if log_interval and iteration % log_interval == 0:
                self.dump_logs()
        return continue_training

    def _collect_steps(self, end_timestep: int, callback: BaseCallback | None) -> bool:
        """Step the env up to ``end_timestep``. Return False if ``callback`` stopped the run."""
        env = (
            self.env
        )  # Callbacks read env, new_obs and clipped_actions from the locals, as in PPO.
        while self.num_timesteps < end_timestep:
            if (rollout := self._rollout) is None:  # A callback has replaced the program.
                rollout = self._rollout = self._create_rollout(from_reset=False)
            self.num_timesteps += self.n_envs
            actions, rewards, dones, infos, has_event = rollout.step(self.num_timesteps)
            new_obs, clipped_actions = rollout.observation, actions
            if has_event:
                self._update_info_buffer(infos, dones)
                self._episode_num += int(dones.sum())
                rollout.finish_episodes(dones, infos, self.num_timesteps)
                if self.policy.program is not self.search.best_program:
                    self.policy.program = self.search.best_program
            self._last_obs = rollout.observation
            if callback is not None:
                callback.update_locals(locals())
                if not callback.on_step():
                    return False
        return True

    def dump_logs(self) -> None:
        elapsed = max((time.time_ns() - self.start_time) / 1e9, 1e-9)
        steps = self.num_timesteps - self._num_timesteps_at_start
        values: dict[str, float] = {"time/fps": int(steps / elapsed)}
        values["program/size"] = self.program.size
        if self.ep_info_buffer:
            for key, name in (("r", "ep_rew_mean"), ("l", "ep_len_mean")):
                values[f"rollout/{name}"] = safe_mean([info[key] for info in self.ep_info_buffer])
        if self.ep_success_buffer:
            values["rollout/success_rate"] = safe_mean(list(self.ep_success_buffer))
        if self.score.episodes:
            values |= {"program/score": self.score.mean, "program/episodes": self.score.episodes}
        for key, value in {**values, **self.search.get_log_values()}.items():
            self.logger.record(key, value)
        self.logger.record("time/time_elapsed", int(elapsed), exclude="tensorboard")
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        # Several lines of text would corrupt every other format.
        self.logger.record("program/text", str(self.program), ("stdout", "log", "json", "csv"))
        self.logger.dump(self.num_timesteps)

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        """Like SB3's, but an ``info["episode"]`` that isn't a Monitor's is ignored."""
        assert self.ep_info_buffer is not None and self.ep_success_buffer is not None
        for env_index in np.flatnonzero(dones):
            if summary := get_episode_summary(infos[env_index]):
                self.ep_info_buffer.append(summary)
            if (is_success := infos[env_index].get("is_success")) is not None:
                self.ep_success_buffer.append(is_success)


def get_episode_summary(info: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The return ``"r"`` and the length ``"l"`` that a Monitor has put in ``info``, if any."""
    summary = info.get("episode")
    return summary if isinstance(summary, Mapping) and {"r", "l"} <= summary.keys() else None


@cache
def _get_thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
