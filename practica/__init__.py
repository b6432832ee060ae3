"""Learn treatment policies from clinical records, and test whether the data supports them."""
