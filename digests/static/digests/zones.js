// Turns the time zone's field and its datalist into a list that is searched by city, country, name or offset.

const field = document.getElementById("id_timezone");
const menu = document.getElementById("zone-menu");
const list = document.getElementById("zone-options");
const hint = menu.querySelector(".hint");
const offer = document.getElementById("use-browser-zone");
const browsersZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const searchable = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[_/]/g, " ").toLowerCase();
const zones = [...field.list.options].map(({ value, label }, place) => {
  const option = Object.assign(document.createElement("li"), { id: `zone-${place}`, textContent: label });
  option.setAttribute("role", "option");
  const places = searchable(label).split(" · ")[0].split(", ");
  return { value, option, places, name: searchable(value), city: searchable(value.split("/").at(-1)), text: searchable(`${label} ${value}`) };
});
let found = [];
let active;

// One zone may have several names, and the browser has its own favourite.
function browserName(name) {
  try {
    return Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    return name;
  }
}

function matching(typed) {
  const query = searchable(typed.trim());
  if (!query) return zones;
  const words = query.split(/\s+/);
  // So "India" leads with Kolkata, and not with Indianapolis, and "tok" with Tokyo, and not with Tokelau.
  const rank = ({ name, city, places }) => {
    const [cities, names] = [[city, places[0]], [name, city, ...places]];
    if (names.includes(query)) return 0;
    return cities.some((each) => each.startsWith(query)) ? 1 : names.some((each) => each.startsWith(query)) ? 2 : 3;
  };
  return zones.filter(({ value, text }) => value && words.every((word) => text.includes(word))).sort((a, b) => rank(a) - rank(b));
}

// A redraw takes these away, since the server draws the field for a browser with no script.
function describe() {
  field.removeAttribute("list");
  const states = { expanded: !menu.hidden && found.length > 0, controls: list.id, autocomplete: "list" };
  field.setAttribute("role", "combobox");
  for (const [name, value] of Object.entries(states)) field.setAttribute(`aria-${name}`, value);
  if (active && !menu.hidden) field.setAttribute("aria-activedescendant", active.option.id);
  else field.removeAttribute("aria-activedescendant");
  offer.hidden = browserName(field.defaultValue || field.placeholder) === browsersZone || browsersZone === "Etc/Unknown";
}

function activate(zone) {
  active?.option.removeAttribute("aria-selected");
  active = zone;
  active?.option.setAttribute("aria-selected", "true");
  active?.option.scrollIntoView({ block: "nearest" });
  describe();
}

function open(typed) {
  found = matching(typed ?? "");
  list.replaceChildren(...found.map((zone) => zone.option));
  list.hidden = !found.length;
  hint.textContent = found.length ? hint.dataset.search : hint.dataset.none;
  menu.hidden = false;
  activate(typed === undefined ? found.find((zone) => zone.value === field.value) : found[0]);
}

function close() {
  menu.hidden = true;
  describe();
}

// `commit` is called when the field holds what they have chosen, or has been put back.
export function searchZones(commit) {
  function choose(value) {
    field.value = value;
    close();
    commit(field);
  }

  field.addEventListener("input", () => open(field.value));
  field.addEventListener("click", () => {
    if (!menu.hidden) return;
    open();
    field.select();
  });
  field.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step && menu.hidden) open();
    else if (step) activate(found.at((found.indexOf(active) + step) % found.length));
    else if (event.key === "Enter") choose(active && !menu.hidden ? active.value : field.value);
    else if (event.key === "Escape") choose(field.defaultValue);
    else return;
    event.preventDefault();
  });
  field.addEventListener("blur", () => {
    if (document.hasFocus()) choose(!menu.hidden && found.length === 1 ? found[0].value : field.value);
  });
  menu.addEventListener("mousedown", (event) => event.preventDefault()); // The field keeps the focus.
  list.addEventListener("click", ({ target }) => {
    const zone = found.find((each) => each.option === target);
    if (zone) choose(zone.value);
  });
  offer.textContent = offer.dataset.text.replace("{zone}", browsersZone);
  offer.addEventListener("click", () => {
    field.focus();
    choose(browsersZone);
  });
  field.form.addEventListener("redrawn", describe);
  describe();
}
