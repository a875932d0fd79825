"""One small async store interface and its back ends."""
