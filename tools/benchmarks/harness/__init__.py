"""Training, scoring and timing under the same rules for every detector."""
