"""/metrics. Each scrape reads the database, so every web process gives the same answer for the whole installation."""

import hmac
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import product

from django.conf import settings
from django.db import OperationalError
from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from audiences.models import Erasure
from audiences.routing.channels import CHANNELS, PAUSED
from audiences.scim import metrics as directory_metrics
from digests.models import Attempt, Digest, Entry, Feedback
from digests.sending import metrics as provider_metrics
from digests.states import TERMINAL, State
from messages_project.core import clock
from messages_project.core.problems import Unauthenticated, Unavailable
from messages_project.core.web.rendering import problem_response
from messages_project.monitoring import backlog, counters
from messages_project.monitoring.models import StepTotal
from publications.models import Delivery
from publications.outbox import metrics as outbox_metrics
from publications.tokens import uses as token_metrics

# By the values of their labels.
Samples = dict[tuple[str, ...], float]

_UNFINISHED = [state for state in State if state not in TERMINAL]
_BUFFERED_MODES = ("batched", "daily", "weekly")


def _family(
    family_type: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    meaning: str,
    values: Samples,
    **labels: Iterable[str],
) -> Metric:
    """Every combination of labels has a sample, so that a rate sees the first failure."""
    family = family_type(f"messages_{name}", meaning, labels=list(labels))
    for combination in product(*labels.values()):
        family.add_metric(combination, values.get(combination, 0))
    return family


_gauge, _counter = partial(_family, GaugeMetricFamily), partial(_family, CounterMetricFamily)


def _seconds_since(instant: datetime | None, now: datetime) -> float:
    return max((now - (instant or now)).total_seconds(), 0)


def collect_open_digests(now: datetime) -> Iterator[Metric]:
    counts: Samples = {}
    overdue: Samples = {}
    ages: Samples = {}
    groups = backlog.unfinished_digests().values_list("channel", "state", "mode")
    for channel, state, mode, count, due, opened in groups.annotate(Count("pk"), Min("due_at"), Min("opened_at")):
        counts[channel, state] = counts.get((channel, state), 0) + count
        overdue[channel, state] = max(overdue.get((channel, state), 0), _seconds_since(due, now))
        if state == State.BUFFERING:
            ages[channel, mode] = _seconds_since(opened, now)
    yield _gauge("digests", "Unfinished digests.", counts, channel=CHANNELS, state=_UNFINISHED)
    meaning = "How long the most overdue digest has waited for its next step."
    yield _gauge("digest_overdue_seconds", meaning, overdue, channel=CHANNELS, state=_UNFINISHED)
    meaning = "The age of the oldest open buffer."
    yield _gauge("buffer_age_seconds", meaning, ages, channel=CHANNELS, mode=_BUFFERED_MODES)


def collect_held_digests(now: datetime) -> Iterator[Metric]:
    kinds = {"pause": Q(state=State.BUFFERING, mode=PAUSED), "delay": Q(state=State.CLOSED, mode="instant")}
    held = backlog.unfinished_digests().filter(cutoff__gt=now)
    counts: Samples = {
        (channel, by): count
        for by, condition in kinds.items()
        for channel, count in held.filter(condition).values_list("channel").annotate(Count("pk"))
    }
    meaning = "Digests that wait for a person's pause to end, or for a category's delay."
    yield _gauge("held_digests", meaning, counts, channel=CHANNELS, by=kinds)


def collect_finished_work(now: datetime) -> Iterator[Metric]:
    totals = counters.totals()

    def of(measure: str) -> Samples:
        return {key[1:]: count for key, count in totals.items() if key[0] == measure}

    meaning = "Digests that reached a terminal state."
    yield _counter("digests_finished", meaning, of("digests"), channel=CHANNELS, state=TERMINAL)
    meaning = "Calls to a provider that have ended."
    yield _counter("send_attempts", meaning, of("attempts"), channel=CHANNELS, outcome=Attempt.Outcome.values)
    meaning = "Messages that a provider reported as delivered, bounced or complained about."
    yield _counter("feedback", meaning, of("feedback"), channel=CHANNELS, kind=Feedback.Kind.values)
    meaning = "Entries moved from a full daily buffer to the weekly one."
    spilled = {key[:1]: count for key, count in of("entries").items()}
    yield _counter("spilled_events", meaning, spilled, channel=CHANNELS)


