// Ends a console's token at the gateway, however long that is away. Meanwhile the browser keeps only its hash.

import { recall, remember } from "./saved.js";

const RETRY_MS = 1000;

const owed = () => recall("signed_out")?.split(" ") ?? [];
const owe = (hashes) => remember("signed_out", hashes.join(" ") || null);

/** Whether the gateway has heard. It needs no passphrase for this, and then turns the socket away. */
function tell(hashes) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/operator`);
  const hello = { jsonrpc: "2.0", id: 1, method: "hello", params: { signed_out: hashes } };
  return new Promise((resolve) => {
    socket.onopen = () => socket.send(JSON.stringify(hello));
    socket.onmessage = () => resolve(true);
    socket.onclose = () => resolve(false);
  });
}

async function settle() {
  while (owed().length) {
    const hashes = owed();
    if (await tell(hashes)) owe(owed().filter((hash) => !hashes.includes(hash)));
    else await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** Resolves once the gateway has ended it. */
export async function endToken(token) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(token));
  const hash = [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  owe([...owed(), hash]);
  await settle();
}

// The page may have been closed before the gateway came back.
settle();
