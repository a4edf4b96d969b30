// Which of the tool lists on stdin the TypeScript SDK's client takes. Most agent clients are built on it.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(process.argv[2]);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");

async function takes(tools) {
  const transport = {
    async start() {},
    async close() {},
    async send({ id, method, params }) {
      const serverInfo = { name: "list", version: "1" };
      const greeting = { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo };
      const result = method === "initialize" ? greeting : { tools };
      if (id !== undefined) transport.onmessage({ jsonrpc: "2.0", id, result });
    },
  };
  const client = new Client({ name: "tests", version: "1" });
  await client.connect(transport);
  return client.listTools().then(() => true, () => false);
}

const verdicts = [];
for (const tools of JSON.parse(readFileSync(0, "utf8"))) verdicts.push(await takes(tools));
console.log(JSON.stringify(verdicts));
