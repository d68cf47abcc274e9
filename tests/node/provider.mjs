// A real OpenID provider on loopback: node provider.mjs PORT CALLBACK CONSOLE_CALLBACK
// Its login page is one field, and whoever is named there is signed in. `name@org` gives the claim `org` too.
// The name is also their address and their number, which are verified unless it ends in one of the keys of ODD.
// A login page that is given `claims`, as JSON of the same form as a value of ODD, gives those from then on.

import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, callback, consoleCallback] = process.argv.slice(2);
const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

// What differs from that, in the ID token and in the user info. The ID token has only `sub` unless it is listed.
const ODD = {
  unverified: { userinfo: { email_verified: false, phone_number_verified: false } },
  silent: { userinfo: { email_verified: undefined, phone_number_verified: undefined } },
  split: { id_token: { email: "lin@split" } },
  changed: { id_token: { email: "lin@changed" }, userinfo: { email: "other@changed" } },
  detached: { id_token: { email_verified: true }, userinfo: { email_verified: undefined } },
};

const given = new Map();

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    { client_id: "inbox", client_secret: "a secret", redirect_uris: [callback] },
    { client_id: "public-inbox", token_endpoint_auth_method: "none", redirect_uris: [callback] },
    { client_id: "console", client_secret: "a secret", redirect_uris: [consoleCallback] },
  ],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  claims: {
    openid: ["sub"],
    profile: ["handle", "org", "name", "realm_access", "https://acme.example/roles"],
    groups: ["groups"],
    "acme:teams": ["teams"],
    email: ["email", "email_verified"],
    phone: ["phone_number", "phone_number_verified"],
  },
  conformIdTokenClaims: false,
  cookies: { keys: ["only for tests"] },
  // The built-in login and error pages load a font from another host.
  features: { devInteractions: { enabled: false } },
  renderError: (context, error) => (context.body = error),
  findAccount(context, id) {
    const [handle, org] = id.split("@");
    const details = { handle, org, email: id, email_verified: true, phone_number: id, phone_number_verified: true };
    const odd = given.get(id) ?? ODD[org];
    return { accountId: id, claims: (use) => ({ sub: id, ...(use === "userinfo" && details), ...odd?.[use] }) };
  },
});

async function logIn(request, response, name) {
  const { params } = await provider.interactionDetails(request, response);
  if (!name) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId: name, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: name }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const serveProtocol = provider.callback();
createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, provider.issuer);
  if (!pathname.startsWith("/interaction/")) return serveProtocol(request, response);
  if (searchParams.has("claims")) given.set(searchParams.get("login"), JSON.parse(searchParams.get("claims")));
  if (searchParams.has("login")) return logIn(request, response, searchParams.get("login"));
  response.setHeader("Content-Type", "text/html");
  response.end('<form><input name="login"></form>');
}).listen(port, "127.0.0.1", () => {
  console.log(JSON.stringify({ publicKey: publicKey.export({ type: "spki", format: "pem" }) }));
});
