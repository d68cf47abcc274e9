// A message's body and files. The browser never parses `body_html`, since Trusted Types would forbid that.
import { button, h, icon } from "./dom.js";

const TAGS = /^(p|a|strong|em|s|code|pre|blockquote|[uo]l|li|table|thead|tbody|t[rhd]|h[r1-6])$/;
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#x27": "'" };
// A longer one is folded.
const MOST_CHARACTERS = 160;
const MOST_LINES = 3;

const unescaped = (text) => text.replace(/&(amp|lt|gt|quot|#x27);/g, (whole, name) => ENTITIES[name]);
export const bodyKey = (content) => `${content.source} ${content.publication_id}`;

function elementFor(tag, attribute, value, link) {
  if (tag === "a") return link(value);
  // All headings lie one level under the panel's.
  if (/h\d/.test(tag)) return h("h3", { class: tag > "h2" ? "minor" : null });
  if (tag === "table" || tag === "pre") return h(tag, { tabindex: 0 });
  return h(TAGS.test(tag) ? tag : "span", attribute ? { [attribute]: value } : {});
}

// The server escapes every "<" and ">" of the text, and closes each tag that it opens.
function build(html, root, link) {
  let parent = root;
  for (const [, closes, tag, attribute, value = "", text] of html.matchAll(/<(\/?)(\w+)(?: (href|start|align)="([^"]*)")?[^>]*>|([^<]+)/g)) {
    if (text) parent.append(unescaped(text));
    else if (closes) parent = parent.parentNode;
    else if (tag === "br") parent.append("\n");
    else parent = parent.appendChild(elementFor(tag, attribute, unescaped(value), link));
    if (tag === "hr") parent = parent.parentNode;
  }
  return root;
}

// Wide characters count twice. Tables and code scroll instead of wrapping, so only their lines count.
function isLong(root, lines) {
  const wrapping = [...root.childNodes].filter((node) => !node.matches?.("table, pre")).map((node) => node.textContent);
  const rules = root.querySelectorAll("hr").length;
  return lines.length + rules > MOST_LINES || wrapping.join("").replace(/[\u2e80-\ud7ff]/g, "__").length > MOST_CHARACTERS;
}

// `link` takes a role and a URL, and gives an empty link.
export function bodyOf(content, link, panel) {
  if (!content.body_html) return [];
  const [key, isMarkdown] = [bodyKey(content), content.format === "markdown"];
  let links = 0;
  const root = h("div", { class: isMarkdown ? "prose" : null, part: "body", lang: content.language, dir: content.direction });
  build(content.body_html, root, (url) => link(`link${links++}`, url));
  const lines = content.body_text.trimEnd().split(isMarkdown ? /\n+/ : "\n");
  if (!isLong(root, lines)) {
    // One sentence goes on the byline's line.
    root.classList.toggle("brief", lines.length === 1 && !root.querySelector(":scope > :not(p, a)"));
    return [root];
  }
  const isOpen = panel.unfolded.has(key);
  root.classList.toggle("folded", !isOpen);
  const toggle = { part: "fold", "data-role": `fold ${encodeURIComponent(key)}`, "aria-expanded": isOpen, onclick: () => panel.unfold(key, !isOpen) };
  return [root, button(toggle, panel.say("fullText"), icon("chevron"))];
}

function sizeInWords(bytes, language) {
  const [unit, amount] = bytes < 999_500 ? ["kilobyte", Math.max(Math.round(bytes / 1000), 1)] : ["megabyte", bytes / 1e6];
  return amount.toLocaleString(language, { style: "unit", unit, maximumFractionDigits: 1, roundingMode: "halfEven" });
}

export function filesOf(content, item, panel) {
  const links = (content.attachments ?? []).map(({ name, size, url }, place) => {
    const download = (event) => event.button > 1 || panel.download(event, item, content, place);
    const role = `file${place} ${encodeURIComponent(bodyKey(content))}`;
    const label = [icon("file"), h("bdi", {}, name), h("small", {}, sizeInWords(size, panel.language))];
    return h("a", { href: url, part: "file", title: name, "data-role": role, onclick: download, onauxclick: download }, label);
  });
  return links.length > 0 && h("div", { class: "choices files" }, links);
}
