"""IPython's history, with its database kept away from start-up and from each cell."""

from __future__ import annotations

from typing import Any

from IPython.core import history

from .encoding import repair


def _after_saving(name: str) -> Any:
    def method(self: HistoryManager, *arguments: Any, **options: Any) -> Any:
        self.save()
        return getattr(history.HistoryManager, name)(self, *arguments, **options)

    return method


class HistoryManager(history.HistoryManager):
    """Opens the database on first need, and writes when asked rather than from a thread."""

    connection_options: Any
    db_output_cache: Any
    # Plain attributes in place of traits that each cell sets or reads, at many times the cost.
    _i00 = _i = _ii = _iii = ""
    db_input_cache: Any = None
    input_hist_parsed: Any = None
    input_hist_raw: Any = None

    def __init__(self, shell: Any) -> None:
        self._wanted = False
        self._last_saved_line = 0
        self.db_input_cache, self.input_hist_parsed, self.input_hist_raw = [], [""], [""]
        super().__init__(shell=shell, parent=shell, enabled=False)
        sections = (self.config[name] for name in ("HistoryManager", "HistoryAccessor"))
        self._wanted = next((each.enabled for each in sections if "enabled" in each), True)
        # Never reached, so IPython never looks for its saving thread.
        self.db_cache_size = 1 << 62

    def align(self, count: int) -> None:
        """Keeps In[count] right when a restart, or a cell that IPython did not see, moved it."""
        for inputs in (self.input_hist_parsed, self.input_hist_raw):
            if len(inputs) != count:
                inputs[count:] = [""] * (count - len(inputs))

    def save(self) -> None:
        self.writeout_cache()

    def writeout_cache(self, conn: Any = None) -> None:
        # A cell that ran others through run_cell leaves line numbers that come again.
        inputs, self.db_input_cache = self.db_input_cache, []
        for line, source, raw in inputs:
            if line > self._last_saved_line:
                self._last_saved_line = line
                self.db_input_cache.append((line, repair(source), repair(raw)))
        try:
            self._connect()
            super().writeout_cache(conn)
        except Exception as error:
            self.enabled = False
            self.log.debug("IPython's history is no longer saved: %r", error)
        if not self.enabled:
            self.db_input_cache, self.db_output_cache = [], []

    def _connect(self) -> None:
        if self._wanted:
            self._wanted = False
            self.connection_options = {"check_same_thread": False, **self.connection_options}
            self.enabled = True
            self.init_db()
            super().new_session()

    def new_session(self, conn: Any = None) -> None:
        self._last_saved_line = 0
        super().new_session(conn)

    get_last_session_id = _after_saving("get_last_session_id")
    get_range = _after_saving("get_range")
    get_session_info = _after_saving("get_session_info")
    get_tail = _after_saving("get_tail")
    search = _after_saving("search")
