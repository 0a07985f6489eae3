"""Dask's tasks belong to the cell that submitted them."""
