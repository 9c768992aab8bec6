import numpy as np
import pytest
from stable_baselines3 import A2C

from glassrl.agents import InstantScrum
from glassrl.agents.scrum import StopOnPlateau, StopOnTimeLimit
from glassrl.agents.scrum.languages.bfpp import starters
from support.envs import RandomObservationEnv, create_box

NO_RETEST = {"retest_programs": 0}


def paper_model(settings=NO_RETEST, **options):
    return InstantScrum(
        "MlpPolicy", "CartPole-v1", preset="paper", settings=settings, seed=0, **options
    )


@pytest.mark.parametrize(
    ("team", "authors"),
    [
        ("small", {"lstm(50,50)", "gen(0.2,0.2)"}),
        ("genetic", {"gen(0.2,0.2)"}),
        ("neural", {"lstm(50,50)"}),
        (
            "large",
            {f"lstm({sizes})" for sizes in ("10", "50", "256", "10,10", "50,50", "256,256")}
            | {"gen(0.33,0.2)", "gen(0.17,0.2)", "gen(0.083,0.2)"},
        ),
    ],
)
def test_every_member_of_a_team_writes_programs(team, authors):
    table = paper_model(team=team, initial_programs=starters.CART_POLE).learn(6_000).codebase
    assert set(table.author) == authors | {"user"}
    children = table[table.author.astype(str).str.startswith("gen")]
    assert (children.parent1 < children.index).all()


def test_a_team_that_only_modifies_needs_programs():
    with pytest.raises(ValueError, match="can only modify programs"):
        paper_model(team="genetic").learn(100)


def test_the_closing_retest_is_counted_and_picks_the_winner():
    before = paper_model().learn(4_000).codebase.reward.nlargest(5, keep="all").index
    model = paper_model({"retest_programs": 5, "retest_episodes": 30}).learn(4_000)
    table = model.codebase
    finalists = table[table.index.isin(before) & (table.tests >= 30)]
    assert len(finalists) == 5
    assert model.program.tokens == finalists.program[finalists.reward.idxmax()]
    assert 5_000 < model.num_timesteps == model.get_env().env_method("get_total_steps")[0]


@pytest.mark.parametrize("algorithm", [InstantScrum, A2C])
def test_a_plateau_stops_training_but_rising_negative_returns_do_not(algorithm):
    rewards = iter(np.minimum(np.arange(-50.0, 10_000), -20))
    env = RandomObservationEnv(create_box(1), create_box(1), lambda *_: next(rewards), length=1)
    model = algorithm("MlpPolicy", env, seed=0, device="cpu").learn(
        5_000, StopOnPlateau(patience=9)
    )
    assert 40 <= model.num_timesteps < 300


def test_the_time_limit_stops_training():
    assert paper_model().learn(10**9, StopOnTimeLimit(0)).num_timesteps == 1
    assert paper_model().learn(300, StopOnTimeLimit(3_600)).num_timesteps == 300
