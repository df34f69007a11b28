"""The errors that users meet. A message is one line: the cause, then the way out."""


class TurnscopeError(Exception):
    """A fault that the user can mend. The CLI prints it without a traceback. It never quotes content."""


class InvalidInput(TurnscopeError):
    """A request or file that can never succeed as it is. HTTP 400."""


class TooLarge(InvalidInput):
    """Past a stated limit of size. HTTP 413."""


class Unauthenticated(TurnscopeError):
    """No valid key. HTTP 401."""


class Forbidden(TurnscopeError):
    """The caller's role does not allow this. HTTP 403."""


class NotFound(TurnscopeError):
    """Unknown, expired, erased or in another project: callers cannot tell which. HTTP 404."""


class Unavailable(TurnscopeError):
    """Worth retrying: overload, a full disk or a store that is away. HTTP 503."""
