"""Searching a list by the words of its rows' names."""

from itertools import islice
from typing import Any

from django.db.models import Q, QuerySet

from messages_project.core.admin.base import MOST_COUNTED
from messages_project.core.search import named_with_words


def name_matches(rows: QuerySet[Any], term: str) -> Q:
    return Q(pk__in=list(islice(named_with_words(rows, term), MOST_COUNTED + 1)))
