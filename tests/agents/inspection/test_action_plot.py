"""``plot_actions``, and the display of models and programs in a notebook."""

import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from glassrl.agents import InstantScrum
from support.envs import RandomObservationEnv, create_box

RULES = "action_2 :- x0 > 0. action_0 :- x0 > 0.5. action_1."
OBSERVATIONS = np.float32([[0.9, 0, 0], [0.2, 1, 0], [0.1, 0, 0], [-1, 0, 0]])


def get_labels(texts):
    return [text.get_text() for text in texts]


def test_the_background_is_the_action_at_the_stated_values():
    env = RandomObservationEnv(create_box(4), create_box(1, bound=9.0))
    model = InstantScrum.from_program("action = x0 + 2*x1 + 3*x2 + x3", env)
    observations = np.float32([[-1, -1, 0, 0.25], [1, 1, 0, 0.5], [0, 0, 0, 1]])
    figure = model.plot_actions("x1", 0, feature_values={"x2": 1}, observations=observations)
    axes, colorbar = figure.axes
    mesh, dots = axes.collections
    assert (axes.get_xlabel(), axes.get_ylabel(), colorbar.get_ylabel()) == ("x1", "x0", "action")
    assert mesh.get_array()[[0, 0, -1], [0, -1, -1]].tolist() == [0.5, 4.5, 6.5]
    assert sorted(dots.get_array()) == [-2.75, 1, 3.5]
    assert "at x2 = 1, x3 = 0.5." in figure.subfigs[0].get_supxlabel()


def test_rules_get_a_legend_and_firing_rates():
    env = RandomObservationEnv(create_box(3), spaces.Discrete(3))
    model = InstantScrum.from_program(RULES, env, language="rules")
    axes, bars = model.plot_actions("x0", "x1", observations=OBSERVATIONS).axes
    assert get_labels(axes.get_legend().texts) == ["action_1", "action_2"]
    assert [bar.get_width() for bar in bars.patches] == [0.75, 0, 0.25]
    assert get_labels(bars.get_yticklabels())[1] == "action_0 :- x0 > 0.5."


def test_visited_states_respect_action_masks():
    env = RandomObservationEnv(create_box(3), spaces.Discrete(3))
    env.action_masks = lambda: np.array([True, True, False])
    model = InstantScrum.from_program(RULES, env, language="rules", seed=0)
    rates = [bar.get_width() for bar in model.plot_actions("x0", "x1").axes[1].patches]
    assert rates == pytest.approx([0, 0.25, 0.75], abs=0.04)


def test_visited_states_are_raw_and_training_can_continue():
    env = VecNormalize(make_vec_env("CartPole-v1"))
    model = InstantScrum.from_program("right if x2 + x3 > 0 else left", env, seed=0).learn(200)
    count = env.obs_rms.count
    angles = model.plot_actions("angle", "x3").axes[0].collections[1].get_offsets()[:, 0]
    assert 0 < abs(angles).max() < 0.21
    assert env.training and env.obs_rms.count <= count + 1
    assert model.learn(100, reset_num_timesteps=False).num_timesteps == 300


def test_names_stay_text_in_a_notebook():
    names = ["<script>", r"$\invalid{$"]
    env = RandomObservationEnv(create_box(2), spaces.Discrete(2))
    options = {"feature_names": names, "action_names": ["_a", r"$\b{$"], "language": "rules"}
    model = InstantScrum.from_program(r'"$\\b{$" :- "<script>" > 0.', env, **options)
    for page in (model._repr_html_(), model.program._repr_html_()):
        assert "&lt;script&gt;" in page and "<script>" not in page
    figure = model.plot_actions(*names, observations=OBSERVATIONS[:, :2])
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert get_labels(figure.axes[0].get_legend().texts) == options["action_names"]


@pytest.mark.parametrize(
    ("x", "feature_values", "message"),
    [
        ("sine", None, "did you mean 'sin'"),
        ("speed", None, "must be different"),
        ("sin", {"sin": 1}, "must be different"),
        ("sin", {"cos": np.nan}, "must be finite"),
    ],
)
def test_invalid_features_are_refused(x, feature_values, message):
    model = InstantScrum.from_program("torque = sin", "Pendulum-v1")
    with pytest.raises(ValueError, match=message):
        model.plot_actions(x, "speed", feature_values=feature_values)
