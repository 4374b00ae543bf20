"""A progress bar on standard error or in a notebook, for runs that last long enough to need one."""

import html
import sys
import time

_PATIENCE = 0.5  # seconds before the bar appears
_NOTHING = {"text/plain": "", "text/html": ""}


class ProgressBar:
    """`wanted=None` shows the bar only on a terminal or in a notebook."""

    def __init__(self, wanted: bool | None) -> None:
        self._forced = bool(wanted)
        self._wanted = (_is_terminal() or _is_notebook()) if wanted is None else wanted
        self._due = time.monotonic() + (0 if wanted else _PATIENCE)
        self._bar: _TerminalBar | _NotebookBar | None = None

    def update(self, share: float, text: str) -> None:
        """Show that a share of the work is done."""
        if self._bar is None and self._wanted and time.monotonic() >= self._due:
            self._bar = (_NotebookBar if _is_notebook() else _TerminalBar)(self._forced)
        if self._bar is not None:
            self._bar.show(min(share, 1.0), text)

    def close(self) -> None:
        """Take the bar away, unless it was asked for."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _is_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # It may be None, a logger's stand-in, or closed.
        return False


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class _TerminalBar:
    def __init__(self, stays: bool) -> None:
        from rich.console import Console  # Short runs should not wait for this import.
        from rich.progress import Progress

        self._progress = Progress(
            console=Console(stderr=True),
            transient=not stays,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._progress.add_task("", total=1.0)
        self._progress.start()

    def show(self, share: float, text: str) -> None:
        self._progress.update(self._task, completed=share, description=text)

    def close(self) -> None:
        self._progress.stop()


class _NotebookBar:
    """Plain HTML, since rich's bar needs ipywidgets."""

    def __init__(self, stays: bool) -> None:
        self._stays, self._shown = stays, ""
        self._output = sys.modules["IPython"].display.display(_NOTHING, raw=True, display_id=True)

    def show(self, share: float, text: str) -> None:
        if (words := f"{text} {share:.0%}") != self._shown:  # A notebook limits its messages.
            bar = f'<progress value="{share:.2f}"></progress> {html.escape(words)}'
            self._output.update({"text/plain": words, "text/html": bar}, raw=True)
            self._shown = words

    def close(self) -> None:
        if not self._stays:
            self._output.update(_NOTHING, raw=True)
