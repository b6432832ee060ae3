"""The report's figures. Each takes aggregates that are already safe to show, and gives SVG."""
