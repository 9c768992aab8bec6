import pytest

from glassrl.agents import GALOIS
from glassrl.agents.scrum.languages import BFPlusPlus, Rules
from glassrl.benchmarks import UsageError, bench
from glassrl.benchmarks.config.suite import MAX_SUITE_BYTES, SUITES_DIRECTORY, Suite, read_suite
from glassrl.wrappers import SubtaskReward
from support.suites import CONSTANT_AGENT, create_suite

TEXT = 'steps = 1e3\nseeds = [1, 2]\n[algorithms.PPO]\n[tasks."Stäbe"]\nenv = "CartPole-v1"\n'
CIRCULAR_WARM_START = {"a": {"class": CONSTANT_AGENT, "warm_start": {"algorithm": "a"}}}


def get_run_keys(source):
    return [run.key for run in Suite(source).expand_runs()]


@pytest.mark.parametrize(
    ("invalid_values", "message"),
    [
        ({"stpes": 5}, "unknown key 'stpes'; did you mean 'steps'"),
        ({"algorithms": {"InstantScum": {}}}, "unknown algorithm .* 'InstantScrum'"),
        (
            {"algorithms": {"a": {"class": "absent.Agent"}}},
            "a: class: cannot import 'absent.Agent'",
        ),
        ({"algorithms": {"PPO": {"kwargs": {"gama": 1}}}}, "PPO on CartPole-v1: .* mean 'gamma'"),
        ({"algorithms": {"InstantScrum": {"kwargs": {"langauge": "bf++"}}}}, "mean 'language'"),
        ({"algorithms": {"MPPS": {"kwargs": {"gama": 1}}}}, "mean 'gamma'"),
        ({"algorithms": {"PPO": {"kwargs": {"seed": 1}}}}, "kwargs cannot contain 'seed'"),
        ({"algorithms": {"PPO": {"tasks": ["CartPole"]}}}, "unknown task .* 'CartPole-v1'"),
        ({"algorithms": {"PPO": {"warm_start": {"program": "x"}}}}, "no warm_start method"),
        ({"algorithms": CIRCULAR_WARM_START}, "circular dependency: a on CartPole-v1 -> a on"),
        ({"algorithms": {}}, "has no algorithms"),
        ({"tasks": {"Cartpole-v1": {}}}, "unknown env 'Cartpole-v1'; did you mean 'CartPole-v1'"),
        ({"tasks": {"CartPole-v1": {"solve": 1}}}, "tasks: CartPole-v1: .* mean 'solved'"),
        ({"tasks": {"CartPole-v1": {"paper": {"A2C": [1, 2]}}}}, "2 returns for 1 envs"),
        ({"wrappers": ["SubtaskRewards"]}, "unknown wrapper .* 'SubtaskReward'"),
        ({"wrappers": [{"class": "MiniGridValuation", "veiw": "full"}]}, "mean 'view'"),
        ({"reference": "A3C"}, "reference: .* mean 'A2C'"),
        ({"steps": 0}, "steps: expected at least 1, not 0"),
        ({"steps": "many"}, "steps: expected an integer, not 'many'"),
        ({"steps": "tuned"}, "no budget"),
        ({"seeds": [1, 1]}, "different seeds"),
        ({"steps": True}, "steps: expected an integer, not True"),
        ({"checkpoint_ratio": 1}, "checkpoint_ratio: expected more than 1, not 1"),
        ({"kwargs": 3}, "kwargs: expected a table, not 3"),
        ({"tasks": {"CartPole-v1": 3}}, "tasks: CartPole-v1: expected a table, not 3"),
        ({"imports": ["absent"]}, "imports: cannot import 'absent'"),
        ({"normalize": "no"}, "true or false"),
        ({"solved": {"gap": 1, "reward": 2}}, "exactly one of"),
        ({"stop_when_solved": True}, "stop_when_solved needs"),
    ],
)
def test_an_invalid_suite_is_rejected_before_any_run(invalid_values, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        bench(create_suite(**invalid_values), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"steps = \n", "line 1"), (TEXT.encode("utf-16"), "UTF-8"), (None, "larger than")],
)
def test_a_file_that_cannot_be_read_is_rejected(content, message, tmp_path):
    (file := tmp_path / "mine.toml").write_bytes(content or b"#" * (MAX_SUITE_BYTES + 1))
    with pytest.raises(UsageError, match=message):
        Suite(file)


