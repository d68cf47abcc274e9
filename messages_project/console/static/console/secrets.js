// Buttons that copy a value, and that make up a secret. Every page works without them.

function button(label, onClick) {
  const made = Object.assign(document.createElement("button"), { type: "button", className: "pill", textContent: label });
  made.addEventListener("click", onClick);
  return made;
}

function copyButton(source) {
  const made = button("Copy", async () => {
    getSelection().selectAllChildren(source);
    try {
      await navigator.clipboard.writeText(source.textContent);
      made.textContent = "Copied";
    } catch {
      // A page that is not on https has no clipboard.
      made.textContent = "Selected: copy it with your keyboard";
    }
  });
  made.setAttribute("aria-live", "polite");
  return made;
}

for (const source of document.querySelectorAll("pre.secret, .to-copy code")) source.after(" ", copyButton(source));

for (const input of document.querySelectorAll('input[name="secret"], input[name="feedback_secret"]')) {
  const shown = Object.assign(document.createElement("p"), { className: "made-up" });
  const generate = button("Generate one", () => {
    // 64 hexadecimal digits are also base64, and need no escaping in a URL.
    const bytes = [...crypto.getRandomValues(new Uint8Array(32))];
    input.value = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
    const code = Object.assign(document.createElement("code"), { textContent: input.value });
    shown.replaceChildren(code, " ", copyButton(code), " It is not shown again once you save.");
  });
  input.addEventListener("input", () => shown.replaceChildren());
  input.after(generate, shown);
}
