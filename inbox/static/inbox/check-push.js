// Whoever signed in here before may have left this browser subscribed to their pushes.

try {
  if ((await navigator.serviceWorker?.getRegistrations())?.length) await (await import("/inbox/push.js")).checkWithSession();
} catch (error) {
  console.warn(error); // The next page tries again.
}
