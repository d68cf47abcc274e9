"""A stored render is sent again as it is, unless something that it shows has changed."""

import pytest

from digests.models import Render
from tests.support.world import configure


def test_a_new_sender_is_used(retry):
    configure(mail_from="New <new@acme.example>")

    assert retry()["From"] == "New <new@acme.example>"


def test_a_new_zone_is_used(retry, ada):
    ada.prefer(timezone="Asia/Tokyo")

    assert "Mon 1 Mar, 21:00" in retry().text


@pytest.mark.parametrize("change", [{"name": "Renamed"}, {"categories": {"note": {"label": "Renamed"}}}])
def test_a_new_name_or_label_is_used(retry, change):
    configure(**change)

    assert "Renamed" in retry().text


def test_a_change_that_it_does_not_show_keeps_the_render(retry, ada):
    ada.prefer(digest_at="06:00")
    retry()

    assert Render.objects.count() == 1


def test_a_render_from_before_inputs_were_stored_is_kept(retry, superuser):
    superuser.execute("UPDATE digests_render SET inputs = DEFAULT, subject = 'As released'")

    assert retry()["Subject"] == "As released"
