"""What each reply teaches the model's account."""

from suffice._messages import Reply, Request
from suffice._model import Model
from suffice._runtime.costs import text_tokens
from suffice._tokens import TokenRange
from suffice.control.billing import SHORTEST_CACHED

_SLACK = 8
"""Some servers count a few closing tokens beyond the cap."""


def learn_lengths(model: Model, request: Request, reply: Reply, *, is_cap_trial: bool) -> None:
    account, cap, choices = model.account, request.max_tokens, reply.choices
    if reply.tokens:
        written = least = reply.tokens.completion / len(choices)
    else:
        least, written, _ = max(map(text_tokens, choices))
    all_cut_off = all(choice.finish == "length" for choice in choices)
    hidden = cap is not None and _hides_output(reply, cap)
    if cap and (least > cap + _SLACK or written > 1.5 * cap + _SLACK):
        account.replies.saw_cap(kept=False)
    elif cap and all_cut_off and (written >= 0.9 * cap or hidden or not reply.tokens):
        account.replies.saw_cap(kept=True)
    account.replies.saw_billing(reply.tokens, hidden=hidden, tier=reply.tier)
    if not (is_cap_trial and all_cut_off):
        account.replies.saw_reply(written)
    account.outage.saw_reply()


def _hides_output(reply: Reply, cap: int) -> bool:
    """Whether a choice ran into the cap, though little was shown or counted."""
    cut_off = (choice for choice in reply.choices if choice.finish == "length")
    if reply.tokens:
        # With some text, a full context is the likelier cause of a low count.
        return reply.tokens.completion < cap / 2 and any(not each.text for each in cut_off)
    return any(text_tokens(choice).most < cap / 2 for choice in cut_off)


def learn_choices(model: Model, request: Request, reply: Reply, prompt: TokenRange) -> int:
    """Learn how several choices are billed. Gives the count of one prompt, or 0 if unknown."""
    stats, choices = model.account.prompts, len(reply.choices)
    tokens = reply.tokens.prompt if reply.tokens else 0
    if choices < request.n:
        stats.saw_most_choices(choices)
    if choices == 1:
        return tokens
    # Halfway between one prompt and one for each choice, unless the count is already known.
    once = 0 < tokens <= max(prompt.likely * (1 + choices) / 2, prompt.least)
    stats.saw_choices_billed(once=once)
    return tokens if once else 0


def learn_caching(model: Model, reply: Reply, written: bool | None, *, is_first: bool) -> None:
    """`written` is as `PromptSharing.is_written` was when the request left."""
    if reply.tokens is None:
        model.account.prompts.saw_repeat(cached=False, after_reply=True)
    elif reply.tokens.prompt >= SHORTEST_CACHED:
        stats, part = model.account.prompts, reply.tokens.cached / reply.tokens.prompt
        if is_first:
            stats.saw_first_request(part)
        elif written is not None or part:
            stats.saw_repeat(cached=part > 0, after_reply=bool(written))