def test_an_unknown_suite_gets_the_nearest_name():
    with pytest.raises(UsageError, match="did you mean 'quick'"):
        Suite("quik")


def test_a_file_saved_on_windows_gives_the_same_runs(tmp_path):
    (clean := tmp_path / "clean.toml").write_text(TEXT, encoding="utf-8")
    (windows := tmp_path / "windows.toml").write_text(TEXT, encoding="utf-8-sig", newline="\r\n")
    assert get_run_keys(windows) == get_run_keys(clean)
    assert len(set(get_run_keys(clean))) == 2


@pytest.mark.parametrize("name", sorted(file.stem for file in SUITES_DIRECTORY.glob("*.toml")))
def test_built_in_suites_use_held_out_seeds(name):
    if "speed" not in read_suite(name):
        assert min(run.seed for run in Suite(name).expand_runs()) >= 100


def test_later_layers_override_tuned_settings():
    ppo = {"kwargs": {"gamma": 0.5}, "on": {"Acrobot-v1": {"steps": "tuned", "n_envs": 2}}}
    tasks = {"CartPole-v1": {"steps": 7}, "Acrobot-v1": {}}
    suite = Suite(
        create_suite(algorithms={"PPO": ppo}, tasks=tasks), {"kwargs": {"ent_coef": 0.25}}
    )
    cart_pole, acrobot = (run.settings for run in suite.expand_runs())
    assert (cart_pole.steps, cart_pole.n_envs, cart_pole.normalize) == (7, 8, False)
    assert (acrobot.steps, acrobot.n_envs, acrobot.normalize) == (1_000_000, 2, True)
    assert [acrobot.kwargs[name] for name in ("gamma", "ent_coef", "n_steps")] == [0.5, 0.25, 256]


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 201},
        {"kwargs": {"gamma": 0.5}},
        {"env_kwargs": {"sutton_barto_reward": True}},
        {"train_wrappers": ["NormalizeReward"]},
        {"eval_episodes": 5},
        {"algorithms": {"A2C": {"class": "PPO"}}},
    ],
)
def test_settings_that_affect_results_change_the_key(change):
    assert (
        get_run_keys(create_suite(**change))
        != get_run_keys(create_suite())
        == get_run_keys(create_suite(save_model=False))
    )


@pytest.mark.parametrize(
    ("env_id", "settings", "expected"),
    [
        ("CartPole-v1", {}, "rl-baselines3-zoo"),
        ("Taxi-v4", {}, "GALOIS paper"),
        ("CartPole-v1", {"kwargs": {"gamma": 0.5}}, "custom"),
        ("CartPole-v1", {"tuned": False}, "custom"),
        ("CartPole-v1", {"class": "A2C"}, ""),
    ],
)
def test_a_run_records_the_source_of_its_hyperparameters(env_id, settings, expected):
    (run,) = Suite(create_suite(algorithms={"PPO": settings}, tasks={env_id: {}})).expand_runs()
    assert run.hyperparameters == expected


@pytest.mark.parametrize(
    ("language", "released_key"), [(BFPlusPlus(), "f8b0cddae6a2"), (Rules(), "5ec7a331b1e8")]
)
def test_new_fields_of_a_language_do_not_change_released_keys(language, released_key):
    algorithms = {"InstantScrum": {"kwargs": {"language": language}}}
    config = {"steps": 1, "algorithms": algorithms, "tasks": {"CartPole-v1": {}}}
    assert get_run_keys(config) == [released_key]


def test_keys_do_not_depend_on_module_paths(monkeypatch):
    config = create_suite(algorithms={"GALOIS": {}}, wrappers=["SubtaskReward"])
    expected = get_run_keys(config)
    for cls in (GALOIS, SubtaskReward):
        monkeypatch.setattr(cls, "__module__", "glassrl.moved")
    assert get_run_keys(config) == expected


def test_runs_are_selected_by_label_or_glob_and_ordered_by_seed():
    algorithms = {"PPO": {}, "PPO[v]": {"class": "PPO"}, "A2C": {}}
    suite = Suite(create_suite(algorithms=algorithms, seeds=[5, 6]))
    assert [(run.algo, run.seed) for run in suite.expand_runs(["PPO[v]", "A*"])] == [
        ("PPO[v]", 5),
        ("A2C", 5),
        ("PPO[v]", 6),
        ("A2C", 6),
    ]
