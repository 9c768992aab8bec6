import pytest

from glassrl.agents import GALOIS, InstantScrum
from glassrl.wrappers import MiniGridValuation
from support.contract import Contract, ContractCase


class AgentContract(Contract):
    def test_the_budget_is_enough_to_change_the_program(self, trained):
        assert trained.program != self.subject.create_model().program


class TestFormulas(AgentContract):
    subject = ContractCase(InstantScrum, "CartPole-v1", 4_096)


@pytest.mark.filterwarnings("ignore:This program has memory")
class TestBFPlusPlus(AgentContract):
    subject = ContractCase(InstantScrum, "Pendulum-v1", 4_096, kwargs={"language": "bf++"})


class TestRules(AgentContract):
    subject = ContractCase(InstantScrum, "CartPole-v1", 2_048, kwargs={"language": "rules"})


class TestGALOIS(AgentContract):
    subject = ContractCase(GALOIS, "MiniGrid-DoorKey-5x5-v0", 4_096, MiniGridValuation)
