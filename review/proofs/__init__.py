"""Proofs: a test that fails on the code as it is, and passes with the smallest fix."""
