"""Refusals. The message is one line for the person who asked; the API sends it as `detail`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

WARNING_HEADER = "Fleetdiff-Warning"
Warn = Callable[[str], None]  # says one line to the person who asked, beside the answer


class ServiceError(Exception):
    status = 400


class Unauthorized(ServiceError):
    status = 401


class Forbidden(ServiceError):
    status = 403


class NotFound(ServiceError):
    status = 404


class Conflict(ServiceError):
    status = 409


class TooLarge(ServiceError):
    status = 413


class InputError(ServiceError, ValueError):
    """A file, an argument or a request is wrong. The message names it, and the cause."""

    status = 422


class Locked(ServiceError):
    """A stored secret cannot be decrypted. The same request works once the key is back."""

    status = 503


class TookTooMuch(ServiceError):
    status = 422


class Unavailable(ServiceError):
    status = 503


class RateLimited(ServiceError):
    status = 429

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@contextmanager
def about(place: object) -> Iterator[None]:
    """Names the file, option or setting in front of an input error from within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
