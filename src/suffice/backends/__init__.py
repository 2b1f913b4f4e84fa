"""Backends: one request in, and one reply or one classified error out.

A backend never retries. It raises a `BackendError` subclass, and lets cancellation through.
"""

from suffice._messages import Choice, Finish, Limits, Message, Reply, Request, Tokens, ToolCall
from suffice.backends.base import Backend, BaseBackend, Traits

__all__ = [
    "Backend",
    "BaseBackend",
    "Choice",
    "Finish",
    "Limits",
    "Message",
    "Reply",
    "Request",
    "Tokens",
    "ToolCall",
    "Traits",
]
