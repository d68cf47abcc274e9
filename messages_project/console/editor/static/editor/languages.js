// The tabs of a draft's languages, each with its fields.

import { button, byId, element, languageName, moveByArrows, redraw, selectTab } from "./dom.js";
import { Field } from "./field.js";

const tabs = byId("languages");
const ACTION_PARTS = ["label", "url"];
const STANDINGS = {
  older: (name, first) => `${first} has changed since ${name} was last edited. Bring it up to date, or say that it is still right.`,
  copied: (name, first) => `This is still a copy of the ${first} text. Translate it into ${name}.`,
};

class Panel {
  constructor(tag, labels) {
    this.root = byId("panel").content.firstElementChild.cloneNode(true);
    this.tab = element("button", { type: "button", role: "tab", id: `tab-${tag}` }, languageName(tag), " ", element("small"));
    this.root.id = `panel-${tag}`;
    this.root.setAttribute("aria-labelledby", this.tab.id);
    this.tab.setAttribute("aria-controls", this.root.id);
    this.fields = [...this.root.querySelectorAll(".field")].map((root) => new Field(root, tag, labels));
    this.actions = [...this.root.querySelectorAll(".action")];
    this.openActions = 0;
  }

  control(name) {
    return this.root.querySelector(`[data-do="${name}"]`) ?? {};
  }

  show(texts, isFirst) {
    for (const field of this.fields) field.text = texts[field.name];
    const filled = this.actions.findLastIndex((_, place) => ACTION_PARTS.some((part) => texts[`actions.${place}.${part}`]));
    this.openActions = Math.max(this.openActions, filled + 1);
    for (const [place, action] of this.actions.entries()) action.hidden = place >= this.openActions;
    this.control("add-action").hidden = this.openActions === this.actions.length;
    this.control("make-first").hidden = isFirst;
  }
}

export class Languages {
  panels = new Map();
  current;

  // `editor` has the draft, and is told of each change.
  constructor(editor, { labels, wanted, mayEdit }) {
    Object.assign(this, { editor, labels, wanted, mayEdit });
    moveByArrows(tabs);
  }

  get #texts() {
    return this.editor.draft.languages;
  }

  get tags() {
    return Object.keys(this.#texts);
  }

  get fields() {
    return [...this.panels.values()].flatMap((panel) => panel.fields);
  }

  draw() {
    for (const [tag, panel] of this.panels) {
      if (tag in this.#texts) continue;
      for (const part of [panel.root, panel.tab]) part.remove();
      this.panels.delete(tag);
    }
    const [first] = this.tags;
    if (!(this.current in this.#texts)) this.current = first;
    for (const [place, tag] of this.tags.entries()) {
      const panel = this.panels.get(tag) ?? this.#addPanel(tag);
      if (tabs.children[place] !== panel.tab) tabs.insertBefore(panel.tab, tabs.children[place] ?? null);
      panel.root.hidden = tag !== this.current;
      panel.show(this.#texts[tag], tag === first);
      panel.control("remove-language").hidden = this.tags.length === 1;
      for (const field of panel.fields) field.showOriginal(languageName(first), this.#texts[first][field.name]);
    }
    selectTab(tabs, this.panels.get(this.current).tab);
    this.#drawMissing();
  }

  showStandings(standings, mistakes) {
    for (const [tag, { root, tab }] of this.panels) {
      const { standing, direction } = standings[tag] ?? {};
      const count = mistakes.filter(({ language }) => language === tag).length;
      const word = count ? `${count} mistake${count > 1 ? "s" : ""}` : { older: "older", copied: "to translate", first: this.tags.length > 1 && "first" }[standing];
      Object.assign(tab.lastChild, { textContent: word || "", className: count ? "bad" : standing === "first" ? "" : "warn" });
      const notice = root.querySelector(".standing");
      notice.hidden = !(standing in STANDINGS);
      notice.firstChild.textContent = STANDINGS[standing]?.(languageName(tag), languageName(this.tags[0]));
      this.panels.get(tag).control("check").hidden = standing !== "older";
      for (const source of root.querySelectorAll(".field:not(.code) .source")) source.dir = direction ?? "ltr";
    }
  }

  #drawMissing() {
    const stems = this.tags.map((tag) => tag.split("-")[0]);
    const missing = this.wanted.filter(({ kindred }) => !kindred.some((stem) => stems.includes(stem)));
    const offer = ({ tag, readers }) => {
      const words = `${languageName(tag)} (${readers})`;
      return this.mayEdit ? button(`+ ${words}`, () => this.add(tag), "pill") : element("span", { className: "pill" }, words);
    };
    byId("missing").hidden = !missing.length;
    redraw(byId("missing"), missing, () => ["Missing:", ...missing.map(offer)]);
  }

  #addPanel(tag) {
    const panel = new Panel(tag, this.labels);
    const commands = {
      "add-action": () => this.#addAction(panel),
      "remove-action": (control) => this.#removeAction(tag, Number(control.parentElement.dataset.action)),
      "make-first": () => this.#reorder({ [tag]: this.#texts[tag], ...this.#texts }),
      "remove-language": () => this.#remove(tag),
      check: () => this.#check(tag),
    };
    for (const control of panel.root.querySelectorAll("[data-do]")) control.onclick = () => commands[control.dataset.do](control);
    panel.tab.onclick = () => this.select(tag);
    byId("panels").append(panel.root);
    this.panels.set(tag, panel);
    return panel;
  }

  select(tag) {
    this.current = tag;
    this.draw();
    this.editor.readIn(tag);
  }

  // It starts as a copy of the first, so that a translator need not type the variables again.
  add(tag) {
    this.#texts[tag] ??= { ...this.#texts[this.tags[0]] };
    this.editor.changed();
    this.select(tag);
    this.panels.get(tag).fields[0].area.focus();
  }

  #reorder(languages) {
    this.editor.draft.languages = languages;
    this.editor.changed();
    this.select(this.current);
    this.panels.get(this.current).tab.focus();
  }

  #remove(tag) {
    const { [tag]: removed, ...others } = this.#texts;
    const place = this.tags.indexOf(tag);
    this.#reorder(others);
    this.editor.offerUndo(`${languageName(tag)} is removed from this draft.`, () => {
      this.current = tag;
      this.#reorder(Object.fromEntries(Object.entries(this.#texts).toSpliced(place, 0, [tag, removed])));
    });
  }

  #check(tag) {
    this.editor.draft.checked.push(tag);
    this.editor.changed();
    this.panels.get(tag).tab.focus();
  }

  #addAction(panel) {
    panel.openActions += 1;
    this.draw();
    panel.actions[panel.openActions - 1].querySelector("textarea").focus();
  }

  #removeAction(tag, removed) {
    const panel = this.panels.get(tag);
    const before = Object.entries(this.#texts[tag]).filter(([name]) => name.startsWith("actions."));
    for (let place = removed; place < panel.actions.length; place++) {
      for (const part of ACTION_PARTS) this.#texts[tag][`actions.${place}.${part}`] = this.#texts[tag][`actions.${place + 1}.${part}`] ?? "";
    }
    panel.openActions -= 1;
    this.editor.changed();
    panel.control("add-action").focus();
    this.editor.offerUndo("The button is removed from this draft.", () => {
      Object.assign(this.#texts[tag] ?? {}, Object.fromEntries(before));
      this.editor.changed();
    });
  }
}
