"""Votes behind an OpenAI-compatible address."""

from suffice.server.app import serve

__all__ = ["serve"]
