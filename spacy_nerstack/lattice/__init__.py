"""Pruned lattices over BILOU tags: marginals and span probabilities."""
