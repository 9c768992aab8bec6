from glassrl.baselines import HDQN, MPPS, DiscreteSAC, MiniGridObjects, SubgoalFlags
from support.contract import Contract, ContractCase

SMALL = {
    "learning_starts": 32,
    "batch_size": 8,
    "buffer_size": 1000,
    "policy_kwargs": {"net_arch": [8]},
}


def create_door_key_subject(algorithm):
    def create_flagged_env(env):
        # Episodes must end within the budget.
        env.unwrapped.max_steps = 20
        return SubgoalFlags(MiniGridObjects(env))

    env_id = "minigrid:MiniGrid-DoorKey-5x5-v0"
    return ContractCase(
        algorithm, env_id, 256, create_flagged_env, kwargs=SMALL, accepts_env_id=False
    )


class TestDiscreteSAC(Contract):
    subject = ContractCase(DiscreteSAC, "CartPole-v1", 256, kwargs=SMALL)


class TestHDQN(Contract):
    subject = create_door_key_subject(HDQN)


class TestMPPS(Contract):
    subject = create_door_key_subject(MPPS)
