"""Expected failures. Each says what went wrong and what to do next."""


class ReviewAgentError(Exception):
    exit_status = 1

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        # The candidate that holds the work done before the failure, if there is one.
        self.candidate_id: str | None = None


class RefusedError(ReviewAgentError):
    """The request is understood, and the rules do not allow it."""


class InputError(ReviewAgentError):
    """The arguments, the patch or the settings are wrong."""

    exit_status = 2


class UnavailableError(ReviewAgentError):
    """The machine or the endpoint cannot do what is needed."""

    exit_status = 3


class CancelledError(ReviewAgentError):
    exit_status = 130

    def __init__(self, message: str = "Interrupted.") -> None:
        super().__init__("interrupted", message)
