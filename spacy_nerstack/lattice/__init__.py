"""Pruned lattices over BILOU tags: best path, marginals and span probabilities."""
