"""What a provider has to do with a digest's outcome. Each sentence has a space before it, or is empty."""

from audiences.models import Person, Suppression
from audiences.routing.cohorts import cohort_of
from audiences.suppressions import suppressions_about
from digests.addresses.destinations import address_book
from digests.channels import Destination
from digests.limits.circuits import FailureKind
from digests.models import Digest, Feedback
from digests.providers.registry import provider_named
from digests.sending.admission import Admission, limits_of, scope_of
from messages_project.core import clock
from messages_project.explain.trace.explanations import in_zone

_REPORTS: dict[str, str] = {
    Feedback.Kind.DELIVERED: "The provider reported that it was delivered to {to}.",
    Feedback.Kind.BOUNCED: "The provider reported that {to} does not exist.",
    Feedback.Kind.COMPLAINED: "The provider reported that {to} marked it as spam.",
    Feedback.Kind.OPENED: "The provider reported that it was opened by {to}.",
    Feedback.Kind.CLICKED: "The provider reported that {to} followed a link in it.",
}


# A text can bounce though its number exists, so the provider's words must say why.
_SHORT_REPORTS = _REPORTS | {Feedback.Kind.BOUNCED: "The provider {provider} reported that it did not reach {to}."}
_SUPPRESSIONS: dict[str, str] = {
    Suppression.Reason.BOUNCED: " {address} is suppressed at the provider {provider}.",
    Suppression.Reason.STOPPED: " {address} is suppressed at the provider {provider}, until it replies START to "
    "{stopped_sender}.",
}


def explain_suppressions(person: Person, channel: str) -> str:
    """Those that hold now, each at one provider."""
    held = suppressions_about(person.tenant, [person.pk]).filter(channel=channel).exclude(provider="").order_by("pk")
    return "".join(_SUPPRESSIONS[row["reason"]].format(**row) for row in held.values())


def explain_feedback(digest: Digest) -> str:
    reports = Feedback.objects.filter(attempt__digest=digest).order_by("pk")
    told = reports.values_list("kind", "attempt__provider", "attempt__to", "detail")
    sentences = _SHORT_REPORTS if digest.channel_record.registers_addresses else _REPORTS
    return "".join(f" {sentences[kind].format(provider=by, to=to)} {detail}".rstrip() for kind, by, to, detail in told)


def explain_wait(digest: Digest) -> str:
    if digest.lease_until:
        return ""
    admission, person = Admission.read(clock.now()), digest.person
    destinations = address_book(digest.channel_record).destinations({person: cohort_of(person.pk)})[person.pk]
    return "".join(dict.fromkeys(_holding(digest, each, admission) for each in destinations if each.provider))


def _holding(digest: Digest, destination: Destination, admission: Admission) -> str:
    name, now = destination.provider, admission.now
    if destination.held_until and destination.held_until > now:
        return f" The provider {name} asked for no more to this address until {in_zone(destination.held_until)}."
    for scope in reversed(scope_of(digest, destination, name).with_wider()):
        if (circuit := admission[scope]).is_open(now):
            where = f" at {scope.host}" if scope.for_any_sender.host else ""
            why = (
                f"whose sender {scope.host} it refused"
                if scope.is_of_sender
                else "whose sender it refused"
                if circuit.opened_by == FailureKind.SENDER_REFUSED
                else "after a run of failures"
            )
            until = f"for this tenant, {why}" if scope.tenant else "until it answers again"
            fallback = circuit.fails_over(now) and provider_named(name).kind.fallback
            then = f"Its fallback {fallback} takes over." if fallback else "Waiting costs no attempt."
            return f" The provider {name} is paused{where} {until}. {then} {circuit.why}".rstrip()
        if pace := circuit.pace(limits_of(scope), now):
            return f" It waits for its turn at the provider {name}, which takes {pace * 3600:,.0f} an hour."
    return ""
