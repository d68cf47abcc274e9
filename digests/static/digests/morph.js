// Makes a part of the page like a fresh copy of it, in place, so that the focus and an open menu outlast a redraw.

function copyAttributes(old, fresh) {
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
}

function showValue(old, fresh) {
  const shown = old.type === "checkbox" ? "checked" : "value";
  if (old[shown] !== fresh[shown]) old[shown] = fresh[shown];
}

// A control for which `isBeingEdited` holds keeps what it shows. An element with `data-kept` is left to its script.
export function morph(old, fresh, isBeingEdited) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh.cloneNode(true));
  if (!(old instanceof Element)) return void (old.data === fresh.data || (old.data = fresh.data));
  if (old.hasAttribute("data-kept") || isBeingEdited(old)) return;
  copyAttributes(old, fresh);
  const children = [...old.childNodes];
  fresh.childNodes.forEach((child, place) => {
    if (children[place]) morph(children[place], child, isBeingEdited);
    else old.append(child.cloneNode(true));
  });
  for (const extra of children.slice(fresh.childNodes.length)) extra.remove();
  if (old.matches("input, select")) showValue(old, fresh);
}
