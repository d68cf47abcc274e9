// Conveniences of the console's frame. Every page works without them.

const openDropdowns = () => document.querySelectorAll("details.dropdown[open]");

document.addEventListener("click", ({ target }) => {
  for (const dropdown of openDropdowns()) dropdown.open = dropdown.contains(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    for (const dropdown of openDropdowns()) {
      dropdown.open = false;
      dropdown.querySelector("summary").focus();
    }
  }
  const search = document.querySelector(".top .search input");
  const isTyping = event.target.matches("input, textarea, select");
  if (event.key === "/" && search && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});

const offer = document.getElementById("browser-zone");
if (offer) {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  offer.elements.zone.value = offer.querySelector("strong").textContent = timeZone;
  const choices = [...document.getElementById("id_zone").options];
  offer.hidden = !choices.some((choice) => choice.value === timeZone && !choice.defaultSelected);
}

// A confirmation answers a POST, so Back would lead to the browser's own error page.
const wayBack = document.getElementById("way-back");
if (wayBack) history.replaceState(null, "", wayBack.href);

// The second click of a double click would send the form again, and only its answer would be shown.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button, input")?.type === "submit") event.preventDefault();
});
