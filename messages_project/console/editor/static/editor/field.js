// One field. Under its text area lies an unseen copy of the text, which sizes it, numbers its lines and marks them.

import { button, element, redraw } from "./dom.js";

const LIQUID = /(\{\{.*?\}\}|\{%.*?%\})/;

export class Field {
  #marked = [];

  // `language` is empty for the sample.
  constructor(root, language, labels) {
    Object.assign(this, { root, language, name: root.dataset.field, area: root.querySelector("textarea") });
    this.label = labels[this.name];
    this.lines = root.querySelector(".lines");
    this.mistakes = root.querySelector(".mistakes");
    const isCode = !language || this.name.endsWith("url");
    Object.assign(this.area, { id: `${language}-${this.name}`, lang: isCode ? "" : language, spellcheck: !isCode });
    Object.assign(root.querySelector("label"), { htmlFor: this.area.id, textContent: this.label });
    root.classList.toggle("code", isCode);
    this.mistakes.id = `${this.area.id}-mistakes`;
    this.area.setAttribute("aria-describedby", this.mistakes.id);
    this.area.addEventListener("input", () => this.#paint());
    this.area.addEventListener("beforeinput", (event) => {
      if (event.inputType === "insertLineBreak" && !root.matches(".long")) event.preventDefault();
    });
    for (const tool of root.querySelectorAll(".tools button")) tool.onclick = () => this.#format(tool.dataset);
  }

  set text(text) {
    if (this.area.value !== text) this.area.value = text; // Which would move the caret, and end what Undo can reach.
    this.#paint();
  }

  #paint() {
    const parts = (line) => line.split(LIQUID).map((part, place) => (place % 2 ? element("mark", {}, part) : part));
    const draw = (line, place) => element("div", { className: this.#marked.includes(place + 1) ? "wrong" : "" }, ...parts(line));
    redraw(this.lines, [this.area.value, this.#marked], () => this.area.value.split("\n").map(draw));
  }

  // A caution does not stop a save. `setSample` is false for someone who may not edit.
  showMistakes(mistakes, cautions, setSample) {
    this.#marked = mistakes.map(({ line }) => line);
    this.area.ariaInvalid = mistakes.length > 0;
    const hasLines = this.root.matches(".long") || this.area.value.includes("\n");
    const at = (line) => hasLines && line && button(`Line ${line}:`, () => this.goTo(line), "link");
    const quoting = (words) => words.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part));
    const offer = (sample) => sample && setSample && button("Add it to the sample", () => setSample(sample), "link");
    const row = ({ line, detail, sample }, className) => element("p", { className }, at(line), " ", ...quoting(detail), " ", offer(sample));
    redraw(this.mistakes, [mistakes, cautions], () => [...mistakes.map((each) => row(each, "")), ...cautions.map((each) => row(each, "caution"))]);
    this.#paint();
  }

  // What the first language has here, for whoever translates it.
  showOriginal(name, text) {
    const original = this.root.querySelector(".original");
    original.hidden = !text || text === this.area.value;
    original.firstChild.textContent = `In ${name}`;
    original.lastChild.textContent = text;
  }

  goTo(line) {
    const start = this.area.value.split("\n", (line ?? 1) - 1).reduce((sum, each) => sum + each.length + 1, 0);
    this.area.focus({ preventScroll: true });
    this.area.setSelectionRange(start, start);
    (this.lines.children[line - 1] ?? this.root).scrollIntoView({ block: "center" });
  }

  // In place of the selection, as if it were typed, so that Undo takes it back.
  insert(text) {
    this.area.focus();
    if (document.execCommand("insertText", false, text)) return;
    this.area.setRangeText(text, this.area.selectionStart, this.area.selectionEnd, "end");
    this.area.dispatchEvent(new Event("input", { bubbles: true }));
  }

  #format({ before, words, after, block }) {
    const { value, selectionStart: start, selectionEnd: end } = this.area;
    // A double click selects the space after a word too, and Markdown would not end bold text there.
    const chosen = value.slice(start, end).trimEnd();
    const gap = (beside) => (block !== undefined && beside.trim() ? "\n\n" : "");
    const opening = gap(value.slice(0, start).slice(-2)) + before;
    this.area.setSelectionRange(start, start + chosen.length);
    this.insert(opening + (chosen || words) + after + gap(value.slice(end, end + 2)));
    this.area.setSelectionRange(start + opening.length, start + opening.length + (chosen || words).length);
  }
}
