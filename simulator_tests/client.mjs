// Two chats on one thread through an official TypeScript client: client.mjs legacy|modern URL | COMMAND...
const [era, target, ...args] = process.argv.slice(2);
const modules =
  era === "legacy"
    ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
    : ["client", "client/stdio"];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))),
);

const client = new Client({ name: "typescript", version: "1" }, { versionNegotiation: { mode: "auto" } });
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target, args, env: process.env }),
);
await client.listTools();

async function chat(parameters) {
  const result = await client.callTool({ name: "chat", arguments: parameters });
  return JSON.parse(result.content[0].text);
}

const first = await chat({ prompt: "First" });
const second = await chat({ prompt: "Second", continuation_id: first.continuation_id });
console.log(JSON.stringify([first, second]));
await client.close();
