"""Through mailpit, and through a Postfix that runs from a folder of its own and delivers only to files."""

import os
import pwd
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest

from messages_project.launcher.postgres import free_port
from tests.support import needs
from tests.support.clients import ok
from tests.support.environment import scratch_folder
from tests.support.providers import SECRET, attempts, post_feedback, provide, run_for, suppressed
from tests.support.workers import eventually

MAIN = """
compatibility_level = 3.6
queue_directory = {home}/queue
data_directory = {home}/data
daemon_directory = {programs}
shlib_directory = {libraries}
meta_directory = {home}
import_environment = LD_LIBRARY_PATH MAIL_CONFIG
mail_owner = daemon
setgid_group = mail
myhostname = postfix.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mydestination =
alias_maps =
smtpd_peername_lookup = no
default_transport = error:Nothing leaves this machine
virtual_mailbox_domains = acme.example, example.org
virtual_mailbox_base = {home}/boxes
virtual_mailbox_maps = inline:{{notifications@acme.example=returned/, grace@example.org=grace/}}
virtual_minimum_uid = 1
virtual_uid_maps = static:{user.pw_uid}
virtual_gid_maps = static:{user.pw_gid}
smtpd_reject_unlisted_recipient = no
"""
MASTER = """
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
error unix - - n - - error
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
proxymap unix - - n - - proxymap
"""


@contextmanager
def serving(port, command, **options):
    def is_listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            eventually(is_listening)
            yield
        finally:
            process.terminate()


def test_mailpit_takes_mail_after_starttls_and_a_password(instant, billing, workers, clock, tmp_path, monkeypatch):
    pem, port, web = tmp_path / "server.pem", free_port(), free_port()
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([needs.program("openssl"), *request, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    (tmp_path / "users").write_text("me:Grün-42\n")
    command = [
        *(needs.program("mailpit"), "--enable-chaos", "--disable-version-check", "--smtp-disable-rdns"),
        *(f"--smtp=127.0.0.1:{port}", f"--listen=127.0.0.1:{web}", f"--smtp-auth-file={tmp_path / 'users'}"),
        *(f"--smtp-tls-cert={pem}", f"--smtp-tls-key={pem}", "--smtp-require-starttls"),
    ]
    with serving(web, command), httpx.Client(base_url=f"http://127.0.0.1:{web}/api/v1", trust_env=False) as mailpit:
        provide(kind="smtp", url=f"smtp+tls://me:{quote('Grün-42')}@127.0.0.1:{port}")
        mailpit.put("/chaos", json={"Recipient": {"ErrorCode": 451, "Probability": 100}}).raise_for_status()
        billing.send("Grüße", body=".\nA dot stood alone.")
        workers.drain()
        mailpit.put("/chaos", json={}).raise_for_status()
        run_for(70, workers, clock, step=70)
        mail = mailpit.get("/message/latest").json()

    assert (attempts(), mail["Subject"]) == (["failed", "sent"], "Grüße")
    assert "A dot stood alone." in mail["Text"]


def test_mailpit_finds_nothing_in_a_markdown_mail_that_outlook_needs_and_lacks(instant, billing, workers):
    port, web = free_port(), free_port()
    command = [needs.program("mailpit"), "--disable-version-check", "--smtp-disable-rdns"]
    command += [f"--smtp=127.0.0.1:{port}", f"--listen=127.0.0.1:{web}"]
    body = "# Due\n\n| item | sum |\n|-|-:|\n| **Seats** | 12 |\n\n> Thanks\n\n1. `a` ~~b~~\n\n---\n\n    code"
    with serving(web, command), httpx.Client(base_url=f"http://127.0.0.1:{web}/api/v1", trust_env=False) as mailpit:
        provide(kind="smtp", url=f"smtp://127.0.0.1:{port}")
        billing.send(format="markdown", body=body, url="https://acme.example/7", actor={"id": "g", "name": "Grace"})
        workers.drain()
        check = mailpit.get("/message/latest/html-check").json()

    lacking = {
        warning["Slug"]
        for warning in check["Warnings"]
        for result in warning["Results"]
        if (result["Family"], result["Platform"], result["Support"]) == ("outlook", "windows", "no")
    }
    # The dark colours, and how a narrow window wraps. Outlook has its own way for each.
    assert lacking <= {"css-at-media", "css-max-width", "css-table-layout", "css-white-space"}
    assert check["Total"]["Supported"] > 90


@pytest.fixture
def postfix():
    libraries = Path(needs.program("postconf")).resolve().parents[1] / "lib" / "postfix"
    if os.geteuid():
        pytest.skip("Postfix starts only as root")
    # Its settings cannot hold a path with a space.
    home, port, user = scratch_folder(prefix="messages-postfix-"), free_port(), pwd.getpwnam("daemon")
    (home / "main.cf").write_text(MAIN.format(home=home, programs=libraries / "sbin", libraries=libraries, user=user))
    (home / "master.cf").write_text(MASTER.format(port=port))
    (home / "queue" / "pid").mkdir(parents=True)
    queues = [
        "active",
        "bounce",
        "corrupt",
        "defer",
        "deferred",
        "flush",
        "hold",
        "incoming",
        "maildrop",
        "private",
        "public",
        "trace",
    ]
    for folder in ("data", "boxes", *(f"queue/{name}" for name in queues)):
        (home / folder).mkdir(mode=0o700)
        os.chown(home / folder, user.pw_uid, user.pw_gid)
    environment = {"LD_LIBRARY_PATH": str(libraries), "MAIL_CONFIG": str(home)}
    with serving(port, [libraries / "sbin" / "master", "-c", home, "-d"], env=environment):
        yield f"smtp://127.0.0.1:{port}", home / "boxes"


def test_a_bounce_comes_back_from_postfix(instant, postfix, billing, backend, workers):
    url, boxes = postfix
    provide(kind="smtp", url=url, feedback_secret=SECRET)
    sent = billing.send(groups=["finance"])
    workers.drain()
    assert billing.outcomes(sent)["email"] == {"sent": 2}

    [returned] = eventually(lambda: list(boxes.glob("returned/new/*")), seconds=30)
    ok(post_feedback("relay", returned.read_bytes(), content_type="message/rfc822"))

    assert (billing.outcomes(sent)["email"], suppressed(backend)) == ({"sent": 1, "bounced": 1}, ["ada@example.org"])
    assert eventually(lambda: list(boxes.glob("grace/new/*")))
