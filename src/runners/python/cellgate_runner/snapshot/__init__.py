"""Saving the variables, and loading them again.

saving runs in a copy of the runner, and loading in the runner itself. pickling says how each kind
of value is taken apart, and rebuilding puts it together. state is what has no variable.
"""

from __future__ import annotations

import sys

# Snapshots name the functions of `rebuilding`, so a change to one of those changes the number.
FORMAT = f"{sys.implementation.name} {sys.version_info[0]}.{sys.version_info[1]}, layout 1"
