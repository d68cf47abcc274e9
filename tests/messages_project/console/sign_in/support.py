import base64
import hmac

from django.utils import timezone

from messages_project.core.audit_log.models import AuditRecord

USERS = "/admin/auth/user/"


def code_of(key, steps_ahead=0):
    """RFC 6238 written out, so that it checks the library as we call it."""
    step = int(timezone.now().timestamp()) // 30 + steps_ahead
    digest = hmac.digest(base64.b32decode(key.replace(" ", "")), step.to_bytes(8), "sha1")
    start = digest[-1] & 15
    return f"{(int.from_bytes(digest[start : start + 4]) & 0x7FFFFFFF) % 10**6:06}"


def is_in(console):
    return console.get("/admin/account/").status_code == 200


def recorded(*columns):
    rows = AuditRecord.objects.filter(action__startswith="user.").order_by("pk")
    return list(rows.values_list(*columns or ["action"], flat=len(columns) < 2))


def turn_passwords_off(settings):
    """As settings.py does, which `test_second_factor.py` checks."""
    settings.CONSOLE_PASSWORDS, settings.AUTHENTICATION_BACKENDS = False, [settings.SIGN_ON_BACKEND]
