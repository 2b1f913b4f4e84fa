import os

import pytest

from suffice.backends.registry import PROVIDERS

VARIABLES = [start for provider in PROVIDERS.values() for start in provider.variables]


@pytest.fixture(autouse=True)
def no_provider_settings(monkeypatch):
    """A developer's own keys, URLs and proxies must not reach these tests."""
    for name in list(os.environ):
        provider = name.startswith(("AZURE_OPENAI_", "GOOGLE_", "AWS_", *VARIABLES))
        if provider or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
