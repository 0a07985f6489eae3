"""Which names a cell used and changed. tracker.py is the way in."""
