// The harness of harness.py, for Node. It needs `npm install vscode-jsonrpc`, and `waypost` on PATH.
//
//     node harness.cjs "/task Fix the failing test" MODEL-COMMAND...

const { execFileSync, spawn, spawnSync } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const rpc = require("vscode-jsonrpc/node");

const TOOL_MS = 120_000;

const daemon = spawn("waypost", ["serve", "--standalone"], { stdio: ["pipe", "pipe", "inherit"] });
const connection = rpc.createMessageConnection(daemon.stdout, daemon.stdin);
const sessionId = randomUUID();

async function call(method, params) {
  const result = await connection.sendRequest(method, { sessionId, ...params });
  if (result.message) console.log(`waypost: ${result.message}`);
  return result;
}

async function useTool(command) {
  const callId = randomUUID();
  const tool = { name: "shell", kind: "shell", command };
  const gate = await call("session/beforeTool", { callId, tool });
  if (gate.decision === "deny") return gate.reason;
  const done = spawnSync(command, { shell: true, encoding: "utf8", timeout: TOOL_MS });
  const status = done.error?.code === "ETIMEDOUT" ? "timeout" : done.status === 0 ? "ok" : "error";
  const result = { status, exitCode: done.status, output: done.stdout + done.stderr };
  const { notices } = await call("session/afterTool", { callId, ...result });
  return [result.output, ...notices.map((notice) => notice.text)].join("\n");
}

async function converse(text, [model, ...modelArguments]) {
  const opened = await call("session/open", { cwd: process.cwd(), harness: "example" });
  const prompt = await call("session/prompt", { text });
  if (prompt.decision !== "admit") return;
  const history = [opened.context, text, prompt.context].filter(Boolean);
  for (;;) {
    const move = JSON.parse(execFileSync(model, modelArguments, { input: JSON.stringify(history) }));
    history.push(move);
    if (move.run) {
      history.push(await useTool(move.run));
      continue;
    }
    console.log(`agent: ${move.say}`);
    const turn = { turnId: randomUUID(), lastMessage: move.say };
    let end;
    do end = await call("session/turnEnd", turn);
    while (end.decision === "pending");
    if (end.decision === "stop") return;
    history.push(end.prompt);
  }
}

async function main([text, ...model]) {
  connection.listen();
  const initializationOptions = { waypost: { role: "harness" } };
  await connection.sendRequest("initialize", { capabilities: {}, initializationOptions });
  try {
    await converse(text, model);
  } finally {
    await call("session/close");
    connection.dispose();
    daemon.stdin.end();
  }
}

main(process.argv.slice(2));
