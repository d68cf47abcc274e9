import asyncio

import pytest

from messages_client import AsyncClient, Attachment, Forbidden, PartlyRefused, TooLarge
from tests.packages.client.proxy import answer, lose_the_answer
from tests.packages.client.samples import publication
from tests.support.downloads import download


def test_bytes_and_paths_are_uploaded_and_a_repeat_is_a_replay(client, proxy, billing, workers, ada, tmp_path):
    (path := tmp_path / "請求書.PDF").write_bytes(b"\xff\r\n")
    files = [
        Attachment(path=path),
        Attachment(content=b"", name="empty"),
        Attachment(sha256=client.put_file("acme", b"a,b").sha256, name="a.csv", content_type="text/csv; charset=utf-8"),
    ]
    proxy.faults.append(lose_the_answer)

    async def publish():
        async with AsyncClient(proxy.url, billing.token) as messages:
            return await messages.publish(publication(attachments=files))

    first, second = client.publish(publication(attachments=files)), asyncio.run(publish())
    workers.fan_out()

    assert (first.replayed, second.replayed) == (False, True)
    [item] = ada.items()
    assert [(each["name"], each["content_type"], download(each["url"]).getvalue()) for each in item["attachments"]] == [
        ("請求書.PDF", "application/pdf", b"\xff\r\n"),
        ("empty", "application/octet-stream", b""),
        ("a.csv", "text/csv; charset=utf-8", b"a,b"),
    ]


def test_many_events_upload_a_file_once_and_a_refused_file_stops_no_other(client, proxy, tmp_path):
    with (path := tmp_path / "large").open("wb") as file:
        file.truncate(2**40)
    small, large = {"attachments": [Attachment(content=b"1", name="a")]}, {"attachments": [Attachment(path=path)]}
    given = [small, small, large, small | {"tenant": "globex"}, small]
    proxy.faults.append(answer(413, b"<h1>Too large</h1>"))

    with pytest.raises(PartlyRefused) as refused:
        client.publish_many(publication(str(place), **fields) for place, fields in enumerate(given))

    results = [getattr(each, "id", type(each)) for each in refused.value.results]
    assert (results, len(proxy.requests)) == ([TooLarge, "1", TooLarge, Forbidden, "4"], 4)


@pytest.mark.parametrize(
    "given", [{"name": "a"}, {"content": b""}, {"content": "a", "name": "a"}, {"path": "a", "sha256": "b"}]
)
def test_an_attachment_that_is_unclear_is_refused_at_once(given):
    with pytest.raises(TypeError):
        Attachment(**given)
