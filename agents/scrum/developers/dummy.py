"""The dummy developer, which proposes tested programs again (section 3.7 of the paper)."""

from dataclasses import dataclass

from glassrl.agents.scrum.developers.base import Developer, Proposal


@dataclass(eq=False)
class DummyDeveloper(Developer):
    """Proposes a sampled parent unchanged (equation 23), to reduce its return's standard error."""

    priority: float = 1.0
    needs_parents = True

    @property
    def name(self) -> str:
        return "dummy"

    def propose(self) -> Proposal | None:
        parent = self.project.selection.draw_parent(self.rng)
        return None if parent is None else Proposal(parent.program, "copy", repeat=True)
