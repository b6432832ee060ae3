"""Behavior models: interpretable estimates of what clinicians do in each state."""
