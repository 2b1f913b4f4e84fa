"""The real hub client against a mock hub on loopback."""

import hashlib
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest

from suffice.datasets import read_rows
from suffice.errors import InputError


class MockHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.body = self.server.files.get(self.path, b"")
        if self.server.down:
            self.send_response(502)
        elif "/gpqa/" in self.path:
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
        elif not self.body:
            self.send_response(404)
            self.send_header("X-Error-Code", "EntryNotFound")
        else:
            self.send_response(200)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha1(self.body).hexdigest())
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHub) as server:
        server.files, server.down = {}, False
        endpoint = f"http://127.0.0.1:{server.server_port}"
        download = partial(
            huggingface_hub.hf_hub_download, endpoint=endpoint, cache_dir=tmp_path, token=False
        )
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
        assert huggingface_hub.hf_hub_url("a/b", "c", endpoint=endpoint).startswith(endpoint)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_subject_of_mmlu(hub, save):
    file = save(
        "a.parquet", [{"question": "Q", "subject": "s", "choices": ["x", "y"], "answer": 1}]
    )
    url = "/datasets/cais/mmlu/resolve/main/college_physics/test-00000-of-00001.parquet"
    hub.files[url] = file.read_bytes()
    assert [row.gold for row in read_rows("MMLU:college-physics")] == ["B"]


def test_a_name_gives_the_kind(hub):
    url = "/datasets/math-ai/aime25/resolve/main/test.jsonl"
    hub.files[url] = b'{"problem": "Q", "answer": 70, "id": "0"}\n'
    assert [(row.id, row.gold, row.kind) for row in read_rows("aime-2025")] == [
        ("0", "70", "number")
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gpqa", "gated. Accept its terms"),
        ("mmlu:cooking", "the hub has no cooking/"),
        ("gsm9k", "no such file.* gsm8k, "),
    ],
)
def test_refusals(hub, name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_rows(name)


def test_a_hub_that_is_down(hub, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # The client's pauses between tries.
    hub.down = True
    with pytest.raises(InputError, match=r"can't be fetched .* download test\.jsonl from"):
        read_rows("math-500")
