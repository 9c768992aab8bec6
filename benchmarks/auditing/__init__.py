"""The commands that check one program: ``audit`` and ``verify``."""
