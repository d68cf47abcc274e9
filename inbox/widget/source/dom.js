// Builds nodes one by one. Nothing is ever parsed as markup, so a publisher's text can only be text.

// The start of our own CSS variables. A host's drawings inherit them, and many design systems have an `--accent` too.
export const OWN = "--messages_";

// Each of a node's parts is also one of its classes.
/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} attributes
 * @param {unknown[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.classList.add(...node.part);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const circle = (radius) => `M${12 - radius} 12a${radius} ${radius} 0 1 0 0-.01z`;
const ICONS = {
  bell: "M4.5 17h15L18 14v-4a6 6 0 0 0-12 0v4zM10 20.5h4",
  close: "M6 6l12 12M18 6L6 18",
  back: "M14 6l-6 6 6 6",
  tools: "M5 12h1m5.5 0h1m5.5 0h1",
  markRead: "M5 12.5l4.5 4.5L19 7.5",
  markUnread: circle(7) + circle(1),
  markAllRead: "M2 13l4.5 4.5L16 7M12.5 17.5L22 7",
  archive: "M4 5h16v4H4zM5.5 9v10h13V9M10 13h4",
  unarchive: "M4 5h16v4H4zM5.5 9v10h13V9M12 16.5V12m-2 2l2-2 2 2",
  snooze: `${circle(8)}M12 8v4l3 2`,
  unsnooze: `${circle(8)}M9.5 9.5l5 5m0-5l-5 5`,
  preferences: "M4 8h9m4 0h3M15 5.5v5M4 16h3m4 0h9M9 13.5v5",
  mute: "M9 4.8a6 6 0 0 1 9 5.2v3.5M6.3 8A6 6 0 0 0 6 10v4l-1.5 3H16M10 20.5h4M3.5 3.5l17 17",
  chevron: "M7 10l5 5 5-5",
  file: "M6 3h8l4 4v14H6zM12 10v7m-3-3l3 3 3-3",
  tray: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
};

ICONS.unmute = ICONS.bell;

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** @type {(attributes: Record<string, unknown>, ...children: unknown[]) => HTMLButtonElement} */
export const button = (attributes, ...children) => h("button", { type: "button", ...attributes }, ...children);

// The same letters as on the inbox pages.
const KEYS = { markRead: "R", markUnread: "U", markAllRead: "M", archive: "E", snooze: "S", unarchive: "I", unsnooze: "I", mute: "T", unmute: "T" };

export const toolButton = (name, label, attributes) =>
  button({ part: "tool", title: KEYS[name] ? `${label} (${KEYS[name]})` : label, "aria-label": label, "aria-keyshortcuts": KEYS[name], ...attributes }, icon(name));

// A Latin layout's letters count wherever it puts them. In another script a key counts as on an American keyboard.
/** @type {(event: KeyboardEvent) => string} */
export const letterOf = ({ key, code }) => (key > "~" ? code.slice(3) : key?.toUpperCase());

export const writtenAs = (content) => ({ lang: content?.language, dir: content?.direction ?? "auto" });

// A touch screen leaves `:hover` wherever it was last tapped.
export const isHeld = (node) => node.matches(matchMedia("(pointer: coarse)").matches ? ":focus-within" : ":hover, :focus-within");

// Moves only the nodes that are out of place, so that the rest keep their focus and any click in progress.
export function arrange(parent, nodes) {
  for (const child of [...parent.children]) if (!nodes.includes(child)) child.remove();
  nodes.forEach((node, place) => parent.children[place] === node || parent.insertBefore(node, parent.children[place]));
}

// Writing the same text again would make a screen reader repeat it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function ago(instant, language) {
  const minutes = Math.floor((Date.now() - Date.parse(instant)) / 60_000);
  const relative = (count, unit) =>
    new Intl.RelativeTimeFormat(language, { numeric: "auto", style: "short" }).format(-Math.floor(count), unit);
  if (minutes < 1) return relative(0, "second");
  if (minutes < 60) return relative(minutes, "minute");
  if (minutes < 24 * 60) return relative(minutes / 60, "hour");
  const date = new Date(instant);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString(language, { year, month: "short", day: "numeric" });
}
