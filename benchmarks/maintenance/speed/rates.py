"""Probes of throughput: learning, stepping a wrapper, and predicting."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from glassrl.benchmarks.config.runs import Run
from glassrl.benchmarks.maintenance.speed import timing
from glassrl.benchmarks.maintenance.speed.timing import SEED, Case, Comparison, create_model
from glassrl.benchmarks.runner.environments import create_training_env
from glassrl.wrappers.minigrid.valuation import MiniGridValuation

PPO_STEPS = 4096
PREDICT_CALL_COUNT = 300


class ActionRecorder(VecEnvWrapper):
    """Records the calls that an agent makes: each step's actions, or None for a reset."""

    def __init__(self, env: VecEnv) -> None:
        super().__init__(env)
        self.calls: list[np.ndarray | None] = []

    def reset(self) -> Any:
        self.calls.append(None)
        return self.venv.reset()

    def step_async(self, actions: np.ndarray) -> None:
        self.calls.append(copy.copy(actions))
        self.venv.step_async(actions)

    def step_wait(self) -> Any:
        return self.venv.step_wait()

    def replay(self, env: VecEnv) -> None:
        for actions in self.calls:
            if actions is None:
                env.reset()
            else:
                env.step(actions)


def measure_learn(case: Case) -> dict[str, Comparison]:
    """The step rate of ``learn``, relative to the bare VecEnv and, if it has a target, to PPO.

    The bare VecEnv replays the agent's actions. Random actions would end episodes sooner, and the
    extra resets would bias the ratio in the agent's favor.
    """
    run = case.create_run()
    recorder = ActionRecorder(create_training_env(run))
    steps = create_model(run, recorder).learn(case.steps).num_timesteps

    def measure_bare_env() -> float:
        env = create_training_env(run)
        env.seed(SEED)
        return timing.measure_cpu_seconds(recorder.replay, env) / steps

    timers: dict[str, Callable[[], float]] = {"bare VecEnv": measure_bare_env}
    if "PPO" in case.targets:
        timers["PPO"] = partial(_measure_step_seconds, _create_ppo_run(case), PPO_STEPS)
    measure_agent = partial(_measure_step_seconds, run, case.steps)
    ours, *others = timing.measure_interleaved(case.repeats, measure_agent, *timers.values())
    return {
        name.split()[0]: Comparison.from_ratio("steps/s", 1 / ours, name, 1 / other)
        for name, other in zip(timers, others, strict=True)
    }


def _create_ppo_run(case: Case) -> Run:
    """Tuned PPO on ``case.n_envs`` envs, with the tuned rollout size."""
    tuned = case.create_run("PPO", n_envs=None).settings
    rollout = tuned.n_envs * tuned.kwargs.get("n_steps", 2048)
    return case.create_run("PPO", kwargs={"n_steps": max(rollout // case.n_envs, 1)})


def _measure_step_seconds(run: Run, steps: int) -> float:
    model = create_model(run)
    return timing.measure_cpu_seconds(model.learn, steps) / model.num_timesteps


def measure_wrapper(case: Case) -> dict[str, Comparison]:
    """The step time of MiniGridValuation relative to the bare env, on the same episodes."""
    envs = MiniGridValuation(gym.make(case.env), view=case.view), gym.make(case.env)  # type: ignore[arg-type]
    actions = np.random.default_rng(SEED).integers(7, size=case.steps).tolist()

    def step_env(env: gym.Env) -> None:
        env.reset(seed=SEED)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    timers = (partial(timing.measure_cpu_seconds, step_env, env) for env in envs)
    ours, bare = 1e6 / case.steps * np.array(timing.measure_interleaved(case.repeats, *timers))
    return {"bare": Comparison.from_ratio("µs", ours, "bare env", bare)}


def measure_predict(case: Case) -> dict[str, Comparison]:
    """How many times faster ``predict`` is than PPO's, with a program trained for ``steps``."""
    run = case.create_run()
    models = create_model(run).learn(case.steps), create_model(_create_ppo_run(case))

    def measure_microseconds(model: Any) -> float:
        env = model.get_env()
        env.reset()
        random_actions = (np.array([env.action_space.sample()]) for _ in range(case.batch))
        observations = np.concatenate([env.step(actions)[0] for actions in random_actions])
        observation = observations if case.batch > 1 else observations[0]

        def call_predict() -> None:
            state = None
            for _ in range(PREDICT_CALL_COUNT):
                _, state = model.predict(observation, state, deterministic=True)

        return 1e6 * timing.measure_cpu_seconds(call_predict) / PREDICT_CALL_COUNT

    timers = (partial(measure_microseconds, model) for model in models)
    ours, ppo = timing.measure_interleaved(case.repeats, *timers)
    return {"PPO": Comparison("µs", ours, "PPO", ppo, ppo / ours)}
