"""A real, tiny model behind a real llama.cpp server. It tests the wire, not review quality."""

import socket
import subprocess

import httpx
import pytest
import tenacity

from tests.e2e.agent_clis import TOOLS


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """The `[models.NAME]` table that leads to the server."""
    program, weights = TOOLS / "llama/bin/llama-server", TOOLS / "smollm2.gguf"
    assert weights.exists(), "Run tests/e2e/install.sh first."
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, home = f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("llama")
    options = f"--host 127.0.0.1 --port {port} --ctx-size 8192 --parallel 1 --threads 1".split()
    with (home / "log").open("w") as log:
        server = subprocess.Popen(
            [program, "--model", weights, *options], env={"HOME": str(home)}, stdout=log, stderr=log
        )

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(httpx.HTTPError), wait=tenacity.wait_fixed(0.1)
    )
    def wait_until_ready():
        assert server.poll() is None, (home / "log").read_text()
        httpx.get(f"{url}/health", trust_env=False).raise_for_status()

    try:
        wait_until_ready()
        yield {
            "api": "openai-chat",
            "model": "SmolLM2-135M-Instruct",
            "base_url": f"{url}/v1",
            "max_tokens": 256,
            "send_schema": True,
            "extra_body": {"temperature": 0},
        }
    finally:
        server.kill()
        server.wait()
