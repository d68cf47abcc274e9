// Offers the browser's time zone, and shows what a change would do before it is saved.

const field = document.getElementById("id_timezone");
const form = field.form;
const offer = document.getElementById("use-browser-zone");
const quietHours = [form.elements.quiet_from, form.elements.quiet_until];
const clear = document.getElementById("clear-quiet-hours");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

// One zone may have several names, and the browser has its own favourite.
function browserName(name) {
  try {
    return Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    return name;
  }
}

function offerZone() {
  const isKnown = [...field.list.options].some((option) => option.value === zone);
  offer.hidden = !isKnown || browserName(field.value || field.placeholder) === zone;
}

// By the page's own values, since a browser may put back what was typed before a reload.
function isChanged(control) {
  if (control.options) return control.selectedIndex !== Math.max([...control.options].findIndex((each) => each.defaultSelected), 0);
  return control.type === "checkbox" ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

function showDefaults() {
  for (const select of form.querySelectorAll("[data-follows]")) {
    const [option] = select.options;
    option.dataset.saved ??= option.text;
    option.text = JSON.parse(select.dataset.labels)[form.elements[select.dataset.follows].value];
    select.classList.toggle("follows-change", option.selected && option.text !== option.dataset.saved);
  }
}

// The line that a folded category shows of its channels.
function showGists() {
  for (const gist of form.querySelectorAll("[data-shows]")) {
    const select = form.elements[gist.dataset.shows];
    const theirDefault = form.elements[select.dataset.follows] ?? select;
    const mode = select.value || JSON.parse(select.dataset.modes)[theirDefault.value];
    const pace = gist.querySelector("small");
    gist.hidden = mode === "off";
    if (pace) pace.textContent = mode === "instant" ? "" : theirDefault.querySelector(`[value=${mode}]`).text;
  }
}

function update() {
  const hasChanges = [...form.querySelectorAll("input, select")].some(isChanged);
  form.classList.toggle("is-changed", hasChanges || "unsaved" in form.dataset);
  document.getElementById("saved")?.classList.toggle("is-outdated", hasChanges);
  // A time that is half typed has no value.
  clear.hidden = !quietHours.some((time) => time.value || time.validity.badInput);
  offerZone();
  showDefaults();
  showGists();
}

function fill(controls, value) {
  for (const control of controls) control.value = value;
  controls[0].focus();
  update();
}

offer.textContent = offer.dataset.text.replace("{zone}", zone);
offer.addEventListener("click", () => fill([field], zone));
clear.addEventListener("click", () => fill(quietHours, ""));
form.addEventListener("input", update);
form.addEventListener("focusout", ({ target }) => target.validity?.badInput && update());
addEventListener("pageshow", update);
update();
