"""Finding what bears on a change: above all, the lines elsewhere that it may have forgotten."""
