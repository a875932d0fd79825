// The official TypeScript client with its default time-out, acting as an agent would: ask, then follow the job.
// Usage: node slow_client.mjs COMMAND ARGUMENT...   It prints one JSON object.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "slow-model-benchmark", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const started = performance.now();
const calls = [];

async function call(name, parameters) {
  let reply;
  try {
    const result = await client.callTool({ name, arguments: parameters });
    reply = JSON.parse(result.content[0].text);
  } catch (error) {
    reply = { status: "client_error", content: error.message };
  }
  calls.push({ tool: name, status: reply.status, ended_at: (performance.now() - started) / 1000 });
  return reply;
}

let reply = await call("chat", { prompt: "Think for as long as you need." });
while (reply.status === "running") {
  reply = await call("job", { job_id: reply.job_id });
}
console.log(JSON.stringify({ calls, content: reply.content }));
await client.close();
