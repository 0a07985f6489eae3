"""pandas, DuckDB and formulas look up the variables that a string names."""

from __future__ import annotations

import re

from .libraries import Callee
from .magics import words

LONGEST_QUERY = 100_000

_QUERIES = words("eval execute query sql sqldf glm logit mixedlm ols dmatrices dmatrix")
_NAME = r"[^\W\d]\w*"
_TABLES = r"(?i)\b(?:from|join)\s+((?:\w+(?:\s+(?:as\s+)?\w+)?\s*,\s*)*\w+)"


def is_query(callee: Callee) -> bool:
    return callee.path[-1] in _QUERIES and bool(callee.call.positional or callee.call.keywords)


def names_in_query(callee: Callee, text: str) -> list[str]:
    if callee.path[-1] == "eval" and callee.package == "pandas":
        return re.findall(_NAME, text)
    if "~" in text and callee.path[-1] not in ("eval", "query"):
        return re.findall(rf"(?<![\w.])({_NAME})\s*[(.]", text)
    tables = " ".join(re.findall(_TABLES, text))
    return re.findall(f"@({_NAME})", text) + re.findall(_NAME, tables)


def changes_database(callee: Callee, text: str) -> bool:
    """DuckDB's own functions share a connection that no variable holds."""
    statement = r"(?i)(?:^|;)\s*(?:alter|attach|copy|create|delete|drop|insert|load|set|update)\b"
    return callee.package == "duckdb" and bool(re.search(statement, text, re.MULTILINE))
