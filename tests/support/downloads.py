from urllib.parse import urlsplit

from django.test import Client


def download(url, method="GET"):
    """As someone who has only the link."""
    return Client().generic(method, urlsplit(url).path)
