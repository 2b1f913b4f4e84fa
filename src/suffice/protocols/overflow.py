"""Tell a prompt that is too long from a cap that is too high, by the servers' own words."""

import re

from suffice._messages import Request
from suffice.errors import CapNotAllowed, CapTooLarge, PromptTooLong

_N = r"(\d{1,12})"
_CAP = r"max_?(?:completion_?|output_?|new_)?tokens"
_CONTEXT = re.compile(
    rf"context (?:length|size|window)(?: is| of)?(?: only)? \(?{_N}|max_model_len=[a-z_=]*{_N}"
    rf"|\+ `?{_CAP}`? must (?:be <=|not exceed) {_N}|context limit: \d+ \+ \d+ > {_N}"
)
_PROMPT = re.compile(
    rf"(?:has|contains) {_N} input tokens|resulted in {_N} tokens|request \({_N} tokens"
    rf"|{_N} (?:in the messages|of text input|tokens from the input|`?inputs`? tokens)"
    rf"|context limit: {_N} \+"
)
_OUTPUT = re.compile(
    r"[1-9]\d{0,11} (?:output tokens|in the (?:completion|output)|tokens for the)"
    rf"|(?:\+|\bplus|\band) (?:the )?\W?{_CAP}"
)
_OVER_CONTEXT = re.compile(
    r"context[ _](?:length|size|window)|maximum (?:model|prompt) length|input token count"
    r"|(?:prompt|input) is too long|string_above_max_length|too many (?:input )?tokens"
)
_OVER_CAP = re.compile(r"too large|cannot be greater than|above.max")
_CAP_LIMIT = re.compile(
    rf"(?:at most|less than or equal to|<=|\[1,|\d >|maximum (?:value )?(?:is|of)) `?{_N}"
    rf"|to {_N} \(inclusive\)"
)
_CAP_BOUND = re.compile(rf"to {_N} \(exclusive\)")
_AFFORDABLE = re.compile(rf"can only afford {_N}")
_ALLOWANCE = re.compile(rf"request too large.{{0,300}}?limit:? {_N}")
_REQUESTED = re.compile(rf"requested:? {_N}")
_LEAST_USEFUL_CAP = 16


def read_overflow(text: str, cap: int | None, quote: str) -> CapTooLarge | PromptTooLong | None:
    """`text` is the error in lower case, and `quote` is how to show it."""
    context, prompt = _number(_CONTEXT, text), _number(_PROMPT, text)
    bound = _number(_CAP_BOUND, text)
    most = bound - 1 if bound else _number(_CAP_LIMIT, text)
    if context and prompt:
        cap_at_fault = prompt < context
    elif re.search(_CAP, text) and (most < (cap or 0) if most else _OVER_CAP.search(text)):
        cap_at_fault = True
    elif _OVER_CONTEXT.search(text):
        # Newer vLLMs stop counting once prompt and cap overflow, so either may be at fault.
        cap_at_fault = bool(_OUTPUT.search(text))
    else:
        return None
    if cap is None or not cap_at_fault:
        return PromptTooLong(
            f"The prompt is too long. Shorten it, or use a model with a larger context. {quote}"
        )
    # The limit is kept for later calls, so it must hold for any prompt, not just for this one.
    limit = context or most or None
    return CapTooLarge(f"The output cap is too large. Lower max_tokens. {quote}", limit)


def read_unaffordable(text: str, cap: int | None, quote: str) -> CapNotAllowed | None:
    """OpenRouter holds a reply's worst case against the balance. Without a cap, that is larger."""
    most = _number(_AFFORDABLE, text) or 0
    if most < _LEAST_USEFUL_CAP or (cap and cap <= most):
        return None
    advice = "The account's credit doesn't cover the output cap. Add some, or lower max_tokens."
    return CapNotAllowed(f"{advice} {quote}", most)


def read_over_allowance(
    text: str, request: Request, quote: str
) -> CapNotAllowed | PromptTooLong | None:
    """For one request that is over a whole minute's tokens, which no wait can help."""
    if (allowance := _number(_ALLOWANCE, text)) is None:
        return None
    output = request.n * (request.max_tokens or 0)
    prompt = max(0, (_number(_REQUESTED, text) or 0) - output)
    # Half is left over, since a cap that took the whole minute would hold up every other call.
    most = min(allowance // 2, allowance - prompt) // request.n
    if _LEAST_USEFUL_CAP <= most < (request.max_tokens or 0) and "input tokens per" not in text:
        advice = "The output cap is over the account's tokens a minute. Lower max_tokens."
        return CapNotAllowed(f"{advice} {quote}", most)
    return PromptTooLong(f"The request is too large. Shorten the prompt. {quote}")


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(next(filter(None, found.groups()))) if found else None
