"""The study report, its figures, and the monitors. This layer reads results and fits nothing."""
