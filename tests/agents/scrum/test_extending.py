"""A language and a developer from outside the package."""

import numpy as np

from glassrl.agents import InstantScrum
from glassrl.agents.common.program import Program
from glassrl.agents.scrum.developers import Developer, GeneticDeveloper, Proposal
from glassrl.agents.scrum.languages import Language
from support.envs import evaluate_mean_return


class Vote(Program):
    def __init__(self, voters):
        self.voters = sorted(voters)

    @property
    def size(self):
        return len(self.voters)

    def __str__(self):
        return " ".join(map(str, self.voters))

    def act(self, features, state):
        return (features[:, self.voters].sum(axis=1, keepdims=True) > 0).astype(float)


class Votes(Language):
    @property
    def alphabet(self):
        return range(len(self.features))

    def decode(self, tokens):
        return Vote(tokens)

    def encode(self, program):
        return list(program.voters)

    def parse(self, text):
        return Vote(map(int, text.split()))


class Enumerator(Developer):
    count = 0

    def propose(self):
        self.count += 1
        return Proposal(Vote([voter for voter in range(4) if self.count >> voter & 1]), "count")

    def get_state(self):
        return {"count": self.count}

    def set_state(self, state):
        self.count = state["count"]


def test_they_train_save_load_and_go_on(tmp_path):
    mine = Enumerator()
    team = [mine, GeneticDeveloper()]
    model = InstantScrum("MlpPolicy", "CartPole-v1", language=Votes(), team=team, seed=0)
    model.learn(8_000).save(tmp_path / "model")
    assert evaluate_mean_return(model, "CartPole-v1") > 400
    assert "Enumerator" in set(model.codebase.author) and mine.count == 0

    loaded = InstantScrum.load(tmp_path / "model", env="CartPole-v1")
    assert isinstance(loaded.program, Vote) and loaded.program == model.program
    assert loaded.search.team[0].count == model.search.team[0].count > 0
    assert loaded.learn(3_000).search.team[0].count > model.search.team[0].count
    assert loaded.predict(np.ones(4))[0] == 1
