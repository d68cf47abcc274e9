// Talks to the server as one person, and fetches a fresh token when the old one is refused.

const SILENCE_MS = 45_000; // Three missed heartbeats.
const RENEWAL_MS = 5000;

class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

class Client {
  #base;
  #token;
  #getToken;
  #renewal;
  #reader; // Whose inbox it has shown.
  #onLost;

  // `onLost` is called when no new token of that person is to be had. What is shown must then go.
  constructor(server, token, getToken, onLost) {
    this.#base = `${server.replace(/\/+$/, "")}/api/messages/v1/inbox/`;
    this.#token = token;
    this.#getToken = getToken;
    this.#onLost = onLost;
  }

  async get(path, query) {
    // With this one request goes the cookie that names the browser's push registrations.
    const credentials = path === "widget" ? "include" : "omit";
    const answer = await (await this.#fetch(path, query, { credentials, signal: AbortSignal.timeout(SILENCE_MS) })).json();
    if (path === "widget") this.#reader ??= answer.reader;
    return answer;
  }

  async checkPush(subscription) {
    const options = { method: "POST", body: JSON.stringify(subscription), signal: AbortSignal.timeout(SILENCE_MS) };
    return (await this.#fetch("../../../../inbox/push/check", {}, { ...options, credentials: "include" })).json();
  }

  // `keepalive` lets "read" reach the server although the click has left the page.
  async send(method, path, body, query = {}) {
    const options = { method, body: JSON.stringify(body), keepalive: true, signal: AbortSignal.timeout(SILENCE_MS) };
    return (await this.#fetch(path, query, options)).json();
  }

  // Server-sent events, read with fetch because an EventSource cannot send a token.
  async *stream(cursor, signal) {
    const hangUp = new AbortController();
    let watchdog;
    const expectMore = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => hangUp.abort(), SILENCE_MS);
    };
    try {
      expectMore();
      const response = await this.#fetch("stream", { cursor }, { signal: AbortSignal.any([signal, hangUp.signal]) });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
        expectMore();
        const blocks = (rest + chunk.value).split("\n\n");
        rest = blocks.pop();
        for (const block of blocks) {
          const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s)));
          if (fields.data) yield { ...fields, data: JSON.parse(fields.data) };
        }
      }
    } finally {
      clearTimeout(watchdog);
      hangUp.abort();
    }
  }

  #request(token, path, query, options) {
    const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
    const headers = { Authorization: `Bearer ${token}`, ...(options.body && { "Content-Type": "application/json" }) };
    return fetch(`${this.#base}${path}?${search}`, { credentials: "omit", ...options, headers, cache: "no-store" });
  }

  async #fetch(path, query, options, mayRenew = true) {
    const token = this.#token || (await this.#renew());
    const response = await this.#request(token, path, query, options);
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    if (response.status === 401 && mayRenew && (this.#token !== token || (await this.#renew()) !== token)) {
      return this.#fetch(path, query, options, false);
    }
    throw new Refusal(response.status, problem.detail ?? response.statusText);
  }

  // Requests that are refused together share one call of the host's function.
  async #renew() {
    this.#renewal ??= Promise.resolve()
      .then(this.#reader ? () => this.#readersToken() : this.#getToken)
      .finally(() => (this.#renewal = null));
    this.#token = await this.#renewal;
    if (!this.#token) throw new Refusal(401, "There is no valid token. Set `token` or `getToken`.");
    return this.#token;
  }

  // Someone else may have signed in to the host by now, and what was chosen here must never be done to their inbox.
  async #readersToken() {
    const confirmed = async () => {
      const token = await this.#getToken();
      const setup = token && (await (await this.#request(token, "widget", {}, {})).json());
      return setup?.reader === this.#reader ? token : null;
    };
    const late = new Promise((resolve) => setTimeout(resolve, RENEWAL_MS));
    const token = await Promise.race([confirmed().catch(() => null), late]);
    if (!token) this.#onLost();
    return token;
  }
}
