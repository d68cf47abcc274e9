// "Notify me on this device". The page's `data-server` is the address of Messages.
const toggle = document.querySelector("#push");
const signOut = document.querySelector("[action='/sign-out']");
const { Push } = await import(`${toggle.dataset.server}/inbox/push.js`);
const push = new Push({ worker: "/messages-worker.js", getToken: document.querySelector("messages-inbox").getToken });

const LABELS = {
  off: "Notify me on this device",
  on: "Stop notifying this device",
  blocked: "Notifications are blocked in this browser",
  unsupported: "This browser has no push notifications",
};
let state;

async function show(change) {
  toggle.disabled = true;
  try {
    state = await change;
  } catch (error) {
    document.querySelector("output").textContent = error.message;
  }
  toggle.textContent = LABELS[state ?? "off"];
  toggle.disabled = state === "blocked" || state === "unsupported";
}

toggle.addEventListener("click", () => show(state === "on" ? push.turnOff() : push.turnOn()));

// Or their notifications would go on until someone else signs in here.
signOut.addEventListener("submit", (event) => {
  event.preventDefault();
  push.turnOff().finally(() => signOut.submit());
});

show(push.state());
