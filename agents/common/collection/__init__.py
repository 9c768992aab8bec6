"""Adapters for observations and actions, the rollout collector and the episode buffer."""
