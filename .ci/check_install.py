"""Uses an installed glassrl that lies in the folder named by the first argument."""

import subprocess
import sys
from pathlib import Path

import glassrl.agents
from glassrl.agents import GALOIS, InstantScrum

installed = Path(glassrl.agents.__file__)
assert installed.is_relative_to(sys.argv[1]), f"{installed} isn't the installed copy"

for model in (
    InstantScrum("MlpPolicy", "CartPole-v1", seed=0),
    InstantScrum("MlpPolicy", "CartPole-v1", language="bf++", seed=0),
    InstantScrum("MlpPolicy", "FrozenLake-v1", seed=0),
    GALOIS("MlpPolicy", "MiniGrid-DoorKey-5x5-v0", seed=0),
):
    model.learn(4_000).export("policy.c")
    model.export("policy.py")
    print(model.program)

command = [str(Path(sys.argv[1], "bin", "glassrl")), "bench", "quick", "--out", "quick"]
subprocess.run(
    [*command, "--algo", "PPO", "--task", "Cart*", "--seed", "100", "--set", "steps=500"],
    check=True,
)
assert Path("quick/results.csv").is_file() and Path("quick/report.html").is_file()
