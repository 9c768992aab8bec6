"""The SB3 policy that runs a logic program."""

from typing import Any

from gymnasium import spaces

from glassrl.agents.common.persistence.format1 import migrate_interface
from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import Domain


class LogicPolicy(ReadablePolicy):
    """Runs a :class:`LogicProgram`."""

    program: LogicProgram
    language_name = "galois"

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, interface: dict[str, Any]
    ) -> None:
        super().__init__(observation_space, action_space, migrate_interface(interface))
        self.domain = Domain(self.interface)
        self.program = LogicProgram(self.domain)

    def parse(self, text: str) -> LogicProgram:
        return LogicProgram.parse(self.domain, text)
