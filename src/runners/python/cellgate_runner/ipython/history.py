"""IPython's history, with its database kept away from start-up and from each cell."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any

from IPython.core import history

from ..base.encoding import repair

# What waits for a database that cannot be written, and how long each later try may hold a cell up.
MOST_WAITING = 1000
RETRY_MS = 50


def _after_saving(name: str) -> Any:
    def method(self: HistoryManager, *arguments: Any, **options: Any) -> Any:
        self.save()
        return getattr(history.HistoryManager, name)(self, *arguments, **options)

    return method


class HistoryManager(history.HistoryManager):
    """Opens the database on first need, and writes when asked rather than from a thread."""

    connection_options: Any
    db: Any
    db_output_cache: Any
    enabled: Any
    hist_file: Any
    # Plain attributes in place of traits that each cell sets or reads, at many times the cost.
    _i00 = _i = _ii = _iii = ""
    db_input_cache: Any = None
    input_hist_parsed: Any = None
    input_hist_raw: Any = None

    def __init__(self, shell: Any, forgotten_list: str | None) -> None:
        """ipython_history.h describes the list. A replay has "", an outside runner None."""
        self._forgotten_list = forgotten_list
        self._wanted = self._lacks_session = False
        self.db_input_cache, self.input_hist_parsed, self.input_hist_raw = [], [""], [""]
        super().__init__(shell=shell, parent=shell, enabled=False)
        sections = (self.config[name] for name in ("HistoryManager", "HistoryAccessor"))
        self._wanted = next((each.enabled for each in sections if "enabled" in each), True)
        if forgotten_list == "":
            self.hist_file = ":memory:"
        # Never reached, so IPython never looks for its saving thread.
        self.db_cache_size = 1 << 62

    def erasable_file(self) -> str | None:
        if not self._wanted or str(self.hist_file) == ":memory:":
            return ""
        self.hist_file = Path(self.hist_file).absolute()
        return str(self.hist_file) if self._forgotten_list else None

    def align(self, count: int) -> None:
        """Keeps In[count] right when a restart, or a cell that IPython did not see, moved it."""
        for inputs in (self.input_hist_parsed, self.input_hist_raw):
            if len(inputs) != count:
                inputs[count:] = [""] * (count - len(inputs))

    def save(self) -> None:
        self.writeout_cache()

    def writeout_cache(self, conn: Any = None) -> None:
        try:
            self._connect()
            if self.enabled and (self.db_input_cache or self.db_output_cache):
                with self.db:
                    self.db.execute("BEGIN IMMEDIATE")
                    self._write_unless_forgotten()
        except Exception as error:
            self.log.debug("IPython's history could not be saved: %r", error)
            del self.db_input_cache[:-MOST_WAITING], self.db_output_cache[:-MOST_WAITING]
            with contextlib.suppress(Exception):
                self.db.execute(f"PRAGMA busy_timeout = {RETRY_MS}")
        else:
            self.db_input_cache, self.db_output_cache = [], []

    def _write_unless_forgotten(self) -> None:
        forgotten = self._forgotten_lines()
        # A cell that ran others through run_cell leaves line numbers that come again.
        for statement, rows in (
            ("REPLACE INTO history VALUES (?, ?, ?, ?)", self.db_input_cache),
            ("REPLACE INTO output_history VALUES (?, ?, ?)", self.db_output_cache),
        ):
            for line, *texts in rows:
                if line not in forgotten:
                    self.db.execute(statement, (self.session_number, line, *map(repair, texts)))
        for inputs in (self.input_hist_parsed, self.input_hist_raw):
            for line in forgotten:
                if line < len(inputs):
                    inputs[line] = ""

    def _forgotten_lines(self) -> set[int]:
        try:
            with open(self._forgotten_list or "", encoding="ascii") as lines:
                return set(map(int, lines))
        except (FileNotFoundError, NotADirectoryError):
            return set()

    def _connect(self) -> None:
        if self._wanted:
            self._wanted = False
            self.connection_options = {"check_same_thread": False, **self.connection_options}
            self.enabled = self._lacks_session = True
            self.init_db()
        if self._lacks_session:
            self.new_session()
            self._lacks_session = False

    def new_session(self, conn: Any = None) -> None:
        super().new_session(conn)
        if self.enabled and self._forgotten_list:
            mark = (os.path.basename(self._forgotten_list), self.session_number)
            with self.db:
                self.db.execute("UPDATE sessions SET remark = ? WHERE session = ?", mark)

    get_last_session_id = _after_saving("get_last_session_id")
    get_range = _after_saving("get_range")
    get_session_info = _after_saving("get_session_info")
    get_tail = _after_saving("get_tail")
    search = _after_saving("search")
