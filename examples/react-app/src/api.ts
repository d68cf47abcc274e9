export async function post(path: string, query: Record<string, string>): Promise<string> {
  const response = await fetch(`/api/${path}?${new URLSearchParams(query)}`, { method: "POST" });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}
