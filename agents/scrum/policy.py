"""Instant Scrum's SB3 policy."""

from typing import Any

from gymnasium import spaces

from glassrl.agents.common.persistence.format1 import migrate_interface
from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.common.program import Program
from glassrl.agents.scrum.languages import Language, parse_program
from glassrl.agents.scrum.serialization import create_component


class ProgramPolicy(ReadablePolicy):
    """Runs a program of the language in ``interface["language"]``."""

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, interface: dict[str, Any]
    ) -> None:
        super().__init__(observation_space, action_space, migrate_interface(interface))
        self.language: Language = create_component(interface["language"])
        self.language.bind(self.inputs.features, self.actions)
        self.actions, self.language_name = self.language.actions, self.language.name
        self.program = self.language.blank()

    def parse(self, text: str) -> Program:
        return parse_program(self.language, text)

    def restore(self, text: str) -> Program:
        return self.language.restore(text)
