"""Domain names as the DNS takes them."""

import idna


def ascii_domain(name: str) -> str:
    """Raises `UnicodeError`. Python's own codec follows IDNA 2003, which turns straße into strasse: another domain."""
    # An ASCII name may be an IP address or hold an underscore, and IDNA allows neither.
    return name if name.isascii() else idna.encode(name, uts46=True).decode()


def both_forms(name: str) -> set[str]:
    """In letters and as the DNS takes it, if it is a domain that has two forms."""
    try:
        return {encoded := ascii_domain(name), idna.decode(encoded)}
    except UnicodeError:
        return set()
