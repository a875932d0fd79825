"""Zen/PAL's spellings, translated at the edge."""
