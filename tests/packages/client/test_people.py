import pytest

from messages_client import Actor, Audience, Forbidden, Invalid, NotFound, WatcherCounts, WriteCounts
from tests.packages.client.samples import publication
from tests.support.clients import Caller, ok
from tests.support.visiting import Visitor


@pytest.mark.parametrize("id", ["auth0|42", "a/b", "/a//b/", ".", "..", "a/../ada", "a%2Fb?c#d", "007", "Zoë +1"])
def test_a_persons_id_is_any_exact_string(directory, id):
    assert directory.put_person("acme", id, name="New").id == id
    assert directory.person("acme", id).name == "New"
    assert not directory.deactivate_person("acme", id).active
    assert {person.id: person.active for person in directory.people("acme")} == {"ada": True, "grace": True, id: False}


def test_a_person_can_be_a_guest(directory):
    assert directory.put_person("acme", "lin", guest=True).guest


def test_a_field_that_is_left_out_is_kept_and_none_clears(directory):
    ada = directory.put_person("acme", "ada", email=None, timezone="Europe/Berlin")

    assert (ada.email, ada.name, ada.timezone, ada.groups) == (None, "Ada", "Europe/Berlin", ["eng", "finance"])


def test_many_people_are_written_at_once_and_read_across_pages(directory):
    people = [{"id": f"p{number}", "email": f"p+{number}@example.org"} for number in range(150)]

    counts = directory.put_people("acme", [*people, {"id": "ada", "name": "Ada L."}, {"id": "grace"}])

    assert counts == WriteCounts(created=150, updated=1, unchanged=1)
    assert len({person.id for person in directory.people("acme")}) == 152
    assert [person.id for person in directory.people("acme", email="p+7@example.org")] == ["p7"]


def test_a_sign_in_gives_a_token_that_reads_the_inbox_and_stays_out_of_logs(directory, live):
    sign_in = directory.sign_in("acme", "ada", next="/inbox/preferences")

    assert ok(Caller(sign_in.token).get("/inbox/counts"))["unread"] == 0
    assert sign_in.url.startswith(f"{live}/")
    assert sign_in.token not in repr(sign_in)
    assert sign_in.url not in repr(sign_in)


def test_a_sign_out_ends_the_persons_session(directory):
    visitor = Visitor().sign_in("ada")

    directory.sign_out("acme", "ada")

    assert visitor.get("/inbox/").status_code == 401


def test_mistakes_are_named(directory):
    with pytest.raises(Invalid, match="/email"):
        directory.put_person("acme", "ada", email="nobody")
    with pytest.raises(NotFound):
        directory.sign_in("acme", "nobody")
    with pytest.raises(Forbidden):
        directory.person("globex", "ada")
    with pytest.raises(ValueError, match="no slash"):
        directory.put_person("acme/people/x", "ada")
    with pytest.raises(ValueError, match="Give an address"):
        next(directory.people("acme", email=""))


def test_watchers_get_what_another_of_them_did(directory, client, workers, ada, grace):
    assert directory.change_watchers("acme", "task/42", add=["ada", "grace"]) == WatcherCounts(added=2, removed=0)

    client.publish(publication(subject="task/42", actor=Actor("ada", "Ada"), audience=Audience(watchers=True)))
    workers.fan_out()

    assert (ada.items(), [item["actor"] for item in grace.items()]) == ([], [{"id": "ada", "name": "Ada"}])
