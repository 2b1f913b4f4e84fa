import signal

import pytest


@pytest.fixture(autouse=True)
def state_home(tmp_path_factory, monkeypatch):
    """`suffice run` keeps a store there when it has no --out."""
    monkeypatch.setenv("XDG_STATE_HOME", str(folder := tmp_path_factory.mktemp("state")))
    return folder


def pytest_configure():
    # A background job ignores these, and so would the commands that the tests send them to.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
