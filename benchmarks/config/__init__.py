"""Parses and validates suites, and expands them into runs."""
