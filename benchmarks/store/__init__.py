"""Reads and writes results directories."""
