// Calls to the console. One that fails says why, in a notice that stays until a later one succeeds.

import { element, notify } from "./dom.js";

const SECONDS = 60;

// Signing in again changes it, so it is read each time.
const csrfToken = () => document.cookie.match(/(?:^|; )messages_csrf=([^;]+)/)?.[1] ?? "";

let calls = 0;
let failedCall = 0;

// Answers can cross, and an earlier call knows nothing of why a later one failed. No words mean success.
function report(call, words, ...controls) {
  if (call < failedCall) return;
  failedCall = words ? call : 0;
  notify("server", "bad", words && `${words} What you typed is still here.`, ...controls);
}

// The answer, or undefined.
export async function ask(url, question) {
  const call = ++calls;
  const fail = (...notice) => report(call, ...notice);
  let response, answer;
  try {
    response = await fetch(url, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken() },
      body: JSON.stringify(question),
      redirect: "manual",
      signal: AbortSignal.timeout(SECONDS * 1000),
    });
    if (response.headers.get("Content-Type") === "application/json") answer = await response.json();
  } catch {
    return fail("The server did not answer. Check your connection, and try again.");
  }
  if (response.ok) {
    report(call);
    return answer;
  }
  if (answer) return fail(answer.detail);
  if (response.type === "opaqueredirect" || response.status === 403) {
    return fail("You have been signed out.", element("a", { href: location.href }, "Sign in again"));
  }
  if (response.status === 413) return fail("This template is too large to send.");
  return fail(`The server could not do that just now (${response.status}). Try again.`);
}
