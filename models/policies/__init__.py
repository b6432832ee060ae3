"""Target policies: states in, action probabilities out."""
