"""The report's sections. Each puts its tables and figures on the page."""
