"""Plays programs, scores the best one, and tests challengers against it."""
