"""The ways of linting and testing that Confer recognises by itself, one module for each language."""
