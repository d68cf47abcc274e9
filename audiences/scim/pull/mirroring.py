"""Makes a tenant's mirror match a complete reading of its directory."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from audiences.directory.writing import CHUNK, ensure_groups, write_people
from audiences.models import Group, ScimUser, Tenant
from audiences.names import fold
from audiences.schemas import PersonRecord, WriteCounts
from audiences.scim.identity import LINK_COLUMNS, Unplaceable, UserLink, place
from audiences.scim.pull.remote import IncompletePull, Outcome, Reading
from audiences.scim.user_details import IdAttribute, UserDetails
from messages_project.core.database.sql import execute

# Relies on an_id_names_one_person.
_STORE_LINKS = """
    INSERT INTO audiences_scimuser (
        tenant_id, person_id, source, scim_id, external_id, claim, deleted,
        key, document, folded, notes, created_at, modified_at
    )
    SELECT %(tenant)s, (SELECT id FROM audiences_person p WHERE tenant_id = %(tenant)s AND p.external_id = link.person),
           source, scim_id, external_id, claim, deleted, '', '{}', '{}', '', %(now)s, %(now)s
    FROM unnest(
        %(person_id)s::text[], %(source)s::text[], %(scim_id)s::text[], %(external_id)s::text[], %(claim)s::text[],
        %(deleted)s::boolean[]
    ) link (person, source, scim_id, external_id, claim, deleted)
    ON CONFLICT (person_id) DO UPDATE
        SET (source, scim_id, external_id, claim, deleted, key, document, folded, notes, modified_at) = (
            excluded.source, excluded.scim_id, excluded.external_id, excluded.claim, excluded.deleted,
            '', '{}', '{}', '', excluded.modified_at
        )
"""


def mirror(
    tenant: Tenant, reading: Reading, *, source: str, id_attribute: IdAttribute, notes: list[str], now: datetime
) -> WriteCounts:
    """Joins the caller's transaction, which holds the directory's lock. Adds what it leaves out to `notes`."""
    stored = [
        UserLink(*row)
        for row in ScimUser.objects.filter(tenant=tenant).order_by("modified_at").values_list(*LINK_COLUMNS)
    ]
    links = _link_users(stored, reading.users, source, id_attribute, notes)
    people = {link.scim_id: link.person_id for link in links if link.source == source and not link.deleted}
    if reading.users and not people:
        raise IncompletePull(Outcome.EMPTY, f"None of the {len(reading.users)} users can be a person. {notes[0]}")

    names = _group_names(reading, notes)
    groups_of = defaultdict(list)
    for group_id, name in names.items():
        for user_id in _users_in(group_id, reading, notes):
            groups_of[user_id].append(name)
    _match_groups(tenant, list(names.values()))

    records = []
    for scim_id, person_id in people.items():
        user = reading.users[scim_id]
        notes += [f"User {scim_id}: {note}" for note in user.notes]
        fields = {name: getattr(user, name) for name in ("email", "name", "timezone", "language", "roles", "active")}
        records.append(PersonRecord.model_construct(id=person_id, groups=groups_of[scim_id], **fields))
    counts = write_people(tenant, records, replace=True)

    changed = sorted(set(links) - set(stored))
    for start in range(0, len(changed), CHUNK):
        columns = map(list, zip(*changed[start : start + CHUNK], strict=True))
        execute(_STORE_LINKS, tenant=tenant.pk, now=now, **dict(zip(UserLink._fields, columns, strict=True)))
    return counts


def _link_users(
    stored: list[UserLink], users: dict[str, UserDetails], source: str, id_attribute: IdAttribute, notes: list[str]
) -> list[UserLink]:
    """The links as they should be now."""

    def link_to(person_id: str, user: UserDetails, claim: str) -> UserLink:
        return UserLink(person_id, source, user.scim_id, user.external_id, claim, deleted=False)

    by_person, by_claim, known = {}, defaultdict(list), set()
    for link in stored:
        if link.source == source and (user := users.get(link.scim_id)):
            link = link_to(link.person_id, user, user.claim or link.claim)
            known.add(link.scim_id)
        elif link.source == source:
            link = link._replace(deleted=True)
        by_person[link.person_id] = link
        by_claim[link.claim].append(link.person_id)

    newcomers = [user for scim_id, user in users.items() if scim_id not in known]
    claims = Counter(user.claim for user in newcomers)
    for user in newcomers:
        try:
            if user.claim and claims[user.claim] > 1:
                raise Unplaceable(f"Several users have the {id_attribute} {user.person_id!r}. Give each their own.")
            namesakes = [by_person[person_id] for person_id in by_claim.get(user.claim, ())]
            person_id = place(user, source, id_attribute, namesakes=namesakes, holder=by_person.get(user.person_id))
            by_person[person_id] = link_to(person_id, user, user.claim)
        except Unplaceable as error:
            notes.append(f"User {user.scim_id} was left out. {error}")
    return list(by_person.values())


def _group_names(reading: Reading, notes: list[str]) -> dict[str, str]:
    """Groups that share a name are left out, since a publisher could mean either."""
    uses = Counter(fold(group.name) for group in reading.groups.values())
    names = {}
    for scim_id, group in reading.groups.items():
        if group.name and uses[fold(group.name)] == 1:
            names[scim_id] = group.name.strip()
        else:
            notes.append(f"Group {scim_id} was left out. Give it a displayName that no other has: {group.name!r}.")
    return names


def _users_in(group_id: str, reading: Reading, notes: list[str]) -> Iterator[str]:
    """Those of nested groups too, each once."""
    seen: set[str] = set()
    waiting = [group_id]
    while waiting:
        members = reading.groups[waiting.pop()].members - seen
        seen |= members
        for member in members:
            if member in reading.users:
                yield member
            elif member in reading.groups:
                waiting.append(member)
            else:
                notes.append(f"Group {group_id}: the member {member!r} is neither a user nor a group.")


def _match_groups(tenant: Tenant, names: list[str]) -> None:
    spellings = {fold(name): name for name in names}
    ensure_groups(tenant, Group.Kind.GROUP, names)
    for group in Group.objects.filter(tenant=tenant, kind=Group.Kind.GROUP):
        if group.key not in spellings:
            group.delete()
        elif group.name != spellings[group.key]:
            group.name = spellings[group.key]
            group.save(update_fields=["name"])
