"""The valuation of MiniGrid and BabyAI: a view builds a map, which is encoded as a vector."""
