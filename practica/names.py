"""Names that the study file and the models both reserve."""

CURRENT_PRACTICE = "current_practice"
