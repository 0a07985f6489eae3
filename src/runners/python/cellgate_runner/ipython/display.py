"""Where IPython's displays and results leave for the gateway."""

from __future__ import annotations

from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher

from ..base.subshell import Subshell, here
from ..transport.streams import Routed


class _Publisher(Routed):
    shell: Any
    pub_socket = topic = None

    @property
    def session(self) -> Any:
        return self.shell.kernel.session

    def _publish(self, msg_type: str, content: dict[str, Any]) -> None:
        kept = self.after_hooks(msg_type, content)
        if kept is not None:
            self.shell.kernel.link.publish(msg_type, kept)


class ZMQDisplayPublisher(_Publisher, DisplayPublisher):
    def publish(
        self,
        data: dict[str, Any],
        metadata: dict[str, Any] | None = None,
        source: object = None,
        *,
        transient: dict[str, Any] | None = None,
        update: bool = False,
        **ignored: object,
    ) -> None:
        self._validate_data(data, metadata)
        content = {"data": data, "metadata": metadata or {}, "transient": transient or {}}
        self._publish("update_display_data" if update else "display_data", content)

    def clear_output(self, wait: bool = False) -> None:
        self._publish("clear_output", {"wait": wait})


class ZMQShellDisplayHook(_Publisher, DisplayHook):
    # True while a result is being formatted.
    formatting = False
    # Not a trait, as each cell sets it twice.
    exec_result = None

    @property
    def prompt_count(self) -> int:
        return here.count if Subshell.has_run_cell and here.count else super().prompt_count

    def start_displayhook(self) -> None:
        self.shell.transcribe()

    def write_output_prompt(self) -> None:
        """The frontend draws the prompt."""

    def compute_format_data(self, result: object) -> Any:
        self.formatting = True
        try:
            return super().compute_format_data(result)
        finally:
            self.formatting = False

    def write_format_data(self, format_dict: dict[str, Any], md_dict: Any = None) -> None:
        content = {"execution_count": self.prompt_count, "data": format_dict}
        self._publish("execute_result", {**content, "metadata": md_dict or {}})

    def finish_displayhook(self) -> None:
        """Nothing separates one result from the next."""
