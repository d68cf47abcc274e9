// Files for a publication to attach.
import type { Schemas } from "./contract.js";
import { Problem } from "./errors.js";

export type Bytes = Uint8Array | ArrayBuffer | Blob;
/** A file that has been put, as an event names it. */
export type NamedFile = NonNullable<Schemas["Publication"]["data"]["attachments"]>[number];
export type AttachmentOptions = { contentType?: string } & (
  | { content: Bytes; name: string; path?: never }
  | { content: Blob & { readonly name: string }; name?: string; path?: never }
  | { path: string | URL; name?: string; content?: never }
);

const MOST_BYTES = 7 * 1024 * 1024;
// The type is part of the content hash, so never change these. The Python client has the same.
const TYPES = new Map([
  ["csv", "text/csv"],
  ["docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"],
  ["gif", "image/gif"],
  ["html", "text/html"],
  ["ics", "text/calendar"],
  ["jpeg", "image/jpeg"],
  ["jpg", "image/jpeg"],
  ["json", "application/json"],
  ["pdf", "application/pdf"],
  ["png", "image/png"],
  ["txt", "text/plain"],
  ["xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"],
  ["xml", "application/xml"],
  ["zip", "application/zip"],
]);
// Not a literal in `import`, so that a bundler for browsers does not look for it.
const NODE_FILES = "node:fs";

export const tooLarge = (detail: string): Problem =>
  new Problem({ type: "urn:messages:problem:too-large", title: "The request is too large", status: 413, detail });

// Not `instanceof`, which fails for bytes from another frame, or from a test runner's sandbox.
const isBytes = (content: unknown): content is Bytes =>
  typeof content === "object" && content !== null && ("byteLength" in content || "arrayBuffer" in content);

function nameOf(source: Bytes | string | URL): string | undefined {
  if (typeof source === "string") return source.split(/[/\\]/).at(-1);
  if (source instanceof URL) return nameOf(decodeURIComponent(source.pathname));
  return "name" in source ? String(source.name) : undefined;
}

/** It is a class, so that JSON from elsewhere can never name a file on your disk. */
export class Attachment {
  readonly name: string;
  readonly contentType: string;
  readonly #source: Bytes | string | URL;

  /** A `path` works only in Node. By default the type follows from the end of the name. */
  constructor({ content, path, name, contentType }: AttachmentOptions) {
    const source = content ?? path;
    if (source === undefined || (content && path) || (content != null && !isBytes(content))) {
      throw new TypeError("Give either `content`, as bytes, or a `path`.");
    }
    this.#source = source;
    this.name = name ?? nameOf(source) ?? "";
    if (!this.name) throw new TypeError("Give the attachment a `name`.");
    const extension = /.\.([^.]+)$/.exec(this.name)?.[1]?.toLowerCase();
    this.contentType = contentType ?? TYPES.get(extension ?? "") ?? "application/octet-stream";
  }

  async read(): Promise<Bytes> {
    if (isBytes(this.#source)) return this.#source;
    const files = (await import(/* webpackIgnore: true */ /* @vite-ignore */ NODE_FILES)) as {
      createReadStream(path: string | URL, range: { end: number }): AsyncIterable<BlobPart>;
    };
    const parts = [];
    // Of a file that is too large, only enough to tell.
    for await (const part of files.createReadStream(this.#source, { end: MOST_BYTES })) parts.push(part);
    return new Blob(parts);
  }
}

/** A copy that cannot change between its hash and its upload. */
export async function hashed(content: Bytes): Promise<{ sha256: string; body: Blob }> {
  // The server would refuse it without reading it, which a sender may see only as a broken connection.
  if (("size" in content ? content.size : content.byteLength) > MOST_BYTES) {
    throw tooLarge("A file may have at most 7 MiB. Link to it instead.");
  }
  const body = new Blob([content as BlobPart]);
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", await body.arrayBuffer()));
  return { sha256: Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join(""), body };
}
