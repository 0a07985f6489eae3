"""Cells on the standard library alone."""
