import pytest

from glassrl.benchmarks.config.runs import Outcome
from glassrl.benchmarks.store.directory import ResultStore

MARKUP = "<script>alert(1)</script> | $x_$"
PROGRAM_FILE = "-[</pre><b>!```&lt;"
# Return, and the seconds to solve, for seeds 0 to 2.
RUNS = {
    MARKUP: [(100, 1), (90, 2), (80, None)],
    "PPO": [(60, 10), (50, 20), (40, 30)],
    "DQN": [(30, 5), (20, None), (10, None)],
}


@pytest.fixture
def directory(tmp_path):
    """A results directory whose statistics can be computed by hand."""
    store = ResultStore(tmp_path / "trial")
    task = {"scored": ["Small-v0"], "target": 95, "paper": {"PPO": {"Large-v0": 7}}}
    store.write_metadata({"name": "trial", "reference": "PPO", "tasks": {"Walk": task}})
    for algo, seeds in RUNS.items():
        for seed, (score, seconds) in enumerate(seeds):
            names = {"algo": algo, "task": "Walk", "seed": seed, "run_key": f"{algo[:3]}{seed}"}
            end = {"env_id": "Small-v0", "n_timesteps": 4000, "train_seconds": 40}
            row = names | end | {"status": "ok", "train_env_id": "Small-v0", "mean_reward": score}
            if seconds:
                row |= {"solved_seconds": seconds, "solved_timesteps": 100 * seconds}
            if algo == MARKUP:
                row |= {"program": f"{PROGRAM_FILE}{seed}", "program_size": 5}
                row["program_author"] = "lstm" if seed else "dummy"
            start = row | {"n_timesteps": 10, "train_seconds": 0.1, "mean_reward": 0}
            transfer = row | {"env_id": "Large-v0", "mean_reward": score / 10}
            files = {"episode.gif": b"GIF89a"} if algo == MARKUP else {}
            store.add_outcome(Outcome([row, transfer], [start, row], files))
    failure = row | {"seed": 3, "run_key": "x", "status": "failed", "error": "<i>it broke</i>"}
    store.add_outcome(Outcome([failure]))
    return store.directory
