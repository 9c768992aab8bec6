"""Rule lists: the first rule that holds chooses the action."""

from glassrl.agents.scrum.languages.rules.language import Rules

__all__ = ["Rules"]
