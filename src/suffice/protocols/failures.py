"""A server's error as one of ours, with advice."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any

from suffice._messages import Request
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    BadKey,
    ChoicesRefused,
    Complaint,
    PromptTooLong,
    QuotaExhausted,
    RateLimited,
    UnknownModel,
)
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.headers import read_reset, read_retry_after, seconds
from suffice.protocols.overflow import read_overflow

_MAX_MESSAGE_CHARS = 8000
_NO_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_(?:not_active|hard_limit)"
    r"|(?:spend|usage)_limit_exceeded|free-models-per-day|key limit exceeded"
)
_BAD_KEY = re.compile(r"(?:invalid|incorrect)[ _]api[ _]key|api key not valid|api_key_invalid")
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|not a valid model|(?:unknown|invalid) model"
    r"|server is pinned to|\bmodel \S+ (?:does not exist|(?:is |was )?not found)"
)
_FILTERED = re.compile(r"content_filter|content_policy_violation|invalid_prompt|was flagged")
_UNSUPPORTED = (
    r"(?:unsupported|unrecogni[sz]ed|unknown|unexpected)[a-z ]{{0,40}}\W+{0}\b"
    r"|\b{0}\W+(?:is )?(?:not supported|unsupported|deprecated|msg\W+extra )"
)
_CHOICES = re.compile(
    r"(?<![\w\\/-])n(?![\w/-])|n_cmpl|candidate_?count|multiple (?:candidates|choices|completions)"
    r"|one (?:completion choice|candidate)"
)
_OVER_TPM = re.compile(r"request too large.{0,300}?limit (\d{1,12})")
_TRY_AGAIN = re.compile(r"(?:try again in|retry after) (\d[\d.hms]{0,20}?)(?:\.?$|\.? )")
# An error under a 200 may have no status of its own.
_STATUS_OF = {"rate_limit": 429, "slow_down": 429, "invalid_request": 400, "context_length": 400}


class Failure:
    """An error response, or an error object that came under a 200."""

    def __init__(self, status: int, headers: Mapping[str, str], body: object) -> None:
        fields = _error_fields(body)
        said = fields.get("message") or fields.get("detail") or body
        self.message = (said if isinstance(said, str) else _outline(said))[:_MAX_MESSAGE_CHARS]
        metadata = fields.get("metadata")
        metadata = metadata if isinstance(metadata, dict) else {}
        if isinstance(raw := metadata.get("raw"), str):  # OpenRouter passes on its provider's.
            self.message += " " + raw[:_MAX_MESSAGE_CHARS]
        self._details = _objects(fields.get("details"))  # Google's.
        labels = [*map(fields.get, ("code", "type", "param")), metadata.get("limit_source")]
        labels += [detail.get("reason") for detail in self._details]
        words = [label[:100] for label in labels if isinstance(label, str)]
        self._text = " ".join([*words, self.message]).lower()
        self._headers = headers
        self._under_200 = status < 300
        self._status = self._inner_status(fields.get("code")) if self._under_200 else status

    @property
    def filtered(self) -> bool:
        """Whether moderation turned the prompt down."""
        return self._status in (400, 403) and bool(_FILTERED.search(self._text))

    @property
    def exceeded_tpm(self) -> int | None:
        """The limit on tokens a minute, if this one request is over it and no wait can help."""
        found = _OVER_TPM.search(self._text) if self._status in (413, 429) else None
        return int(found[1]) if found else None

    def refuses(self, name: str) -> bool:
        """Whether the server takes no field of this name."""
        return self._status in (400, 422) and bool(re.search(_UNSUPPORTED.format(name), self._text))

    def names(self, name: str) -> bool:
        return bool(re.search(rf"\b{re.escape(name)}\b", self._text))

    def error(self, endpoint: Endpoint, request: Request) -> BackendError:
        words = endpoint.quote(self.message)
        error = self._classify(endpoint, request, f"{endpoint.url} said ({self._status}): {words}")
        if 400 <= self._status < 500:
            error.complaint = Complaint(endpoint.host, words)
        return error

    def _classify(self, endpoint: Endpoint, request: Request, quote: str) -> BackendError:
        should_retry = self._headers.get("x-should-retry")
        if error := self._lasting(endpoint, request, quote):
            return error
        passing = self._status in (402, 408, 409, 425, 429) or self._status >= 500
        if should_retry == "true" or (passing and should_retry != "false"):
            return self._passing(quote)
        if 300 <= self._status < 400:
            target = endpoint.quote(self._headers.get("location", "another address"))
            return BackendError(
                f"{endpoint.url} redirects to {target}. Redirects are not followed, so that the "
                "key goes nowhere else: set base_url to the final address."
            )
        if named := [name for name in request.params if self.names(name)]:
            return BackendError(
                f"{endpoint.model} refused the parameter {', '.join(named)}. "
                f"Change it or leave it out. {quote}"
            )
        return BackendError(f"{endpoint.model} refused the request. {quote}")

    def _lasting(self, endpoint: Endpoint, request: Request, quote: str) -> BackendError | None:
        """The error, if it is of a known kind that a retry won't mend."""
        status, text = self._status, self._text
        if _NO_QUOTA.search(text) or (status == 402 and "in_flight_budget" not in text):
            return QuotaExhausted(
                f"The account is out of credit or quota. Add some, or raise its limit. {quote}"
            )
        if status == 429 and self._over_daily_quota():
            return QuotaExhausted(
                f"The day's quota is used up. Wait for the next day, or raise the quota. {quote}"
            )
        if status < 500 and status != 429 and _NO_MODEL.search(text):
            return UnknownModel(f"There is no model {endpoint.model!r}. Check its name. {quote}")
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(text)):
            return BadKey(f"Access was refused. {endpoint.key_advice} {quote}")
        if status in (404, 405):
            return UnknownModel(
                f"{endpoint.model!r} was not found. Check its name, and that base_url is the "
                f"API's root (for OpenAI's protocol, it usually ends in /v1). {quote}"
            )
        if status == 413 or self.exceeded_tpm:
            return PromptTooLong(f"The request is too large. Shorten the prompt. {quote}")
        if status not in (400, 422):
            return None
        if request.n > 1 and _CHOICES.search(text):
            return ChoicesRefused(f"{request.n} choices in one request are too many. {quote}")
        return read_overflow(text, request.max_tokens, quote)

    def _passing(self, quote: str) -> BackendUnavailable:
        wait = read_retry_after(self._headers)
        for detail in self._details:
            if wait is None and isinstance(delay := detail.get("retryDelay"), str):
                wait = seconds(delay)
        if self._status not in (402, 429):
            return BackendUnavailable(
                f"The server failed; try again later. {quote}",
                retry_after=wait,
                maybe_billed=self._under_200,
            )
        if wait is None:
            hint = _TRY_AGAIN.search(self._text)
            wait = seconds(hint[1]) if hint else read_reset(self._headers)
        return RateLimited(
            f"The rate limit was reached. Lower rpm, tpm or concurrency. {quote}",
            retry_after=wait,
            maybe_billed=self._under_200,
        )

    def _over_daily_quota(self) -> bool:
        """Google words a minute's limit and a day's alike. Only the quota's id tells."""
        ids = [
            violation.get("quotaId")
            for detail in self._details
            for violation in _objects(detail.get("violations"))
        ]
        return any(isinstance(quota, str) and "PerDay" in quota for quota in ids)

    def _inner_status(self, code: object) -> int:
        if isinstance(code, int | str) and re.fullmatch(r"[45]\d\d", str(code)):
            return int(code)
        return next((status for word, status in _STATUS_OF.items() if word in self._text), 502)


def _error_fields(body: object) -> dict[str, Any]:
    if isinstance(body, list) and body:  # Gemini's compatible API wraps its errors in a list.
        body = body[0]
    if not isinstance(body, dict):
        return {}
    error = body.get("error")
    if isinstance(error, dict):
        return error
    return {**body, "message": error} if isinstance(error, str) else body


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _outline(value: object) -> str:
    """A repr of bounded depth. Strings stay whole, since half a key could not be hidden."""
    outline = reprlib.Repr()
    outline.maxstring = 2**62
    return outline.repr(value)
