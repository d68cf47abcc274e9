import { flushSync } from "react-dom";
import { hydrateRoot } from "react-dom/client";

import { heard, Probe, type ProbeProps } from "./Probe.tsx";

let props = Object.fromEntries(new URLSearchParams(location.search)) as unknown as ProbeProps;
const root = hydrateRoot(document.getElementById("root")!, <Probe {...props} />);

const textOf = (node: Element | ShadowRoot): string =>
  [node.textContent, ...[...node.querySelectorAll("*")].map(({ shadowRoot }) => shadowRoot && textOf(shadowRoot))].join("");

/** Gives all that the page holds just after the commit, before anything else can have run. */
function show(changes: Partial<ProbeProps>): string {
  props = { ...props, ...changes };
  flushSync(() => root.render(<Probe {...props} />));
  return textOf(document.body);
}

Object.assign(window, { heard, show });
