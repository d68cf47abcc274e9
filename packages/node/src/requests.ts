// From an operation's input to the address and the text that are sent.
import { ROUTES } from "./generated/api.js";

export type Route = keyof typeof ROUTES;

interface Target {
  method: string;
  path: string;
}

export interface Call {
  /** An operation, or an address outside the API. */
  route: Route | Target;
  parameters?: Record<string, unknown>;
  /** JSON, or a file. */
  body?: string | Blob;
  signal?: AbortSignal;
}

export function serverAt(baseUrl: string): string {
  if (!/^https?:\/\/[^/?#@\s]+(\/[^?#\s]*)?$/i.test(baseUrl) || !URL.canParse(baseUrl)) {
    throw new TypeError("Give the server's base URL, such as https://messages.example.org.");
  }
  return baseUrl.replace(/(\/api\/messages\/v1)?\/*$/, "");
}

function segment(name: string, value: unknown): string {
  const text = typeof value === "string" || typeof value === "number" ? String(value) : "";
  // Each of these would reach another route. `fetch` resolves dots even when they are escaped.
  if (["", ".", ".."].includes(text) || (name === "tenant" && text.includes("/"))) {
    throw new TypeError(`${JSON.stringify(value)} cannot be the \`${name}\` in a path.`);
  }
  return encodeURIComponent(text);
}

export function target({ route, parameters = {} }: Call): Target {
  if (typeof route === "object") return route;
  if (!Object.hasOwn(ROUTES, route)) throw new TypeError(`The API has no operation named ${route}.`);
  const [method, template] = ROUTES[route];
  const path = template.replace(/{(\w+)}/g, (_, name: string) => segment(name, parameters[name]));
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value == null || template.includes(`{${name}}`)) continue;
    // The server would read it as no filter, and list everyone.
    if (name === "email" && value === "") throw new TypeError("Give an address, or leave `email` out.");
    const values: unknown[] = Array.isArray(value) ? value : [value];
    for (const each of values) query.append(name, each instanceof Date ? each.toISOString() : `${each as string}`);
  }
  return { method, path: query.size ? `${path}?${query}` : path };
}

/** `JSON.stringify` would write these as null, and an event with a bad `expires_at` would then never expire. */
function refuseLosses(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const given = this[key];
  if ((typeof given === "number" || given instanceof Date) && !Number.isFinite(Number(given))) {
    throw new TypeError(`\`${key}\` is ${String(given)}, which JSON cannot hold.`);
  }
  return value;
}

export const encode = (value: unknown): string => JSON.stringify(value, refuseLosses);
