"""An example of each kind of Confer plugin."""
