"""What a caller is told when a request fails. The upstream's key and address are no part of it."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from traceback import format_tb

from suffice._output import log
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    BadKey,
    InputError,
    PromptTooLong,
    QuotaExhausted,
    RateLimited,
    SufficeError,
    UnknownModel,
)
from suffice.protocols.caller import Problem, Unsupported

# The runtime has already retried, and a client's own retries would multiply the bill.
NO_RETRY = {"x-should-retry": "false"}
RETRY_SOON = {"Retry-After": "1"}

_PRIVATE = re.compile(r"\w+://\S+|\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|\b(?:org-|proj_)\w+")
# In quotes, such a word is more likely a field of the caller's own schema.
_BILLING = re.compile(
    r"(?<![\w'\"`])(?:billing|credits?|balance|funds|payments?|afford|spend(?:ing)?|quota"
    r"|subscription|upgrade|recharge|top[ -]up|overdue|unpaid)\b|\$\d",
    re.IGNORECASE,
)
_OPERATORS_FAULTS = (
    (BadKey, "upstream_access_denied", "The upstream refused this server's credentials."),
    (QuotaExhausted, "upstream_quota", "The upstream takes no more requests from this server."),
    (UnknownModel, "upstream_model_not_found", "The upstream doesn't serve this model."),
    (BackendUnavailable, "upstream_unavailable", "The upstream gave no reply, despite retries."),
    (BackendError, "upstream_error", "The upstream refused the request."),
)


@dataclass(eq=False)
class ApiError(Exception):
    status: int
    code: str
    message: str
    param: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def problem(self) -> Problem:
        return Problem(self.status, self.code, self.message, self.param)


def invalid(param: str | None, message: str) -> ApiError:
    return ApiError(400, "invalid_value", message, param)


def malformed() -> ApiError:
    """It quotes nothing, since the faulty bytes are often a key."""
    message = (
        "The request is not valid HTTP. Check that the API key and other headers have no line "
        "break or control character (a .env file with Windows line endings leaves one), that "
        "they aren't too long, that any chunks are well formed, and that the URL starts with "
        "http:// and has no spaces."
    )
    return ApiError(400, "malformed_request", message)


def queue_full() -> ApiError:
    return ApiError(429, "queue_full", "The server's queue is full.", headers=RETRY_SOON)


def for_caller(error: Exception) -> ApiError:
    """A failure that isn't the caller's is logged, and told to the caller only in outline."""
    if isinstance(error, ApiError):
        return replace(error)  # Without the traceback, whose frames hold the request's body.
    if isinstance(error, Unsupported):
        return ApiError(400, "unsupported_parameter", str(error), error.param)
    if isinstance(error, InputError):
        return invalid(None, _PRIVATE.sub("[hidden]", str(error)))
    if isinstance(error, PromptTooLong):
        message = f"The prompt is too long for the model. {_complaint(error)}".strip()
        return ApiError(400, "context_length_exceeded", message, "messages")
    if type(error) is BackendError and (words := _complaint(error)):
        return ApiError(400, "upstream_refused", f"The model refused the request: {words}")

    # Not the error's own words, which could quote a prompt.
    bug = {} if isinstance(error, SufficeError) else {"at": format_tb(error.__traceback__)}
    log(logging.ERROR, "request failed", error=type(error).__name__, **bug)
    if isinstance(error, RateLimited):
        wait = {"Retry-After": f"{max(error.retry_after or 10, 1):.0f}"}
        return ApiError(429, "rate_limit_exceeded", "The upstream is rate limited.", headers=wait)
    for cause, code, message in _OPERATORS_FAULTS:
        if isinstance(error, cause):
            return ApiError(502, code, message, headers=NO_RETRY)
    return ApiError(500, "internal_error", "The server failed. Its log has more.", headers=NO_RETRY)


def _complaint(error: BackendError) -> str:
    """What the upstream found wrong with the request, without its address, account or bills."""
    if not (said := error.complaint) or _BILLING.search(said.words):
        return ""
    host = rf"(?<![\w.-]){re.escape(said.host)}(?![\w-])(?::\d+)?"
    return re.sub(host, "[hidden]", _PRIVATE.sub("[hidden]", said.words), flags=re.I)
