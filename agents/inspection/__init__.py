"""Pictures of a program's behavior, and its display in a notebook."""
