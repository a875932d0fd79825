"""The tools, and the engines that they share."""
