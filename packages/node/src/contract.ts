// The types of the API, all derived from the generated ones.
import type { Attachment, NamedFile } from "./attachments.js";
import type { components, KnownProblemCode, operations, ROUTES } from "./generated/api.js";

export type Schemas = components["schemas"];

/** An `operationId` of the OpenAPI file. The stream and files have methods, and providers post their feedback. */
export type Operation = Exclude<keyof typeof ROUTES, "streamChanges" | "postProviderFeedback" | "putFile">;

type Present<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;
type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : undefined;
type Body<T> = T extends { requestBody: infer Request } ? { body: Json<Request> } : unknown;
type Responses<O extends Operation> = operations[O]["responses"];

/** The parameters of an operation's path and query, side by side, and its `body`. */
export type Input<O extends Operation> = Present<operations[O]["parameters"]["path"]> &
  Present<operations[O]["parameters"]["query"]> &
  Body<operations[O]> & { signal?: AbortSignal };

/** The input can be left out if nothing in it is required. */
export type Arguments<O extends Operation> = object extends Input<O> ? [input?: Input<O>] : [input: Input<O>];

export type Output<O extends Operation> = Json<Responses<O>[Exclude<keyof Responses<O>, "default">]>;

/** An operation that answers a page at a time. */
export type Listing = {
  [O in Operation]: Output<O> extends { items: unknown[]; next: unknown } ? O : never;
}[Operation];
export type Listed<O extends Listing> = Output<O> extends { items: (infer Each)[] } ? Each : never;

export type Publication = Omit<Schemas["Publication"], "specversion" | "data"> & {
  specversion?: "1.0";
  data: Omit<Schemas["Publication"]["data"], "attachments"> & { attachments?: (Attachment | NamedFile)[] | null };
};
export type Receipt = Schemas["ReceiptView"];
export type Accepted = Receipt & { replayed: boolean };
export type Progress = Receipt & { delivery: Schemas["Progress"] };
export type Item = Schemas["ItemView"];
export type Counts = Schemas["Counts"];
export type Change = Schemas["Changes"]["changes"][number];
/** `cursor` is where to go on from, once this has been dealt with. */
export type ActivityRecord = Schemas["ActivityRecord"] & { cursor: string };
export type ActivityPage = Omit<Output<"getActivity">, "items"> & { items: ActivityRecord[] };

/** A newer server may send a code that is not listed. */
export type ProblemCode = KnownProblemCode | (string & {});
