// Calls to the console. One that fails says why, in a notice that stays until another succeeds.

import { element, notify } from "./dom.js";

const SECONDS = 60;

// Signing in again changes it, so it is read each time.
const csrfToken = () => document.cookie.match(/(?:^|; )messages_csrf=([^;]+)/)?.[1] ?? "";

function fail(words, ...controls) {
  notify("server", "bad", `${words} What you typed is still here.`, ...controls);
}

// The answer, or undefined.
export async function ask(url, question) {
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
    notify("server");
    return answer;
  }
  if (answer) return fail(answer.detail);
  if (response.type === "opaqueredirect" || response.status === 403) {
    return fail("You have been signed out.", element("a", { href: location.href }, "Sign in again"));
  }
  if (response.status === 413) return fail("This template is too large to send.");
  return fail(`The server could not do that just now (${response.status}). Try again.`);
}
