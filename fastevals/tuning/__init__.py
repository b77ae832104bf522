"""Choosing a threshold: the candidates, the best of them, and how far it can be trusted."""
