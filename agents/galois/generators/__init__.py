"""The generators that write challengers for the best program."""
