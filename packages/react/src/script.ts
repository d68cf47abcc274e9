// The elements come from the server, so they always match it, and add nothing to the app's bundle.

const LONGEST_PAUSE_MS = 30_000;

let isWanted = false;

/** Loads the script that defines both elements, unless the page has it. While the server is away, it keeps trying. */
export function defineElements(server: string, language: string | undefined): void {
  if (isWanted) return;
  isWanted = true;
  const query = language ? `?language=${encodeURIComponent(language)}` : "";
  load(`${server.replace(/\/+$/, "")}/inbox/widget.js${query}`, 0);
}

function load(url: string, failures: number): void {
  if (customElements.get("messages-inbox")) return;
  const script = document.createElement("script");
  script.src = url;
  script.onerror = () => {
    script.remove();
    if (!failures) console.warn(`messages-react: ${url} did not load. Is the server up, and allowed by the page's script-src?`);
    setTimeout(() => load(url, failures + 1), Math.min(500 * 2 ** failures, LONGEST_PAUSE_MS));
  };
  document.head.append(script);
}
