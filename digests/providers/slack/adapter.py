"""Chat through Slack's `chat.postMessage`, with a bot's token."""

from typing import Annotated, Any, Literal

from digests.channels import Adapter, Outgoing, Result
from digests.composing.fitting import ShortMessage
from digests.providers.short import HttpAdapter, ShortKind, as_json, json_in, matching, result_of, words_of
from digests.providers.slack.blocks import post_of
from messages_project.core.validation import HttpUrl, Name
from messages_project.core.validation.secrets import SECRET

# Slack answers 200 to nearly everything, and names the error in the body.
_RESULTS = {
    **dict.fromkeys(["is_archived", "user_not_found", "user_disabled"], Result.gone),
    **dict.fromkeys(
        ["invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "missing_scope"],
        Result.unreachable,
    ),
    # Its documentation says that these may have succeeded in part.
    **dict.fromkeys(["internal_error", "fatal_error"], Result.unknown),
}
# To a bot, a private channel that it has not joined looks like none.
_NOT_JOINED = ("channel_not_found", "not_in_channel")
_TOO_FAST = ("ratelimited", "rate_limited", "service_unavailable")


class SlackKind(ShortKind):
    channel: Literal["chat"] = "chat"
    token: Annotated[Name, SECRET]
    api_url: HttpUrl = "https://slack.com/api"

    def make_adapter(self) -> Adapter:
        return SlackAdapter(self)

    def read_address(self, given: Any) -> tuple[str, Any]:
        cure = "Give one member's or channel's id, such as U024BE7LH, and not a name."
        return matching(r"[A-Z][A-Z0-9]{1,31}", given, cure), None


class SlackAdapter(HttpAdapter[SlackKind]):
    def deliver(self, message: ShortMessage, outgoing: Outgoing) -> Result:
        post = {"channel": outgoing.destination.address, **post_of(outgoing.short, message)}
        headers = {"Authorization": f"Bearer {self.kind.token}", "Content-Type": "application/json; charset=utf-8"}
        url = f"{self.kind.api_url.rstrip('/')}/chat.postMessage"
        answer = self.post(outgoing, url, headers, as_json(post))
        document = json_in(answer)
        if document.get("ok") is True or not 200 <= answer.status < 300:
            return result_of(answer, provider_id=document.get("ts"))
        if not (error := str(document.get("error", ""))):
            return Result.unknown(words_of(answer), "The provider's answer could not be read.")
        if error in _NOT_JOINED:
            return Result.failed(error, "The bot is not in that Slack channel. Invite it, or correct the channel's id.")
        if error in _TOO_FAST:
            return Result.too_fast(error, f"Slack answered {error}.", answer.retry_after)
        return _RESULTS.get(error, Result.refused)(error, f"Slack answered {error}.")
