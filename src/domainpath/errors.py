"""The errors and warnings that users see."""

import warnings


class InputError(ValueError):
    """Bad input or settings. The message names the cause, so commands print no traceback."""


class RetryableError(InputError):
    """A file was damaged or changed. Unlike other bad input, the same work may succeed next time."""


def warn_unconverged(message: str) -> None:
    """Issue a ``ConvergenceWarning`` for the solver's caller. The workflow repeats it on its page.

    Parameters
    ----------
    message : str
        Names the solver, the limit at which it stopped, and the setting to change.
    """
    from sklearn.exceptions import ConvergenceWarning  # takes a second, so only when needed

    warnings.warn(message, ConvergenceWarning, stacklevel=3)