def collect_deliveries(now: datetime) -> Iterator[Metric]:
    unfinished = backlog.unfinished_deliveries()
    counts: Samples = {(state,): count for state, count in unfinished.values_list("state").annotate(Count("pk"))}
    counts["incomplete",] = Delivery.objects.filter(state=Delivery.State.INCOMPLETE).count()
    states = [Delivery.State.SCHEDULED, Delivery.State.PENDING, Delivery.State.DELIVERING, Delivery.State.INCOMPLETE]
    yield _gauge("deliveries", "Deliveries that have not reached everyone.", counts, state=states)
    oldest = unfinished.aggregate(oldest=Min("publication__effective_at"))["oldest"]
    meaning = "How long the oldest publication that is due has waited to reach its whole audience."
    yield GaugeMetricFamily("messages_delivery_lag_seconds", meaning, _seconds_since(oldest, now))


def collect_faults(now: datetime) -> Iterator[Metric]:
    failed, quarantined = (backlog.needing_attention(model.objects.all()).count() for model in (Digest, Entry))
    meaning = "Failed digests that nobody has carried over or dismissed."
    yield GaugeMetricFamily("messages_failed_digests", meaning, failed)
    meaning = "Entries that could not be rendered, and that nobody has released or dismissed."
    yield GaugeMetricFamily("messages_quarantined_entries", meaning, quarantined)
    raising = {"delivery": backlog.raising_deliveries(), "digest": backlog.raising_digests()}
    counts: Samples = {(kind,): rows.count() for kind, rows in raising.items()}
    yield _gauge("raising_rows", "Rows whose last step raised an exception.", counts, kind=raising)


def collect_erasures(now: datetime) -> Iterator[Metric]:
    oldest = Erasure.objects.filter(finished_at=None).aggregate(oldest=Min("requested_at"))["oldest"]
    meaning = "How long the oldest pending erasure has waited for `messages maintain`."
    yield GaugeMetricFamily("messages_erasure_lag_seconds", meaning, _seconds_since(oldest, now))


def collect_steps(now: datetime) -> Iterator[Metric]:
    totals = list(StepTotal.objects.order_by("queue", "step"))
    for measure, meaning in {
        "runs": "Runs of a step of background work, whether or not it found any.",
        "seconds": "The time that those runs took.",
        "errors": "Runs in which the step, or one of its rows, raised an exception.",
    }.items():
        family = CounterMetricFamily(f"messages_step_{measure}", meaning, labels=["queue", "step"])
        for total in totals:
            family.add_metric([total.queue, total.step], getattr(total, measure))
        yield family


COLLECTORS: list[Callable[[datetime], Iterable[Metric]]] = [
    collect_open_digests,
    collect_held_digests,
    collect_finished_work,
    collect_deliveries,
    collect_faults,
    collect_erasures,
    collect_steps,
    provider_metrics.collect,
    outbox_metrics.collect,
    directory_metrics.collect,
    token_metrics.collect,
]


class _Scrape:
    def collect(self) -> list[Metric]:
        now = clock.now()
        return [metric for collect in COLLECTORS for metric in collect(now)]


def _has_the_token(request: HttpRequest) -> bool:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    is_right = hmac.compare_digest(token.strip().encode(), settings.METRICS_TOKEN.encode())
    return bool(settings.METRICS_TOKEN) and scheme.lower() == "bearer" and is_right


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not _has_the_token(request):
        return problem_response(
            Unauthenticated("Set MESSAGES_METRICS_TOKEN on the server, and send it as `Authorization: Bearer …`.")
        )
    try:
        return HttpResponse(generate_latest(_Scrape()), content_type="text/plain; version=0.0.4; charset=utf-8")
    except OperationalError:
        return problem_response(Unavailable("The database is not answering."))
