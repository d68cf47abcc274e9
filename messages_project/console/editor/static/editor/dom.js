// What the editor's other scripts share.

export const byId = (id) => document.getElementById(id);

const NAMES = new Intl.DisplayNames(["en"], { type: "language", languageDisplay: "standard" });

export function languageName(tag) {
  try {
    return NAMES.of(tag);
  } catch {
    return tag; // It has a part that the browser does not know.
  }
}

// Strings among the children become text, never markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (label, onclick, className = "plain") => element("button", { type: "button", className, onclick }, label);

const drawn = new WeakMap();

// Leaves what has not changed, so that the focus stays and a screen reader does not repeat it.
export function redraw(parent, values, children) {
  const key = JSON.stringify(values);
  if (drawn.get(parent) !== key) parent.replaceChildren(...children());
  drawn.set(parent, key);
}

// One notice for each name. With no words it is taken away.
export function notify(name, tone, words, ...controls) {
  const shown = byId(`notice-${name}`);
  if (!words) return shown?.remove();
  if (shown?.firstChild.textContent === words && !controls.length) return;
  const close = Object.assign(button("×", () => notice.remove(), "close"), { ariaLabel: "Close this notice" });
  const notice = element("div", { id: `notice-${name}`, className: `notice ${tone}` }, element("span", {}, words), ...controls, close);
  if (shown) shown.replaceWith(notice);
  else byId("notices").append(notice);
}

export function selectTab(list, chosen) {
  for (const tab of list.children) {
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
  }
}

export function moveByArrows(list) {
  list.addEventListener("keydown", ({ key, target }) => {
    const next = {
      ArrowRight: target.nextElementSibling ?? list.firstElementChild,
      ArrowLeft: target.previousElementSibling ?? list.lastElementChild,
    }[key];
    next?.focus();
    next?.click();
  });
}
