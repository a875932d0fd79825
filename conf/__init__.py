"""Configuration: settings, limits, folders and model catalogues."""
