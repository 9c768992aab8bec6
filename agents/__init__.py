"""Agents whose policy is a short program."""

# Importing one agent shouldn't cost the other's start-up time.
lazy from glassrl.agents.common.text import ProgramError
lazy from glassrl.agents.galois import GALOIS
lazy from glassrl.agents.scrum import InstantScrum, StopOnPlateau, StopOnTimeLimit

__all__ = ["GALOIS", "InstantScrum", "ProgramError", "StopOnPlateau", "StopOnTimeLimit"]
