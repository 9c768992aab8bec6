"""Return statistics, the sequential test and the best program's score, for both agents."""
