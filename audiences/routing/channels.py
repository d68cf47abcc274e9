"""The channels, as records. Other code reads a channel's record, and never compares its name."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Final, Literal, get_args

from pydantic import AfterValidator, Field

Mode = Literal["off", "instant", "batched", "daily", "weekly"]
MODES: tuple[Mode, ...] = get_args(Mode)
# Nobody chooses this mode. It is that of the digest which gathers what a person's pause holds back.
PAUSED: Final = "paused"
DigestMode = Mode | Literal["paused"]


def gettext_noop(text: str) -> str:
    """Marks text for the catalogues, as Django's function of this name does."""
    return text


@dataclass(frozen=True)
class Channel:
    name: str
    label: str  # Its heading on the preferences page.
    noun: str  # What one of its digests is called in the console.
    built_in_mode: Mode
    # The code for these two is in a higher app, so each is a dotted path.
    # A class that finds a person's addresses, if they may have several.
    address_book: str | None = None
    # A class that writes a digest's text. With none, no text is stored, and it is made when it is read.
    composer: str | None = None
    # The field of a person that holds their address. With none, no address is needed.
    address_field: str | None = None
    # A person's addresses are rows of `Address`, and they may have several.
    registers_addresses: bool = False
    # Such an address is a device: registering it takes it from others, and one that is gone is removed in time.
    reaches_devices: bool = False
    # It is sent through providers, on threads of their own. Otherwise a digest becomes a summary in the inbox.
    calls_network: bool = False
    # A tenant that lists no provider for it uses the one named `default`.
    has_default_provider: bool = False
    obeys_unsubscribe: bool = False
    # An instant message of one event has that event's files attached.
    carries_files: bool = False
    # In the instant mode a publication is an item of the inbox, and not a digest of one.
    instant_is_item: bool = False

    @property
    def needs_provider(self) -> bool:
        """A tenant that lists no provider for it does not have it."""
        return self.calls_network and not self.has_default_provider


INBOX = Channel(
    "inbox",
    label=gettext_noop("Inbox"),
    noun="summary",
    built_in_mode="instant",
    instant_is_item=True,
)
EMAIL = Channel(
    "email",
    label=gettext_noop("Email"),
    noun="mail",
    built_in_mode="daily",
    composer="digests.composing.mail.Composer",
    address_field="email",
    calls_network=True,
    has_default_provider=True,
    obeys_unsubscribe=True,
    carries_files=True,
)
_short = partial(
    Channel,
    address_book="digests.addresses.book.RegisteredAddresses",
    composer="digests.composing.short.ShortComposer",
    registers_addresses=True,
    calls_network=True,
)
PUSH = _short("push", label=gettext_noop("Push"), noun="push", built_in_mode="instant", reaches_devices=True)
SMS = _short("sms", label=gettext_noop("SMS"), noun="SMS", built_in_mode="off")
CHAT = _short("chat", label=gettext_noop("Chat"), noun="chat message", built_in_mode="instant")

# In the order in which pages and answers list them.
CHANNELS: dict[str, Channel] = {channel.name: channel for channel in (INBOX, EMAIL, PUSH, SMS, CHAT)}


def _known(name: str) -> str:
    if name not in CHANNELS:
        raise ValueError(f"Give one of the channels: {', '.join(CHANNELS)}.")
    return name


def _list_names(schema: dict[str, Any]) -> None:
    schema["enum"] = list(CHANNELS)


ChannelName = Annotated[str, AfterValidator(_known), Field(json_schema_extra=_list_names)]
