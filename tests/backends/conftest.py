import os

import pytest


@pytest.fixture(autouse=True)
def no_provider_settings(monkeypatch):
    """A developer's own keys, URLs and proxies must not reach these tests."""
    for name in list(os.environ):
        provider = name.startswith(("OPENAI_", "AZURE_OPENAI_", "GOOGLE_", "GEMINI_"))
        if provider or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
