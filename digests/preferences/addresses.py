"""Where each channel reaches a person, and which of their addresses do not work."""

from django.utils.translation import gettext as _

from audiences.addresses import StoredAddress, addresses_of
from audiences.models import Person, Suppression
from audiences.routing.channels import EMAIL, Channel
from audiences.routing.cohorts import Cohort
from audiences.suppressions import stops_from
from digests.preferences.schemas import GridChannel, GridNotice
from digests.preferences.words import plain


def _mail(person: Person, cohort: Cohort) -> tuple[str, list[GridNotice]]:
    address = {"address": person.email}
    if not person.email:
        return _("We have no email address for you, so no email is sent."), []
    if EMAIL.name in cohort.suppressed:
        text = _(
            "Mail to <bdi>%(address)s</bdi> bounces, so none is being sent. "
            "Ask your administrator to correct your address."
        )
        return "", [GridNotice(channel=EMAIL.name, kind=Suppression.Reason.BOUNCED, text=plain(text) % address)]
    if cohort.preferences.unsubscribed:
        text = _("You are unsubscribed, so only required email is sent, whatever is chosen here.")
        return "", [GridNotice(channel=EMAIL.name, kind="unsubscribed", text=text)]
    return plain(_("Email goes to <bdi>%(address)s</bdi>.")) % address, []


def _not_working(address: str, channel: Channel, person: Person) -> GridNotice:
    if stops_from(address).filter(tenant=person.tenant_id, channel=channel.name).exists():
        kind = Suppression.Reason.STOPPED
        text = _("%(channel)s: <bdi>%(address)s</bdi> replied STOP, so nothing is sent to it. Reply START to resume.")
    else:
        kind = Suppression.Reason.BOUNCED
        text = _(
            "%(channel)s: <bdi>%(address)s</bdi> cannot be reached, so nothing is sent to it. "
            "Ask your administrator to correct it."
        )
    names = {"channel": _(channel.label), "address": address}
    return GridNotice(channel=channel.name, kind=kind, text=plain(text) % names)


def _registered(channel: Channel, held: list[StoredAddress], person: Person) -> tuple[str, list[GridNotice]]:
    working = dict.fromkeys(each.address for each in held if not each.is_suppressed)
    if channel.reaches_devices:  # One that is gone has left the list of their devices, and needs no notice.
        return "" if working else _("You have no device yet."), []
    if not held:
        return _("We have no working address for you."), []
    broken = dict.fromkeys(each.address for each in held if each.address not in working)
    note = ", ".join(plain("<bdi>%s</bdi>") % address for address in working)
    return note, [_not_working(address, channel, person) for address in broken]


def channels_and_notices(person: Person, cohort: Cohort) -> tuple[list[GridChannel], list[GridNotice]]:
    stored = addresses_of([person.pk]) if cohort.choices.registers_addresses else []
    channels, notices = [], []
    for channel in cohort.choices.channels:
        note, its_notices = _mail(person, cohort) if channel is EMAIL else ("", [])
        if channel.registers_addresses:
            held = [each for each in stored if cohort.tenant.provider_channels.get(each.provider) == channel.name]
            note, its_notices = _registered(channel, held, person)
        channels.append(GridChannel(name=channel.name, label=_(channel.label), note=note))
        notices += its_notices
    return channels, notices
