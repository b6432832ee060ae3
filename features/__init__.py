"""The feature store: data checks, states for models, and rules evaluated on them."""
