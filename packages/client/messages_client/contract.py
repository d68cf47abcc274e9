"""The version of the server's pinned contracts that this client speaks, and the part of it that it uses."""

from enum import Enum

OPENAPI = "openapi-1.json"
PUBLICATION, BROADCAST = "publication-1.json", "broadcast-1.json"
DATASCHEMA = "urn:messages:publication:1"
API_PREFIX = "/api/messages/v1"
PROBLEM_PREFIX = "urn:messages:problem:"

STRUCTURED = "application/cloudevents+json"
BATCH = "application/cloudevents-batch+json"
UNKNOWN_TYPE = "application/octet-stream"
MOST_BYTES_IN_FILES = 7 * 1024 * 1024
MOST_BYTES_IN_AN_EVENT = 512 * 1024
MOST_EVENTS_IN_A_BATCH = 100
MOST_BYTES_IN_A_BATCH = 4 * 1024 * 1024
MOST_RECORDS_IN_A_PAGE = 1000
RECORD_TYPES = (
    *("messages.completed", "messages.sent", "messages.failed"),
    *("messages.delivered", "messages.bounced", "messages.complained", "messages.opened"),
    *("messages.read", "messages.clicked", "messages.unsubscribed"),
)


class Route(Enum):
    PUBLISH = "POST", "/publications"
    RECEIPT = "GET", "/publications/receipt"
    OUTCOMES = "GET", "/publications/outcomes"
    RETRACT = "POST", "/publications/retract"
    BROADCAST = "POST", "/broadcasts"
    BROADCAST_RECEIPT = "GET", "/broadcasts/receipt"
    BROADCAST_OUTCOMES = "GET", "/broadcasts/outcomes"
    RETRACT_BROADCAST = "POST", "/broadcasts/retract"
    PUT_FILE = "PUT", "/tenants/{tenant}/files/{sha256}"
    LIST_TENANTS = "GET", "/tenants"
    GET_TENANT = "GET", "/tenants/{tenant}"
    PUT_TENANT = "PUT", "/tenants/{tenant}"
    LIST_PEOPLE = "GET", "/tenants/{tenant}/people"
    PUT_PEOPLE = "POST", "/tenants/{tenant}/people"
    GET_PERSON = "GET", "/tenants/{tenant}/people/{id}"
    PUT_PERSON = "PUT", "/tenants/{tenant}/people/{id}"
    DEACTIVATE_PERSON = "DELETE", "/tenants/{tenant}/people/{id}"
    SIGN_IN = "POST", "/tenants/{tenant}/sign-in"
    SIGN_OUT = "POST", "/tenants/{tenant}/sign-out"
    CHANGE_WATCHERS = "POST", "/tenants/{tenant}/watchers"
    LIST_WATCHERS = "GET", "/tenants/{tenant}/watchers"
    GET_PREFERENCES = "GET", "/tenants/{tenant}/preferences"
    CHANGE_PREFERENCES = "PATCH", "/tenants/{tenant}/preferences"
    LIST_MUTES = "GET", "/tenants/{tenant}/preferences/mutes"
    PUT_MUTE = "PUT", "/tenants/{tenant}/preferences/mutes"
    LIST_ADDRESSES = "GET", "/tenants/{tenant}/addresses"
    ADD_ADDRESS = "POST", "/tenants/{tenant}/addresses"
    REMOVE_ADDRESS = "DELETE", "/tenants/{tenant}/addresses/{id}"
    LIST_DIGESTS = "GET", "/tenants/{tenant}/digests"
    GET_DIGEST = "GET", "/tenants/{tenant}/digests/{id}"
    MOVE_DIGEST = "POST", "/tenants/{tenant}/digests/{id}/transitions"
    CARRY_OVER = "POST", "/tenants/{tenant}/digests/carry-over"
    RETRY_DIGESTS = "POST", "/tenants/{tenant}/digests/retry"
    FEEDBACK = "POST", "/tenants/{tenant}/feedback"
    LIST_SUPPRESSIONS = "GET", "/tenants/{tenant}/suppressions"
    LIFT_SUPPRESSION = "DELETE", "/tenants/{tenant}/suppressions/{id}"
    TRACE = "GET", "/tenants/{tenant}/trace"
    PREVIEW = "POST", "/tenants/{tenant}/preview"
    ERASE = "POST", "/tenants/{tenant}/erasures"
    GET_ERASURE = "GET", "/tenants/{tenant}/erasures/{id}"
    EXPORT = "GET", "/tenants/{tenant}/export"
    ACTIVITY = "GET", "/activity"
    AUDIT_LOG = "GET", "/audit-log"
    STATISTICS = "GET", "/tenants/{tenant}/statistics"

    def __init__(self, method: str, path: str) -> None:
        self.method, self.path = method, path
