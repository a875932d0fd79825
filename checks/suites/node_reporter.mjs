// A reporter for node:test that writes Jest's JSON. Node's JUnit names no files, so alike tests could not be told apart.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const pathOf = (file = "") => (file.startsWith("file:") ? fileURLToPath(file) : resolve(file));

export default async function* report(events) {
  const testResults = [];
  const printed = new Map();
  const titles = [];
  let file;
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      printed.set(pathOf(data.file), (printed.get(pathOf(data.file)) ?? "") + data.message);
    } else if (type === "test:start") {
      titles.splice(data.nesting, Infinity, data.name);
      if (data.nesting === 0) file = pathOf(data.file ?? data.name);
    } else if (type === "test:pass" || type === "test:fail") {
      const { error } = data.details;
      const failed = type === "test:fail" && !data.todo;
      const message = String(error?.cause?.stack ?? error?.message ?? "");
      if (data.nesting === 0 && resolve(data.name) === file) {
        // A file is reported as a test of its own if it crashes, or is a plain script.
        const status = failed ? "failed" : "passed";
        const assertionResults = failed ? [] : [{ fullName: "(file)", status }];
        testResults.push({ name: file, status, message: printed.get(file) ?? message, assertionResults });
      } else if (failed ? error?.failureType !== "subtestsFailed" : data.details.type !== "suite") {
        const status = failed ? "failed" : data.skip || data.todo ? "pending" : "passed";
        const fullName = [...titles.slice(0, data.nesting), data.name].join(" > ");
        testResults.push({ name: file, assertionResults: [{ fullName, status, failureMessages: [message] }] });
      }
    }
  }
  yield JSON.stringify({ testResults });
}
