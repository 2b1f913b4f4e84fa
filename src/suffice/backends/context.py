"""Fitting a reply into a model's context, for backends that count the prompt themselves."""

from suffice.errors import PromptTooLong


def fitted_cap(cap: int | None, prompt_tokens: int, context: int) -> int:
    room = context - prompt_tokens
    if room < 1:
        raise PromptTooLong(
            f"The prompt has {prompt_tokens} tokens and the model's context holds {context}. "
            "Shorten it, or choose a model with a longer context."
        )
    return min(cap or room, room)
