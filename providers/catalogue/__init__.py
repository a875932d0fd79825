"""Which models there are, what a name means, and which one `auto` picks. Nothing here uses the network."""
