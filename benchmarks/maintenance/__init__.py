"""Tools that maintain the project's own figures: the speed suite and the published tables."""
