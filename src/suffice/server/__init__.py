"""Votes behind an address that OpenAI's and Anthropic's clients can use."""

from suffice.server.app import serve

__all__ = ["serve"]
