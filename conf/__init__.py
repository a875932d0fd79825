"""Settings, limits and model catalogues: what every other layer may import."""
