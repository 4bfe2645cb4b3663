"""The moment detector of Doretto and Yao."""
