"""Real servers on SmolLM2-135M, from the folder that scripts/real-servers.sh sets up."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from suffice import Model
from suffice.backends import vllm

CONTEXT = 2048
VLLM_ON_A_CPU = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}


class Server(NamedTuple):
    kind: str
    name: str
    model: Callable[..., Model]
    """(name, **settings)"""
    running: Callable[[], float]
    """How many requests it is working on, by its own account."""


@pytest.fixture(scope="session")
def folder():
    if "SUFFICE_REAL_SERVERS" not in os.environ:
        pytest.skip("scripts/real-servers.sh runs this")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in VLLM_ON_A_CPU.items():
            patch.setenv(name, value)
        yield Path(os.environ["SUFFICE_REAL_SERVERS"])


@pytest.fixture(scope="session", params=["llama-server", "vllm-serve", "vllm-in-process"])
def server(request, folder):
    start = {"llama-server": llama_server, "vllm-serve": vllm_serve}.get(request.param, in_process)
    with start(folder) as parts:
        yield Server(request.param, *parts)


@contextmanager
def llama_server(folder):
    command = [folder / "llama/bin/llama-server", "-m", folder / "model.gguf", "--threads", 1]
    with listening([*command, "-np", 4, "-c", 4 * CONTEXT], folder / "llama-server.log") as url:

        def running():
            return sum(slot["is_processing"] for slot in json.loads(get(f"{url}/slots")))

        yield "smol", remote(url), running


@contextmanager
def vllm_serve(folder):
    command = [Path(sys.executable).with_name("vllm"), "serve", folder / "model"]
    command += ["--served-model-name", "smol", "--max-model-len", CONTEXT]
    with listening([*command, "--dtype", "float32", "--enforce-eager"], folder / "vllm.log") as url:

        def running():
            lines = get(f"{url}/metrics").splitlines()
            (line,) = (line for line in lines if line.startswith("vllm:num_requests_running"))
            return float(line.split()[-1])

        yield "smol", remote(url), running


@contextmanager
def in_process(folder):
    engine_args = {"dtype": "float32", "enforce_eager": True, "max_model_len": CONTEXT}
    name = str(folder / "model")

    def model(name, **settings):
        return Model(vllm.VLLMBackend(name, **engine_args), **settings)

    def running():
        engine = vllm._hosts[model(name).backend._key]._engine.result()
        return engine.output_processor.get_num_unfinished_requests()

    yield name, model, running


def remote(url):
    return lambda name, **settings: Model(f"openai:{name}", base_url=f"{url}/v1", **settings)


def get(url):
    with urllib.request.urlopen(url, timeout=60) as response:
        return response.read().decode()


@contextmanager
def listening(command, log):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as child:
        try:
            deadline = time.monotonic() + 600
            while True:
                assert child.poll() is None, f"the server ended; see {log}"
                assert time.monotonic() < deadline, f"the server never answered; see {log}"
                with suppress(OSError):
                    get(f"{url}/health")
                    break
                time.sleep(0.5)
            yield url
        finally:
            child.terminate()
