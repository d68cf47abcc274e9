import type { Accepted, ProblemCode, Progress, Schemas } from "./contract.js";

export const PROBLEM_PREFIX = "urn:messages:problem:";

export const isTransient = (status: number): boolean => status === 408 || status === 429 || status >= 500;

export class MessagesError extends Error {
  override name = "MessagesError";
  /** Whether the same call may succeed later. */
  retryable = false;
  /** How many milliseconds the server asked you to wait, if it did. */
  retryAfterMs?: number;
}

/** The server refused the call, with an RFC 9457 problem. */
export class Problem extends MessagesError {
  override name = "Problem";
  readonly code: ProblemCode;
  readonly status: number;
  readonly detail: string;
  readonly errors: Schemas["FieldFault"][];

  constructor(readonly document: Schemas["ProblemDocument"]) {
    const code = document.type.replace(PROBLEM_PREFIX, "");
    super(`${document.status} ${code}: ${document.detail}`);
    this.code = code;
    this.status = document.status;
    this.detail = document.detail;
    this.errors = document.errors ?? [];
    this.retryable = isTransient(document.status);
  }
}

export const isProblem = (error: unknown, code: ProblemCode): error is Problem =>
  error instanceof Problem && error.code === code;

/** The request may or may not have taken effect. Repeating it is safe. */
export class NoAnswer extends MessagesError {
  override name = "NoAnswer";
  override retryable = true;
}

/** Something answered, but not as Messages does: a proxy's error page, say, or a redirect. */
export class UnexpectedAnswer extends MessagesError {
  override name = "UnexpectedAnswer";
  readonly status: number;

  constructor(response: Response) {
    const type = response.headers.get("Content-Type") ?? "no content type";
    super(
      `${response.url.split("?")[0]} gave ${response.status} (${type}), which is not an answer of Messages. ` +
        "Check the base URL, and any proxy in between.",
    );
    this.status = response.status;
    // A success that cannot be read may have been cut short, and hides whether the request took effect.
    this.retryable = response.ok || isTransient(response.status);
  }
}

/** Some of `publishMany` were refused. `results` has each publication's receipt or problem, in order. */
export class PartlyRefused extends MessagesError {
  override name = "PartlyRefused";

  constructor(readonly results: (Accepted | Problem)[]) {
    const problems = results.filter((result) => result instanceof Problem);
    super(`${problems.length} of ${results.length} publications were refused. The first: ${problems[0]?.message}`);
  }
}

/** The delivery goes on. `receipt` is the last that was read. */
export class WaitTimeout extends MessagesError {
  override name = "WaitTimeout";
  override retryable = true;

  constructor(readonly receipt: Progress) {
    super(`The delivery is still ${receipt.delivery.state}.`);
  }
}
