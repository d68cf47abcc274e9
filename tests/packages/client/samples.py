from messages_client import Audience, Message


def message(title="Hello", **fields):
    usual = {"source": "/billing", "tenant": "acme", "type": "note", "audience": Audience(people=["ada"])}
    return Message(title=title, **usual | fields)


def publication(id="one", title="Hello", **fields):
    return message(title, **fields).with_id(id)
