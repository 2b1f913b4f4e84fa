"""A server's error as one of ours, with advice."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any

from suffice._messages import Choice, Reply, Request
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    BadKey,
    ChoicesRefused,
    Complaint,
    NoCapacity,
    PromptTooLong,
    QuotaExhausted,
    RateLimited,
    UnknownModel,
)
from suffice.protocols import wording
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.headers import read_reset, read_retry_after, seconds
from suffice.protocols.overflow import read_over_allowance, read_overflow, read_unaffordable

_MAX_MESSAGE_CHARS = 8000
_LOST_UPSTREAM = frozenset({408, 504, 520, 524, 598, 599})
"""A gateway passed the request on and got no reply, so the model may have done the work."""
_NEVER_CONNECTED = 522
# An error under a 200 may have no status of its own.
_STATUS_OF = {
    **dict.fromkeys(("rate_limit", "slow_down", "resource_unavailable", "flex_unavailable"), 429),
    **dict.fromkeys(("invalid_request", "context_length", "invalid_prompt"), 400),
    "authentication_error": 401,
    "billing_error": 402,
}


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
        details = fields.get("details")  # Google's is a list, and Anthropic's one object.
        self._details = _objects(details if isinstance(details, list) else [details])
        labels = [*map(fields.get, ("code", "type", "param", "error_code"))]
        labels += [metadata.get("limit_source")]
        labels += [each.get(name) for each in self._details for name in ("reason", "error_code")]
        words = [label[:100] for label in labels if isinstance(label, str)]
        self._text = " ".join([*words, self.message]).lower()
        self._headers = headers
        self._under_200 = status < 300
        self._status = self._inner_status(fields.get("code")) if self._under_200 else status

    def reply(self, request: Request) -> Reply | None:
        """The reply that this stands for, if it tells how a generation ended."""
        if self._status in (400, 403) and self._says(wording.FILTERED):
            return Reply([Choice("", "refused")] * request.n)
        if self._status == 400 and self._says(wording.CUT_OFF):
            return Reply([Choice("", "length")] * request.n)
        if self._status == 400 and self._says(wording.MALFORMED):
            return Reply([Choice("")] * request.n)
        return None

    @property
    def wants_stream(self) -> bool:
        return self._status in (400, 422) and self._says(wording.ONLY_STREAMED)

    @property
    def wants_responses(self) -> bool:
        """Whether the server says that the request belongs on OpenAI's Responses API."""
        return self._status in (400, 404) and self._says(wording.ONLY_RESPONSES)

    def refuses(self, name: str) -> bool:
        """Whether the server takes no field of this name."""
        unsupported = re.compile(wording.UNSUPPORTED.format(name))
        return self._status in (400, 422) and self._says(unsupported)

    def names(self, name: str) -> bool:
        return bool(re.search(rf"\b{re.escape(name)}\b", self._text))

    def error(self, endpoint: Endpoint, request: Request) -> BackendError:
        words = endpoint.quote(self.message)
        error = self._classify(endpoint, request, f"{endpoint.url} said ({self._status}): {words}")
        if 400 <= self._status < 500:
            error.complaint = Complaint(endpoint.host, words)
        error.maybe_billed |= self._was_left_running()
        return error

    def _says(self, words: re.Pattern[str]) -> bool:
        return bool(words.search(self._text))

    def _was_left_running(self) -> bool:
        if self._status < 500 or self._status == _NEVER_CONNECTED:
            return self._status in _LOST_UPSTREAM
        return self._status in _LOST_UPSTREAM or self._says(wording.GAVE_UP_WAITING)

    def _classify(self, endpoint: Endpoint, request: Request, quote: str) -> BackendError:
        should_retry = self._headers.get("x-should-retry")
        is_page = self._says(wording.WEB_PAGE) or "html" in self._headers.get("content-type", "")
        if (
            self._status == 403 and is_page
        ):  # Its words are not the API's, and may quote the prompt.
            return _blocked(endpoint, quote)
        if error := self._over_quota(request, quote) or self._lasting(endpoint, request, quote):
            return error
        if request.params.get("service_tier") == "flex" and self._lacks_capacity():
            return NoCapacity(
                f"The flex tier has no capacity. Try later, or use the standard tier. {quote}",
                retry_after=self._wait(),
                maybe_billed=self._under_200 and not self._says(wording.NO_CAPACITY),
            )
        passing = self._status in (402, 408, 409, 425, 429, 498) or self._status >= 500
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

    def _over_quota(self, request: Request, quote: str) -> BackendError | None:
        """The error, if the account's credit or allowance won't cover the request."""
        status, text = self._status, self._text
        if "in_flight_budget" in text:  # OpenRouter's, which passes as other calls end.
            return None
        if status == 402 and (error := read_unaffordable(text, request.max_tokens, quote)):
            return error
        if status in (413, 429) and (too_large := read_over_allowance(text, request, quote)):
            return too_large
        if status == 429 and self._over_daily_quota():
            return QuotaExhausted(
                f"The day's or month's quota is used up. Wait for the next, or raise it. {quote}"
            )
        if status == 402 or (self._says(wording.NO_CREDIT) and not self._names_a_minute()):
            return QuotaExhausted(
                f"The account is out of credit or quota. Add some, or raise its limit. {quote}"
            )
        return None

    def _lasting(self, endpoint: Endpoint, request: Request, quote: str) -> BackendError | None:
        """The error, if it is of another known kind that a retry won't mend."""
        status = self._status
        if status < 500 and status != 429 and self._says(wording.NO_MODEL):
            return UnknownModel(f"There is no model {endpoint.model!r}. Check its name. {quote}")
        if status == 401 or (status in (400, 403) and self._says(wording.BAD_KEY)):
            return _bad_key(endpoint, quote)
        if status in (404, 405):
            return UnknownModel(
                f"{endpoint.model!r} was not found. Check its name, and that base_url is the "
                f"API's root (for OpenAI's protocol, it usually ends in /v1). {quote}"
            )
        if status == 413:
            return PromptTooLong(f"The request is too large. Shorten the prompt. {quote}")
        if status in (400, 422) and request.n > 1 and self._says(wording.CHOICES):
            return ChoicesRefused(f"{request.n} choices in one request are too many. {quote}")
        if status not in (400, 403, 422):
            return None
        overflow = read_overflow(self._text, request.max_tokens, quote)
        return overflow or (self._forbidden(endpoint, quote) if status == 403 else None)

    def _forbidden(self, endpoint: Endpoint, quote: str) -> BackendError:
        """A bad key ends a batch, so a 403 is one only if it says so and nothing speaks against."""
        if self._says(wording.ACCESS) and not (
            endpoint.has_replied or self._says(wording.FIREWALL)
        ):
            return _bad_key(endpoint, quote)
        return _blocked(endpoint, quote)

    def _lacks_capacity(self) -> bool:
        """Flex calls count against rate limits too, but a rate limit says what it is."""
        if self._status != 429:
            return self._status in (498, 503)  # The first is Groq's.
        is_limit = self._says(wording.RATE_LIMIT) or self._quota_ids() or read_reset(self._headers)
        return self._says(wording.NO_CAPACITY) or not is_limit

    def _passing(self, quote: str) -> BackendUnavailable:
        if self._status not in (402, 429):
            return BackendUnavailable(
                f"The server failed; try again later. {quote}",
                retry_after=self._wait(),
                maybe_billed=self._under_200,
            )
        return RateLimited(
            f"The rate limit was reached. Lower rpm, tpm or concurrency. {quote}",
            retry_after=self._wait() or read_reset(self._headers),
            maybe_billed=self._under_200,
        )

    def _wait(self) -> float | None:
        hints = [detail.get("retryDelay") for detail in self._details]
        hints += wording.TRY_AGAIN.findall(self._text)
        waits = (seconds(hint) for hint in hints if isinstance(hint, str))
        return read_retry_after(self._headers) or next(filter(None, waits), None)

    def _over_daily_quota(self) -> bool:
        if ids := self._quota_ids():  # Google words a minute's limit and a day's alike.
            return any("PerDay" in quota for quota in ids)
        period = wording.PERIOD.search(self._text)
        return bool(period and period["long"])

    def _names_a_minute(self) -> bool:
        """A rate limit's message may go on to advertise more credit."""
        period = wording.PERIOD.search(self._text)
        return self._status == 429 and bool(period and not period["long"])

    def _quota_ids(self) -> list[str]:
        violations = [each for d in self._details for each in _objects(d.get("violations"))]
        return [quota for each in violations if isinstance(quota := each.get("quotaId"), str)]

    def _inner_status(self, code: object) -> int:
        if isinstance(code, int | str) and re.fullmatch(r"[45]\d\d", str(code)):
            return int(code)
        return next((status for word, status in _STATUS_OF.items() if word in self._text), 502)


def _bad_key(endpoint: Endpoint, quote: str) -> BadKey:
    return BadKey(f"Access was refused. {endpoint.key_advice} {quote}")


def _blocked(endpoint: Endpoint, quote: str) -> BackendError:
    return BackendError(
        "This request was forbidden, perhaps by a firewall over something in the prompt. If all "
        f"requests are, the key may be at fault. {endpoint.key_advice} {quote}"
    )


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
