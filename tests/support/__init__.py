"""What the end-to-end tests share. tests/conftest.py hands it out as fixtures."""

from .client import TIMEOUT, Client, Result
from .kernel import Kernel
from .places import PROGRAM, SOURCE
from .workspace import Workspace

__all__ = ["PROGRAM", "SOURCE", "TIMEOUT", "Client", "Kernel", "Result", "Workspace"]
