"""Missingness-avoiding models (section 3.5 of Matsson's thesis), which seldom need gaps filled."""
