"""SMS through Twilio's Messages resource, with its status callbacks and the replies STOP and START."""

import base64
import re
from collections.abc import Iterable
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from pydantic import AfterValidator, Field

from digests.channels import Adapter, Outgoing, Result
from digests.composing.fitting import ShortMessage
from digests.limits.circuits import FailureKind
from digests.models import Feedback
from digests.providers.kinds import Reply, Report
from digests.providers.short import (
    FORM,
    HttpAdapter,
    ShortKind,
    json_in,
    matching,
    result_of,
    seconds_to_live,
    words_of,
)
from messages_project.core.problems import UnsupportedMediaType
from messages_project.core.queue.work import storable
from messages_project.core.validation import HttpUrl, Name
from messages_project.core.validation.secrets import SECRET
from messages_project.core.web.api import API_PREFIX

STOPPED = "21610"
# Not 30005, an unknown handset, which Twilio also reports of one that is off.
GONE = {
    "21211": "The number is not valid.",
    "21614": "The number is not a mobile's.",
    "21635": "The number is a landline's.",
    "30006": "The number is a landline's, or this sender cannot reach its carrier.",
    STOPPED: "The number has replied STOP to this sender.",
}
# These concern one number, but do not show that it is dead.
UNREACHED = {
    "21408": "The account may not send to that country.",
    "21612": "This sender cannot reach that number.",
    "30003": "The handset was off or out of reach.",
    "30004": "The message was blocked.",
    "30005": "The carrier did not find the handset.",
    "30007": "The message was filtered as spam.",
}
BAD_CALLBACK = "21609"
LONGEST_VALIDITY_SECONDS = 36_000
_MESSAGING_SERVICE = "MG[0-9a-fA-F]{32}"
_KEYWORDS: dict[str, Literal["stop", "start"]] = {
    **dict.fromkeys(["STOP", "STOPALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT", "REVOKE", "OPTOUT"], "stop"),
    **dict.fromkeys(["START", "UNSTOP", "YES"], "start"),
}
# Twilio repeats a post that got a 503 only if the URL asks for that.
_RETRIES = "#rc=5&rp=ct,rt,5xx"


def _sender(text: str) -> str:
    cure = "Give an E.164 number in quotes, a name of up to 11 characters, or a messaging service's SID."
    return matching(rf"\+[1-9]\d{{6,14}}|[A-Za-z0-9 &_-]{{1,11}}|{_MESSAGING_SERVICE}", text, cure)


def _form(request: HttpRequest) -> dict[str, str]:
    if request.content_type != FORM["Content-Type"]:
        raise UnsupportedMediaType(f"Send what Twilio posts, with `Content-Type: {FORM['Content-Type']}`.")
    return {name: storable(str(value)) for name, value in request.POST.items()}


def _status(form: dict[str, str]) -> str:
    return form.get("MessageStatus") or form.get("SmsStatus") or "received"


class TwilioKind(ShortKind):
    channel: Literal["sms"] = "sms"
    account: Name
    token: Annotated[Name, SECRET]
    sender: Annotated[str, AfterValidator(_sender), Field(alias="from")]
    api_url: HttpUrl = "https://api.twilio.com"

    @property
    def basic_credentials(self) -> str:
        return base64.b64encode(f"{self.account}:{self.token}".encode()).decode()

    def make_adapter(self) -> Adapter:
        return TwilioAdapter(self)

    def secrets(self) -> Iterable[str]:
        return *super().secrets(), self.basic_credentials, quote(self.feedback_secret, safe="")

    def callback_url(self, name: str) -> str:
        base = settings.BASE_URL.replace("://", f"://twilio:{quote(self.feedback_secret, safe='')}@", 1)
        return f"{base}/{API_PREFIX}providers/{name}/feedback{_RETRIES}"

    def means_stop(self, detail: str) -> bool:
        return detail.startswith(f"{STOPPED} ")

    def read_feedback(self, request: HttpRequest) -> list[Report]:
        form = _form(request)
        status, code = _status(form), form.get("ErrorCode", "")
        report = Report(Feedback.Kind.DELIVERED, "", form.get("To", ""), provider_id=form.get("MessageSid", ""))
        if status not in ("undelivered", "failed", "canceled"):
            return [report] if status == "delivered" else []
        error = f", with error {code}" if code else ""
        detail = f"Twilio reported it as {status}{error}. {(GONE | UNREACHED).get(code, '')}".rstrip()
        proves: Literal["gone", "stop", "nothing"] = (
            "stop" if code == STOPPED else "gone" if code in GONE else "nothing"
        )
        return [report._replace(kind=Feedback.Kind.BOUNCED, detail=detail, proves=proves)]

    def read_reply(self, request: HttpRequest) -> Reply | None:
        if _status(form := _form(request)) != "received":
            return None
        # A messaging service may have keywords of its own, and then says what they mean.
        word = form.get("OptOutType") or form.get("Body", "")
        is_to_another_number = self.sender.startswith("+") and form.get("To", self.sender) != self.sender
        keyword = None if is_to_another_number else _KEYWORDS.get(word.strip().upper())
        # Anything but TwiML is logged as error 12300. This sends nothing back.
        answer = HttpResponse("<Response/>", content_type="text/xml")
        return Reply(keyword, form.get("From", ""), form.get("MessageSid", ""), answer)


class TwilioAdapter(HttpAdapter[TwilioKind]):
    def deliver(self, message: ShortMessage, outgoing: Outgoing) -> Result:
        kind = self.kind
        sent_by = "MessagingServiceSid" if re.fullmatch(_MESSAGING_SERVICE, kind.sender) else "From"
        form = {"To": outgoing.destination.address, sent_by: kind.sender, "Body": message.text}
        if message.expires_at:
            form["ValidityPeriod"] = str(max(1, min(seconds_to_live(message, outgoing), LONGEST_VALIDITY_SECONDS)))
        if kind.feedback_secret:
            form["StatusCallback"] = kind.callback_url(outgoing.attempt.provider)
        url = f"{kind.api_url.rstrip('/')}/2010-04-01/Accounts/{quote(kind.account, safe='')}/Messages.json"
        headers = FORM | {"Authorization": f"Basic {kind.basic_credentials}"}
        answer = self.post(outgoing, url, headers, urlencode(form).encode())
        document = json_in(answer)
        code = str(document.get("code"))
        if code in GONE:
            # The code comes first, for `means_stop`. Words may be hidden if a sensitive text has them too.
            return Result.gone(f"{code} {document.get('message', '')}", GONE[code])
        if code in UNREACHED:
            return Result.failed(words_of(answer), UNREACHED[code])
        if code == BAD_CALLBACK:
            cause = "Twilio cannot post to MESSAGES_BASE_URL. Make it public, or remove the `feedback_secret`."
            return Result.refused(words_of(answer), cause)
        return result_of(answer, provider_id=document.get("sid"), limit=FailureKind.TOO_FAST)
