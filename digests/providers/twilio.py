"""SMS through Twilio's Messages resource."""

import base64
import re
from collections.abc import Iterable
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from pydantic import AfterValidator, Field

from digests.channels import Adapter, Outgoing, Result
from digests.composing.fitting import ShortMessage
from digests.providers.short import FORM, HttpAdapter, ShortKind, json_in, matching, result_of, seconds_to_live
from messages_project.core.validation import HttpUrl, Name

# The number is not valid, has replied STOP, or is not a mobile's.
GONE = (21211, 21610, 21614)
LONGEST_VALIDITY_SECONDS = 36_000
_MESSAGING_SERVICE = "MG[0-9a-fA-F]{32}"


def _sender(text: str) -> str:
    cure = "Give an E.164 number in quotes, a name of up to 11 characters, or a messaging service's SID."
    return matching(rf"\+[1-9]\d{{6,14}}|[A-Za-z0-9 &_-]{{1,11}}|{_MESSAGING_SERVICE}", text, cure)


class TwilioKind(ShortKind):
    channel: Literal["sms"] = "sms"
    account: Name
    token: Name
    sender: Annotated[str, AfterValidator(_sender), Field(alias="from")]
    api_url: HttpUrl = "https://api.twilio.com"

    @property
    def basic_credentials(self) -> str:
        return base64.b64encode(f"{self.account}:{self.token}".encode()).decode()

    def make_adapter(self) -> Adapter:
        return TwilioAdapter(self)

    def secrets(self) -> Iterable[str]:
        return self.token, self.basic_credentials


class TwilioAdapter(HttpAdapter[TwilioKind]):
    def deliver(self, message: ShortMessage, outgoing: Outgoing) -> Result:
        kind = self.kind
        sent_by = "MessagingServiceSid" if re.fullmatch(_MESSAGING_SERVICE, kind.sender) else "From"
        form = {"To": outgoing.destination.address, sent_by: kind.sender, "Body": message.text}
        if message.expires_at:
            form["ValidityPeriod"] = str(max(1, min(seconds_to_live(message, outgoing), LONGEST_VALIDITY_SECONDS)))
        url = f"{kind.api_url.rstrip('/')}/2010-04-01/Accounts/{quote(kind.account, safe='')}/Messages.json"
        headers = FORM | {"Authorization": f"Basic {kind.basic_credentials}"}
        answer = self.post(outgoing, url, headers, urlencode(form).encode())
        document = json_in(answer)
        return result_of(answer, gone=document.get("code") in GONE, provider_id=document.get("sid"))
