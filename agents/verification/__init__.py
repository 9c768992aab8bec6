"""Proves claims about a program's actions, or finds counterexamples, with the Z3 solver."""

from glassrl.agents.verification.result import VerificationResult

__all__ = ["VerificationResult"]
