"""An attachment's name and type, as a download and a mail may state them. It imports no Django."""

import re
import unicodedata
from urllib.parse import quote

UNKNOWN_TYPE = "application/octet-stream"
# With these, "invoice\u202efdp.exe" reads as "invoiceexe.pdf". The marks that real names need do not reorder letters.
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
# A mail program would decode `=?…?=`, and could find a path or a line break in it.
_NOT_IN_A_FILE_NAME = re.compile(r"[/\\\x00-\x1f\x7f-\x9f\u2028\u2029]|(?<==)\?")
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9 !#$&()+,.@\[\]^_{}~-]")
# The parameters that say how to read the bytes. Others, such as `name` and `boundary`, could mislead.
_PARAMETER = re.compile(r';\s*(charset|method)="?([\w.:+-]{1,40})"?\s*(?=;|$)', re.ASCII | re.IGNORECASE)


def shown_name(name: str) -> str:
    return _REORDERING.sub("", name) or "file"


def file_name(name: str) -> str:
    """One part of a path, wherever it is saved."""
    cleaned = _NOT_IN_A_FILE_NAME.sub("_", shown_name(name)).strip()
    return cleaned if cleaned.strip(".") else "file"


def is_plain(name: str) -> bool:
    """Whether it can stand between a header's quotes as it is."""
    return not _NOT_PLAIN.search(name)


def media_type(declared: str) -> str:
    """A type that has parts of its own would be taken apart, and may not be sent in base64."""
    essence = declared.partition(";")[0].strip().lower()
    if essence.startswith(("multipart/", "message/")):
        return UNKNOWN_TYPE
    parameters = {name.lower(): value for name, value in _PARAMETER.findall(declared)}
    return "; ".join([essence, *(f"{name}={value}" for name, value in parameters.items())])


def download_disposition(name: str) -> str:
    """RFC 6266: the name itself, after one in ASCII for programs that know no better."""
    if is_plain(name := file_name(name)):
        return f'attachment; filename="{name}"'
    letters = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    return f"attachment; filename=\"{_NOT_PLAIN.sub('_', letters)}\"; filename*=UTF-8''{quote(name, safe='')}"
