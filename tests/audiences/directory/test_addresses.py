from urllib.parse import urlsplit

import pytest

from audiences.names import mail_address, with_ascii_domain
from digests.composing.senders import mail_domain
from messages_project.core.outbound.connections import Origin
from messages_project.core.problems import Invalid
from tests.support.world import configure


@pytest.mark.parametrize(
    ("address", "sent_to"),
    [
        ("ina@straße.example", "ina@xn--strae-oqa.example"),
        ("Ina@STRAẞE.example", "Ina@xn--strae-oqa.example"),
        ("ina@βόλος.example", "ina@xn--nxasmm1c.example"),
        ("ina@bu\u0308cher.example", "ina@xn--bcher-kva.example"),
        ("jörg@bücher.example", "jörg@xn--bcher-kva.example"),
        ("用户@example.org", "用户@example.org"),
        ("ina@[127.0.0.1]", "ina@[127.0.0.1]"),
        ("ina@localhost", "ina@localhost"),
    ],
)
def test_an_address_is_kept_as_given_and_sent_to_its_own_domain(address, sent_to):
    assert mail_address(address) == address
    assert with_ascii_domain(address) == sent_to


@pytest.mark.parametrize(
    "address",
    [
        "jö rg@example.org",
        "jö\u00a0rg@example.org",
        "jörg\u2028@example.org",
        "ö..o@example.org",
        "a@☃.example",
        "jörg",
    ],
)
def test_what_cannot_be_mailed_is_no_address(address):
    with pytest.raises(ValueError, match="is not a mail address"):
        mail_address(address)


def test_a_sender_needs_ascii_before_the_at_sign(world):
    configure(mail_from="Büro <buero@straße.example>")
    with pytest.raises(Invalid, match="SMTPUTF8"):
        configure(mail_from="büro@example.org")


def test_hosts_are_encoded_as_mail_domains_are(settings):
    settings.BASE_URL = "https://straße.example"

    assert mail_domain() == Origin.of(urlsplit(settings.BASE_URL)).host == "xn--strae-oqa.example"
