"""The default recipe: a dense scan by trees, a boosted stage, and a network."""
