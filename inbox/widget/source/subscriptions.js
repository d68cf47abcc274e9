// Ends the push subscription that this browser's last user left behind. It is part of both the widget and push.js.
/* exported checkSubscriptions */

// No page lies in this scope, so the worker never takes the place of an app's own.
const scopeOf = (worker) => `${location.origin}${new URL(worker, location.href).pathname}/`;

// In every tab, so that a subscription which is about to be registered is not taken for one that was left behind.
const alone = (task) => navigator.locks.request("messages-push", task);

// `ask` posts to /inbox/push/check, and gives the answer. A browser with no subscription of ours asks nothing.
async function checkSubscriptions(ask) {
  for (const registration of (await navigator.serviceWorker?.getRegistrations()) ?? []) {
    if (!registration.active || registration.scope !== scopeOf(registration.active.scriptURL)) continue;
    await alone(async () => {
      const subscription = await registration.pushManager?.getSubscription();
      if (!subscription) return;
      const key = btoa(String.fromCharCode(...new Uint8Array(subscription.options.applicationServerKey)));
      if ((await ask({ endpoint: subscription.endpoint, key })).keep) return;
      for (const notification of await registration.getNotifications()) notification.close();
      await subscription.unsubscribe();
    });
  }
}
