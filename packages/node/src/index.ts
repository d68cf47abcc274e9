export { Attachment, type AttachmentOptions, type Bytes, type NamedFile } from "./attachments.js";
export { Client, type WaitOptions } from "./client.js";
export type * from "./contract.js";
export { MessagesError, NoAnswer, PartlyRefused, Problem, UnexpectedAnswer, WaitTimeout } from "./errors.js";
export { Inbox, type View, type ViewOptions } from "./inbox.js";
export type { RetryOptions } from "./retry.js";
export type { FeedOptions, StreamEvent } from "./stream.js";
export type { Token } from "./tokens.js";
export type { Options } from "./transport.js";
