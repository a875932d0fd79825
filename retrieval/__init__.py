"""The context engine: from a question, a traceback or a diff to the code that matters."""
