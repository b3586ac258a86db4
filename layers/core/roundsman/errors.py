"""Errors whose message is written for a person: what happened, and what to do next."""


class UserError(Exception):
    """Bad input or set-up. The CLI prints the message; the API answers with it and `http_status`."""

    http_status = 400


class InvalidCursorError(UserError):
    def __init__(self) -> None:
        super().__init__("That cursor is not valid. Pass the `next` of the previous page, or leave it out.")


class NotFoundError(UserError):
    http_status = 404


class ConflictError(UserError):
    http_status = 409


class TooLargeError(UserError):
    http_status = 413


class UnauthorizedError(UserError):
    http_status = 401


class ForbiddenError(UserError):
    http_status = 403
