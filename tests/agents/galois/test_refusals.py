import gymnasium as gym
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

from glassrl.agents import GALOIS
from glassrl.wrappers import Hole, Sketch
from support.grids import grid

DOOR_KEY = "MiniGrid-DoorKey-5x5-v0"
PUSH = Hole(["left", "right"], ["angle"])


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Pendulum-v1", {}, "Discrete actions.*InstantScrum"),
        (DOOR_KEY, {"preset": "papers"}, "did you mean 'paper'"),
        (DOOR_KEY, {"training": {"gama": 0.9}}, "did you mean 'gamma'"),
        (DOOR_KEY, {"training": {"gamma": 2}}, r"gamma\s+.* less than or equal to 1"),
        (DOOR_KEY, {"action_names": list("abcdefg")}, "leave out feature_names and action_names"),
        (DOOR_KEY, {"sketch": Sketch(what=Hole(["jump"], []))}, "Unknown action 'jump'"),
        ("CartPole-v1", {"sketch": Sketch(where=PUSH, what=PUSH)}, "WHERE hole needs objects"),
        ("CartPole-v1", {"sketch": Sketch(what=Hole(["left"], ["angel"]))}, "did you mean 'angle'"),
    ],
)
def test_what_cannot_work_is_refused_at_construction(env, options, message):
    with pytest.raises(ValueError, match=message):
        GALOIS("MlpPolicy", env, **options)


@pytest.mark.parametrize("method", ["predict", "explain"])
def test_a_raw_minigrid_observation_gets_an_error_that_names_the_wrapper(box_key, method):
    with pytest.raises(ValueError, match=r"MiniGridValuation\(env, view='full'\)"):
        getattr(box_key, method)(gym.make(DOOR_KEY).reset(seed=0)[0])


def test_sub_envs_with_different_views_are_refused():
    envs = DummyVecEnv([lambda: grid(DOOR_KEY), lambda: grid(DOOR_KEY, "partial")])
    with pytest.raises(ValueError, match="different vocabularies"):
        GALOIS("MlpPolicy", envs)


def test_load_gives_a_raw_env_the_saved_view_and_refuses_another(tmp_path):
    GALOIS("MlpPolicy", grid(DOOR_KEY, "partial")).save(tmp_path / "model")
    env = GALOIS.load(tmp_path / "model", env=DOOR_KEY).get_env()
    assert env.get_attr("vocabulary")[0].options == {"view": "partial"}
    with pytest.raises(ValueError, match="doesn't match the env's"):
        GALOIS.load(tmp_path / "model", env=grid(DOOR_KEY))
