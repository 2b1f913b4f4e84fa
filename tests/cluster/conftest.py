import os
import shutil
import socket
import subprocess
import time

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RedisServer:
    """A real server on loopback, which saves only when told to."""

    password = "hunter2-secret"

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def start(self, *extra):
        import redis

        settings = {"bind": "127.0.0.1", "port": self.port, "save": "", "dir": self.folder}
        settings["requirepass"] = self.password
        options = [str(word) for name, value in settings.items() for word in (f"--{name}", value)]
        command = ["redis-server", *options, *extra]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        self.client = redis.Redis.from_url(self.url, decode_responses=True)
        for _ in range(1000):
            try:
                return self.client.ping()
            except redis.ConnectionError:
                time.sleep(0.01)
        pytest.fail("redis-server didn't start")

    def kill(self):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def restart(self, *extra):
        self.kill()
        self.start(*extra)


@pytest.fixture
def redis_server(tmp_path):
    if not shutil.which("redis-server"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("redis-server is not installed")
    server = RedisServer(tmp_path)
    server.start()
    yield server
    server.kill()
