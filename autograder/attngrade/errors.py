"""The error for problems that the user can put right."""


class WorkbookError(Exception):
    """Its message is one clear line, and is shown without a traceback."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback."""
        return [str(self)]
