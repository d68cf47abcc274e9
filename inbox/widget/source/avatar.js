// An actor's picture, over their initials. The rules are those of publications/content/avatars.py.
/* global TONES */
import { h, icon, OWN } from "./dom.js";

const PAIRS = /^[\p{sc=Latn}\p{sc=Grek}\p{sc=Cyrl}\p{sc=Armn}\p{sc=Hebr}]/u;
const CHARACTERS = new Intl.Segmenter();

function initials(name) {
  const first = (text, kind) => [...CHARACTERS.segment(text)].find(({ segment }) => kind.test(segment))?.segment ?? [];
  const ofWords = (text) => text.split(/\s/).flatMap((word) => first(word, /^[\p{L}\p{N}]/u));
  const whole = name.normalize();
  let letters = ofWords(whole.replace(/(?<=\S)\s*[([<,|].*/s, ""));
  if (!letters.length) letters = ofWords(whole);
  if (!letters.length) letters = [first(whole, /^[\p{S}\p{P}]/u), "?"].flat();
  const ends = [letters[0], letters.at(-1)].map((each) => ([...each].length > 12 ? [...each][0] : each));
  const shown = letters.length > 1 && ends.every((each) => PAIRS.test(each)) ? ends : [ends[0]];
  return shown.map((each) => (PAIRS.test(each) && each.toUpperCase().length === each.length ? each.toUpperCase() : each)).join("");
}

export function avatar({ id, name, avatar_url: src }) {
  const onload = ({ target }) => target.classList.add("loaded");
  const onerror = ({ target }) => target.remove();
  const picture = src && h("img", { alt: "", loading: "lazy", referrerpolicy: "no-referrer", onload, onerror, src });
  const node = h("span", { part: "avatar", "aria-hidden": true }, h("span", {}, initials(name)), picture);
  const total = [...id].reduce((sum, character) => (sum * 31 + character.codePointAt(0)) % 65521, 0);
  node.style.background = TONES[total % TONES.length];
  return node;
}

// Who an item is from, with a spot of its category's colour. With no actor, the category's initial stands there.
export function faces(item, actors, panel) {
  const { type, entries } = item;
  const label = !entries && panel.label(type);
  const letter = label && !actors.length ? initials(label.split(" ")[0]) : null;
  const mark = h("span", { part: "mark", "data-letter": letter }, !label && !actors.length && icon(entries ? "tray" : "bell"));
  const colour = entries ? null : panel.colour(type);
  if (colour != null) mark.style.setProperty(`${OWN}category`, `var(${OWN}category-${colour})`);
  return h("div", { class: "faces", "aria-hidden": true }, actors.slice(0, 2).map(avatar), (colour != null || !actors.length) && mark);
}
