from tests.support.downloads import download


def test_an_item_lists_its_files_and_they_need_no_token(billing, ada, workers):
    billing.send(attachments=[billing.attachment()])
    workers.drain()

    [file] = ada.items()[0]["attachments"]
    assert file == {"name": "invoice.pdf", "content_type": "application/pdf", "size": 8, "url": file["url"]}
    assert download(file["url"]).getvalue() == b"%PDF-1.7"
