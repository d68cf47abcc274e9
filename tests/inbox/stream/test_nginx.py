"""The stream behind a real nginx, set up with the lines that the manual gives."""

import re
import subprocess
from contextlib import suppress

import httpx
import pytest

from inbox.stream import handler
from messages_project.launcher.postgres import free_port
from tests.support import needs
from tests.support.clients import API
from tests.support.environment import ROOT
from tests.support.stream import listen
from tests.support.workers import eventually

CONFIGURATION = """
user {user}; daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    server {{ listen 127.0.0.1:{port}; {location} }}
}}
"""


def answers(url):
    with suppress(httpx.ConnectError):
        return httpx.get(f"{url}/healthz", trust_env=False).is_success


@pytest.fixture
def nginx(live, tmp_path):
    [location] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/how-to/operators/deploy.md").read_text(), re.S)
    assert location.count("http://127.0.0.1:8000") == 1
    port, file = free_port(), tmp_path / "nginx.conf"
    user = f"{tmp_path.owner()} {tmp_path.group()}"
    file.write_text(
        CONFIGURATION.format(user=user, port=port, location=location.replace("http://127.0.0.1:8000", live))
    )
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([needs.program("nginx"), "-p", tmp_path, "-c", file, "-e", "stderr"]) as process:
        try:
            eventually(lambda: process.poll() is not None or answers(url))
            assert process.poll() is None
            yield url
        finally:
            process.terminate()


def test_events_and_heartbeats_pass_one_by_one_and_a_reader_resumes(nginx, billing, ada, workers, monkeypatch):
    monkeypatch.setattr(handler, "HEARTBEAT_SECONDS", 1)
    with listen(nginx, ada.token) as stream:
        assert stream.response.headers["Server"].startswith("nginx")
        assert stream.next("counts").data == {"unread": 0, "unseen": 0}
        stream.next("comment")
        billing.send("Live")
        workers.fan_out()
        assert next(each for each in stream.events if each.name == "change").data["item"]["title"] == "Live"

    billing.send("Missed")
    workers.fan_out()
    with listen(nginx, ada.token, headers={"Last-Event-ID": stream.last_id}) as resumed:
        assert resumed.titles(2) == ["Live", "Missed"]


def test_a_large_list_of_people_passes(nginx, backend):
    body = b'[{"id": "new"}' + b" " * 2_000_000 + b"]"
    headers = {"Authorization": f"Bearer {backend.token}", "Content-Type": "application/json"}

    answer = httpx.post(f"{nginx}{API}/tenants/acme/people", content=body, headers=headers, timeout=60, trust_env=False)

    assert answer.json()["created"] == 1
