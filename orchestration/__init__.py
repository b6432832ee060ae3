"""The steps of a study, and the ways to run them."""
