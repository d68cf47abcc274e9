from django.utils import timezone

from audiences.models import Observation, ScimUser
from audiences.scim.pull import pulling
from tests.audiences.scim.support import person


def test_a_pushed_language_follows_the_user_and_a_bad_one_is_noted(scim, backend):
    user = scim.user("lin", preferredLanguage="pt_br", locale="fr-FR")
    assert person(backend, "lin")["language"] == "pt-BR"

    scim.change(user, "replace", "preferredLanguage", "Portuguese")

    assert person(backend, "lin")["language"] == "fr-FR"
    assert ScimUser.objects.get().notes.startswith("preferredLanguage: Give a BCP 47")


def test_a_pull_takes_languages_and_refuses_nobody_over_one(directory, backend):
    directory.user("lin", locale="zh_TW")
    directory.user("kim", preferredLanguage="Korean")

    assert pulling.pull_due(now=timezone.now()) == 1

    assert [person(backend, name)["language"] for name in ("lin", "kim")] == ["zh-TW", None]
    assert "preferredLanguage: Give a BCP 47" in Observation.objects.get().notes
