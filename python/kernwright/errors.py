"""The exceptions. Each is a `kernwright.Error`, and also the built-in one nearest in meaning."""


class Error(Exception):
    """Its text starts with the place in the source, as a compiler's message does."""

    message = ""
    file: str | None = None
    line = 0
    column = 0


class UsageError(Error, ValueError):
    """An option that makes no sense."""


class InputError(Error, ValueError):
    """A source, a target or a file that is wrong."""


class ArgumentError(Error, TypeError, ValueError):
    """Values that do not fit a function's signature."""


class NotFoundError(Error, LookupError, ValueError):
    """No function, symbol, CPU, feature or device has that name."""


class UnsupportedError(Error, RuntimeError):
    """Valid, but beyond this machine or this build."""


class LimitError(Error, RuntimeError):
    """Past a stated limit, or out of memory."""


class FaultError(Error, RuntimeError):
    """A kernel failed while it ran."""


class SystemCallError(Error, OSError):
    """The operating system or a driver refused."""


class InternalError(Error, RuntimeError):
    """The compiler crashed, or another defect of Kernwright's."""


class StoppedError(FaultError, TimeoutError):
    """A kernel ran past its timeout, or was told to stop."""


_BY_KIND = (  # in the order of kw_error_kind
    Error,
    UsageError,
    InputError,
    ArgumentError,
    NotFoundError,
    UnsupportedError,
    LimitError,
    FaultError,
    SystemCallError,
    InternalError,
    StoppedError,
)


def _create(kind: int, report: str, message: str, location: tuple[str | None, int, int]) -> Error:
    error = _BY_KIND[kind](report if location[0] else message)
    error.message = message
    error.file, error.line, error.column = location
    return error
