// The build puts this in place of eventsource-parser, which is ten times the size. It reads only what our server writes.

export function createParser({ onEvent }: { onEvent: (fields: Record<string, string>) => void }) {
  let rest = "";
  return {
    feed(chunk: string): void {
      const blocks = (rest + chunk).split("\n\n");
      rest = blocks.pop()!;
      for (const block of blocks) {
        const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s))) as Record<string, string>;
        if (fields.data) onEvent(fields);
      }
    },
  };
}
