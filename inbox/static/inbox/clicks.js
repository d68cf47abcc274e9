// A double click does one thing, on every page. By its second half, another button or link may lie under the pointer.

// Not every phone counts taps in `detail`.
const DOUBLE_TAP = { milliseconds: 400, pixels: 24 };
// A form whose sending is stopped, or never answered, can be sent again after this long.
const RESEND_PAUSE = 3000;

// The latest click, if it was on something that changes what is shown. At first it is the one that led to this page.
let first = {};
let isTouch = false;

function repeats(click) {
  if (!first || !click.detail) return false;
  const isNear = Math.hypot(click.clientX - first.clientX, click.clientY - first.clientY) < DOUBLE_TAP.pixels;
  return click.detail > 1 || (isTouch && isNear && click.timeStamp - first.timeStamp < DOUBLE_TAP.milliseconds);
}

function ignoreRepeat(event) {
  if (repeats(event)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.type === "click" && event.detail) {
    first = event.target.closest("button, summary, [data-dismisses]") ? event : undefined;
  }
}

let sent;

function sendOnce(event) {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (sent?.submitter === event.submitter && event.timeStamp - sent.timeStamp < RESEND_PAUSE) event.preventDefault();
  else sent = event;
}

document.addEventListener("submit", sendOnce);
document.addEventListener("input", () => (sent = undefined));
document.addEventListener("pointerdown", (event) => (isTouch = event.pointerType === "touch"), true);
// Pressing the mouse's button would already move the focus, and select a word.
for (const name of ["mousedown", "click"]) document.addEventListener(name, ignoreRepeat, true);
