"""Raw files to cohort, trajectories and history features."""
