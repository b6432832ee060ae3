"""Simulated patients, for whom the true value of any policy can be computed."""
