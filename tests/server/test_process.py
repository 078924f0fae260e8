"""`vicinal serve` as a process of its own."""

import json
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from tests.server.process import serving


def flags(arguments):
    return [arguments["model"], "--nodes", *arguments["nodes"], "--edges", *arguments["edges"]]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_workers_share_their_figures_and_finish_a_request_on_sigterm(served):
    arguments = [*flags(served("node")), "--workers", "2", "--port", "0"]
    with serving(arguments, VICINAL_TOKEN="sesame") as (process, url):
        assert url.startswith("http://127.0.0.1:")
        token = {"Authorization": "Bearer sesame"}
        body = {"ids": ["h1"]}
        assert httpx.post(f"{url}/predict", json=body).status_code == 401
        answers = [httpx.post(f"{url}/predict", json=body, headers=token) for _ in range(6)]
        assert 'total{status="200"} 6.0' in httpx.get(f"{url}/metrics", headers=token).text

        text = json.dumps(body).encode()
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port), 30) as connection:
            head = "POST /predict HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer sesame\r\n"
            connection.sendall(
                f"{head}Expect: 100-continue\r\nContent-Length: {len(text)}\r\n\r\n".encode()
            )
            reply = connection.makefile("rb")
            assert b"100" in reply.readline()  # The request is now in flight.
            process.send_signal(signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1.5)
            connection.sendall(text)
            assert reply.read().endswith(answers[0].content)
        assert process.wait(30) == 0


def test_what_is_said_before_serving(served, command, monkeypatch):
    started = []
    monkeypatch.setattr("uvicorn.run", lambda app, host, **_: started.append(host))
    monkeypatch.setattr("vicinal.server.running._settled", lambda app: app)
    monkeypatch.setattr("vicinal.server.running._announce", lambda *_: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    line = " ".join(["serve", *flags(served("node")), "--port", "0"])
    assert "Anyone who can reach" not in command(line)[2]
    assert "Anyone who can reach 0.0.0.0" in command(f"{line} --host 0.0.0.0")[2]
    assert started == ["127.0.0.1", "0.0.0.0"]

    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = command(f"{line} --port {taken.getsockname()[1]}")
    assert (status, "Cannot listen on 127.0.0.1" in error) == (2, True)
    assert "needs --database" in command(f"serve {served('future')['model']} --port 0")[2]
    monkeypatch.setenv("VICINAL_TOKEN", "")
    assert "VICINAL_TOKEN is blank" in command(line)[2]
