// A picture hides the initials under it once it has loaded, since it may be transparent. One that fails gives way to them.

function settle(picture) {
  if (!picture.matches?.(".avatar img") || !picture.complete) return;
  if (picture.naturalWidth) picture.classList.add("loaded");
  else picture.remove();
}

for (const name of ["load", "error"]) document.addEventListener(name, ({ target }) => settle(target), true);
document.querySelectorAll(".avatar img").forEach(settle);
