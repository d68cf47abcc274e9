"""Signing in to a mail server, with a password or with OAuth 2."""

import base64
import smtplib
from typing import Annotated

from digests.providers.oauth import access_token, discard_token
from messages_project.core.validation import HttpUrl, Name, Shape
from messages_project.core.validation.secrets import SECRET

_ASKS_FOR_MORE, _SIGNED_IN = 334, 235


class OAuth(Shape):
    """Client credentials, as Microsoft 365 takes them, or with `refresh_token` a user's consent, as Google does."""

    token_url: HttpUrl
    client_id: Name
    client_secret: Annotated[str, SECRET]
    scope: str = ""
    refresh_token: Annotated[str, SECRET] = ""

    def token_request(self) -> tuple[str, dict[str, str]]:
        form = self.model_dump(exclude={"token_url"}, exclude_defaults=True)
        return self.token_url, form | {"grant_type": "refresh_token" if self.refresh_token else "client_credentials"}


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
    token = access_token(oauth, timeout)
    try:
        _authenticate(server, "XOAUTH2", f"user={user}\1auth=Bearer {token}\1\1")
    except smtplib.SMTPAuthenticationError:
        discard_token(oauth, token)
        raise
