from messages_project.setup.applying import apply_setup
from tests.support.addresses import offer, outcome
from tests.support.clients import ok
from tests.support.providers import attempts, run_for


def test_a_message_waits_until_its_folder_can_be_written(tmp_path, billing, backend, workers, clock):
    (folder := tmp_path / "texts").touch()
    provider = {"kind": "file", "channel": "sms", "folder": str(folder), "segments": 1}
    tenant = {"providers": ["texts"], "default": {"sms": "instant", "email": "off"}}
    apply_setup({"providers": {"texts": provider}, "tenants": {"acme": tenant}})
    ok(offer(backend, "texts", "+447700900123"))
    sent = billing.send("Due", body="x" * 500, url="https://acme.example/7")
    workers.drain()
    folder.unlink()
    run_for(600, workers, clock, step=300)

    [file] = folder.iterdir()
    assert file.read_text() == f"To: +447700900123\n\nDue\n{'x' * 130}...\nhttps://acme.example/7\n"
    assert (attempts(), outcome(billing, sent, "sms")) == (["failed", "sent"], "sent")
