"""Saved models: explicit state, format versions and migrations."""
