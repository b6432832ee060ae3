"""Off-policy evaluation: estimates, their uncertainty, and whether the data supports them."""
