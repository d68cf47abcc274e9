"""Signing in to a mail server, with a password or with OAuth 2."""

import base64
import json
import smtplib
import time
from urllib.parse import urlencode

from messages_project.core.outbound import Client
from messages_project.core.validation import HttpUrl, Name, Shape

_ASKS_FOR_MORE, _SIGNED_IN = 334, 235
RENEWED_EARLY_SECONDS = 60


class OAuth(Shape):
    """Client credentials, as Microsoft 365 takes them, or with `refresh_token` a user's consent, as Google does."""

    token_url: HttpUrl
    client_id: Name
    client_secret: str
    scope: str = ""
    refresh_token: str = ""


# All connections of a process share each token, until the time that goes with it.
_tokens: dict[OAuth, tuple[str, float]] = {}


def _access_token(oauth: OAuth, timeout: float) -> str:
    token, good_until = _tokens.get(oauth, ("", 0))
    if time.monotonic() < good_until:
        return token
    form = oauth.model_dump(exclude={"token_url"}, exclude_defaults=True)
    form["grant_type"] = "refresh_token" if oauth.refresh_token else "client_credentials"
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    with Client(seconds=timeout, use_proxy=True) as client:
        answer = client.call("POST", oauth.token_url, headers=headers, body=urlencode(form).encode())
    if answer.status != 200:
        raise smtplib.SMTPException(f"The token's issuer answered {answer.status}: {answer.body[:500]!r}")
    granted = json.loads(answer.body)
    token = str(granted["access_token"])
    _tokens[oauth] = token, time.monotonic() + float(granted.get("expires_in", 0)) - RENEWED_EARLY_SECONDS
    return token


def _authenticate(server: smtplib.SMTP, mechanism: str, *responses: str) -> None:
    """The standard library's own takes only ASCII, where RFC 4616 asks for UTF-8."""
    encoded = [base64.b64encode(each.encode()).decode() for each in responses]
    code, words = server.docmd("AUTH", f"{mechanism} {encoded[0]}")
    # An empty line gets the final reply from a server that has put its refusal in a challenge.
    for response in (*encoded[1:], ""):
        if code == _ASKS_FOR_MORE:
            code, words = server.docmd(response)
    if code != _SIGNED_IN:
        for each in encoded:
            words = words.replace(each.encode(), b"[secret]")
        raise smtplib.SMTPAuthenticationError(code, words)


def sign_in_with_password(server: smtplib.SMTP, user: str, password: str) -> None:
    offered = server.esmtp_features.get("auth", "").upper().split()
    if "CRAM-MD5" in offered and (user + password).isascii():
        server.login(user, password)
    elif "PLAIN" in offered:
        _authenticate(server, "PLAIN", f"\0{user}\0{password}")
    elif "LOGIN" in offered:
        _authenticate(server, "LOGIN", user, password)
    else:
        server.login(user, password)


def sign_in_with_oauth(server: smtplib.SMTP, user: str, oauth: OAuth, timeout: float) -> None:
    token = _access_token(oauth, timeout)
    try:
        _authenticate(server, "XOAUTH2", f"user={user}\1auth=Bearer {token}\1\1")
    except smtplib.SMTPAuthenticationError:
        _tokens.pop(oauth, None)
        raise
