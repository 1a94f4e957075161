"""The one exception that users are meant to see, and how it is shown."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message is one line that names it and says why."""


def one_line(error: BaseException) -> str:
    """An exception's message, with any notes that were added on its way up."""
    message = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error) or type(error).__name__
    return ". ".join(" ".join(part.splitlines()) for part in [message, *getattr(error, "__notes__", [])])


def cause_of(error: OSError) -> str:
    """Such as "permission denied", without the number and the path."""
    return (error.strerror or str(error)).lower()
