"""Cells through IPython."""
