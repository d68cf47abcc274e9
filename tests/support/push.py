"""Stands between Chromium and a push service on loopback, since Chromium itself would subscribe at Google's."""

import json

from jwt.utils import base64url_encode

from tests.support.workers import eventually

_SUBSCRIBE_LOCALLY = """(given) => {
  // The headless shell says "denied", whatever was granted.
  Object.defineProperty(Notification, "permission", { value: "granted" });
  const current = () => localStorage.pushKey ? {
    endpoint: given.endpoint,
    options: { applicationServerKey: Uint8Array.from(JSON.parse(localStorage.pushKey)).buffer },
    toJSON: () => given,
    unsubscribe: async () => delete localStorage.pushKey,
  } : null;
  PushManager.prototype.getSubscription = async () => current();
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    localStorage.pushKey = JSON.stringify([...applicationServerKey]);
    return current();
  };
}"""
_WATCH_SHOWING = """() => {
  self.hasShown = false;
  registration.showNotification = async (...given) => {
    await ServiceWorkerRegistration.prototype.showNotification.apply(registration, given);
    self.hasShown = true;
  };
}"""
_SHOWN = "async () => (await registration.getNotifications()).map((each) => [each.title, each.body])"
# No script can make a real click, and only a real one may open a window or keep the worker waiting.
_CLICK = """async () => {
  const opened = [], [notification] = await registration.getNotifications();
  clients.openWindow = async (url) => opened.push(url);
  const click = new NotificationEvent("notificationclick", { notification });
  await new Promise((resolve) => dispatchEvent(Object.assign(click, { waitUntil: resolve })));
  return opened;
}"""
_RENEW = """async ([made, isOffered]) => {
  const keys = [], subscription = { endpoint: made.endpoint, toJSON: () => made };
  PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
    keys.push([...applicationServerKey]);
    return subscription;
  };
  const change = new Event("pushsubscriptionchange");
  change.newSubscription = isOffered ? subscription : null;
  await new Promise((resolve) => dispatchEvent(Object.assign(change, { waitUntil: resolve })));
  return keys;
}"""


class PushBrowser:
    """A test that delivers a push needs the marker `notifications`."""

    def __init__(self, page, service, origin):
        self._page, self._service, self._origin, self._registrations = page, service, origin, []
        page.context.grant_permissions(["notifications"], origin=origin)
        page.context.add_init_script(f"({_SUBSCRIBE_LOCALLY})({json.dumps(service.address())})")
        self._devtools = page.context.new_cdp_session(page)
        self._devtools.on("ServiceWorker.workerRegistrationUpdated", self._note)
        self._devtools.send("ServiceWorker.enable")

    def _note(self, update):
        self._registrations += [each["registrationId"] for each in update["registrations"]]

    @property
    def _worker(self):
        return self._page.context.service_workers[-1]

    def key(self):
        """The one that it subscribed with."""
        stored = self._page.evaluate("localStorage.pushKey")
        return stored and base64url_encode(bytes(json.loads(stored))).decode()

    def until_unsubscribed(self):
        eventually(lambda: self.key() is None)

    def deliver(self, call):
        """Hands the worker what the push service was sent, decrypted with the browser's key."""
        data = json.dumps(self._service.payload(call), ensure_ascii=False)
        push = {"origin": self._origin, "registrationId": self._registrations[-1], "data": data}
        self._worker.evaluate(_WATCH_SHOWING)
        self._devtools.send("ServiceWorker.deliverPushMessage", push)
        # Chromium forgets a notification if it is asked for the list while that one is still being shown.
        eventually(lambda: self._worker.evaluate("hasShown"))

    def shown(self):
        return self._worker.evaluate(_SHOWN)

    def click(self):
        """Returns the links that it opened."""
        return self._worker.evaluate(_CLICK)

    def renew(self, subscription, *, is_offered=False):
        """Tells the worker that its subscription has changed. Returns the keys that it subscribed with."""
        keys = self._worker.evaluate(_RENEW, [subscription, is_offered])
        return [base64url_encode(bytes(key)).decode() for key in keys]
