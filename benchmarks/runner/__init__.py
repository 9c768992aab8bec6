"""Trains, evaluates and replays models."""
