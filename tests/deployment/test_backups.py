"""The manual's two ways to back up and restore."""

import psycopg
import pytest

from messages_project.launcher.postgres import OWNER, Postgres
from tests.deployment import sample
from tests.deployment.databases import dump_as_documented, migrate_beyond_this_release, restore_as_documented
from tests.support import environment
from tests.support.clients import Person, event, ok, problem
from tests.support.downloads import download
from tests.support.templates import save, untitled
from tests.support.workers import eventually

pytestmark = pytest.mark.long


def test_the_manuals_dump_and_restore_keep_everything(db, tmp_path):
    answers = sample.fill()
    dump_as_documented(tmp_path, environment.postgres.url(OWNER))

    with restore_as_documented(tmp_path).in_use():
        problem(Person("ada").get("/inbox/changes", cursor=answers["cursor"]), 410)
        # The same place in the feed, as the restored database names it.
        cursor = ok(Person("ada").get("/inbox/items"))["changes_cursor"]
        sample.assert_whole(answers | {"cursor": cursor})


def test_a_dump_keeps_files_and_their_links(billing, ada, workers, tmp_path):
    content = bytes(range(256)) * 4096
    billing.send(attachments=[billing.attachment(content)])
    workers.drain()
    url = ada.items()[0]["attachments"][0]["url"]
    dump_as_documented(tmp_path, environment.postgres.url(OWNER))

    with restore_as_documented(tmp_path).in_use():
        assert download(url).getvalue() == content


def test_a_dump_keeps_templates_and_their_versions(billing, tmp_path):
    save("Invoice {{ attributes.number }}")
    save("{{ attributes.total }}", sample={"total": 1})
    dump_as_documented(tmp_path, environment.postgres.url(OWNER))

    with restore_as_documented(tmp_path).in_use():
        assert ok(billing.publish(untitled()), 202)["acceptance"]["template_version"] == 1
        assert save("After the restore").number == 3


def refusal(installation, *arguments):
    result = installation.run(*arguments, check=False)
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


def deliver(title, publisher, reader):
    ok(publisher.post("/publications", json=event(title, tenant="demo", source="/demo")), 202)
    return eventually(lambda: ok(reader.get("/inbox/items", params={"q": title}))["items"])[0]


def test_a_backup_of_up_restores_with_its_secrets_using_only_the_bundled_programs(install, tmp_path):
    first, second = install("--demo", MESSAGES_POSTGRES_PROGRAMS="bundled"), install()
    running, stopped, damaged = tmp_path / "running.zip", tmp_path / "stopped.zip", tmp_path / "damaged.zip"
    sent = event("Kept", tenant="demo", source="/demo")
    with first:
        publisher, reader = first.publisher("demo"), first.person("demo", "ada")
        accepted = ok(publisher.post("/publications", json=sent), 202)["acceptance"]
        first.run("backup", running)
        lost = deliver("Lost", publisher, reader)
        cursor = ok(reader.get("/inbox/items"))["changes_cursor"]
    first.run("backup", stopped)

    assert running.stat().st_mode & 0o777 == 0o600
    assert "exists" in refusal(first, "backup", running)
    assert "is in use" in refusal(first, "restore", running)
    assert "no database" in refusal(second, "backup", tmp_path / "nothing.zip")
    content = stopped.read_bytes()
    damaged.write_bytes(content[:5000] + bytes(100) + content[5100:])
    assert "damaged" in refusal(second, "restore", damaged)
    assert set(tmp_path.iterdir()) == {running, stopped, damaged}

    second.run("restore", running)

    assert Postgres(second.data).version >= Postgres(first.data).version
    with second:
        publisher.base_url = reader.base_url = f"{second.url}/api/messages/v1"
        assert ok(publisher.post("/publications", json=sent))["acceptance"] == accepted
        assert len(eventually(lambda: ok(reader.get("/inbox/items", params={"q": "Kept"}))["items"])) == 1
        for title in ("Fresh", "Newer"):
            deliver(title, publisher, reader)
        problem(reader.get("/inbox/changes", params={"cursor": cursor}), 410, "cursor-expired")
        problem(reader.get(f"/inbox/items/{lost['id']}"), 404)
        second.run("audit")

        # Nor does `up` keep restarting processes that a newer release has stopped.
        with second.as_owner() as owner:
            migrate_beyond_this_release(owner)
        assert second.process.wait(120) == 78


def test_the_embedded_servers_log_quotes_no_statement_or_row(superuser):
    for statement in ("SELECT 'confidential'::int", "INSERT INTO auth_group VALUES (1, NULL) /* confidential */"):
        with pytest.raises(psycopg.Error):
            superuser.execute(statement)

    log = environment.postgres.log.read_text()
    assert "ready to accept connections" in log
    assert "confidential" not in log and "Failing row" not in log
