"""`messages people show` and its route: all that is held on one person."""

from django.db.models import Q

from audiences.languages.speaking import speaking
from audiences.models import Person, ScimUser, Tenant
from audiences.queries import person_named
from audiences.schemas import PersonView
from audiences.suppressions import suppressions_about
from digests.addresses.queries import views_of
from digests.addresses.schemas import AddressView
from digests.admin.timeline import without_secrets
from digests.models import Digest, Render
from digests.queries import detail_of
from inbox.items.presentation import present
from inbox.items.schemas import ItemView
from inbox.models import Item, SignInLink
from messages_project.core.audit_log.recording import record
from messages_project.core.database.sql import snapshot
from messages_project.privacy.actors import acted_by
from messages_project.privacy.schemas import ExportedDigest, ExportedItem, PersonExport
from publications.activity.feed import records_of
from publications.content import with_content
from publications.models import Publication
from publications.models.ledger import PLACEHOLDER

_NO_CONTENT = {
    *("id", "kind", "arrival", "source", "publication_id", "type", "priority"),
    *("created_at", "returned_at", "seen_at", "read_at", "archived_at", "snoozed_until"),
}


def _naming(person: Person) -> list[dict[str, str]]:
    named = Q(audience__people__contains=[person.external_id]) | Q(audience__except__contains=[person.external_id])
    named |= Q(actor__id=person.external_id)
    publications = Publication.objects.filter(named, tenant=person.tenant_id).order_by("pk")
    return [{"source": source, "id": event_id} for source, event_id in publications.values_list("source", "event_id")]


def _acts(person: Person) -> list[dict[str, str]]:
    acts = acted_by(Q(tenant=person.tenant), [person.external_id]).defer(*Publication.BULKY)
    return [
        {
            "source": act.origin.source,
            "id": act.origin.event_id,
            **{
                member: PLACEHOLDER if act.is_sensitive else value
                for member in ("name", "avatar_url")
                if (value := (act.actor or {}).get(member))
            },
        }
        for act in acts.order_by("pk")
    ]


def _items(items: list[Item]) -> list[ExportedItem]:
    def concealed(view: ItemView) -> ItemView:
        """Built from what is known to be safe, so that a new member of an item cannot leak."""
        return ItemView(**view.model_dump(include=_NO_CONTENT), title=PLACEHOLDER)

    def exported(item: Item, view: ItemView) -> ExportedItem:
        is_sensitive = item.publication and item.publication.is_sensitive
        return ExportedItem(**dict(concealed(view) if is_sensitive else view), clicked_at=item.clicked_at)

    return list(map(exported, items, present(items)))


def _mails(digest: Digest, hides_secrets: bool) -> list[dict[str, str]]:
    def part(render: Render, name: str) -> str:
        text: str = getattr(render, name)
        return without_secrets(text, render) if hides_secrets else text

    renders = (render.for_operators() for render in digest.renders.order_by("pk"))
    return [{name: part(each, name) for name in ("subject", "text", "html")} for each in renders if each.text]


def _addresses(person: Person, hides_secrets: bool) -> list[AddressView]:
    views = views_of(person.addresses.all())
    for view in views:
        if hides_secrets and isinstance(view.address, dict):
            view.address.pop("keys", None)
    return views


def dossier(tenant: Tenant, external_id: str, *, hides_secrets: bool = False) -> PersonExport:
    """Owns its transactions. The secrets are their unsubscribe links and their browsers' keys."""
    with snapshot():
        person = person_named(tenant, external_id, with_groups=True)
        held = _dossier(tenant, person, hides_secrets)
    record("person.exported", person)  # A snapshot cannot write.
    return held


def _dossier(tenant: Tenant, person: Person, hides_secrets: bool) -> PersonExport:
    items = Item.objects.filter(person=person, removed_at=None, publication__delivery__withdrawn_at=None)
    with speaking(person.own_language, person.tenant.language, name=person.name):
        shown = _items(list(with_content(items).order_by("arrival")))
    digests = Digest.objects.filter(person=person).select_related("person").order_by("pk")
    suppressions = suppressions_about(tenant, [person.pk]).order_by("pk")
    return PersonExport(
        **dict(PersonView.of(person)),
        tenant=tenant.key,
        preferences=person.preferences,
        modes_before_unsubscribe=person.modes_before_unsubscribe,
        watching=list(person.watching.order_by("pk").values("subject", "since")),
        mutes=list(person.mutes.order_by("pk").values("subject", "since")),
        addresses=_addresses(person, hides_secrets),
        directory_record=ScimUser.objects.filter(person=person).values_list("document", flat=True).first(),
        items=shown,
        digests=[ExportedDigest(**dict(detail_of(digest)), mails=_mails(digest, hides_secrets)) for digest in digests],
        activity=records_of(person.pk),
        suppressions=list(suppressions.values("address", "channel", "provider", "reason", "detail", "since")),
        sign_in_links=list(SignInLink.objects.filter(person=person).values("next", "expires_at")),
        named_by_publications=_naming(person),
        actor_of=_acts(person),
    )
