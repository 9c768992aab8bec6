"""The speed suite: times each interface against a reference, in one process."""
