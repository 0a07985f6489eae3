"""Jupyter's debug protocol, on debugpy's engine."""
