import assert from "node:assert/strict";
import { beside, connect, eventually, stage, write } from "./stage";
import { button, type Workbench } from "./workbench";

const STRAY = "Run the billing migration and backfill the Stripe invoices in Postgres";
const OTHER_STRAY = "Copy the legacy ledger invoices into the Stripe subscriptions schema again";
const MARKUP = '<img src=x onerror="alert(1)"> **bold** [link](command:workbench.action.quit)';
const WINDOWS = [
  [
    "web",
    "claude",
    "Build a login form with email and password validation",
    "I added LoginForm.tsx, which validates both fields and shows an error under each.",
  ],
  [
    "billing",
    "codex",
    "Move the billing invoices from the legacy ledger to the new Stripe subscriptions schema",
    "I wrote a migration that backfills invoices into the subscriptions table in Postgres.",
  ],
] as const;

/** Held messages, the runtime's settings, a question, and a daemon that is killed. */
export async function sessions(workbench: Workbench): Promise<void> {
  let person = await connect("human");
  const harness = await connect("harness");
  for (const [sessionId, name, text, lastMessage] of WINDOWS) {
    const cwd = sessionId === "web" ? stage.folder : beside(sessionId);
    await harness("session/prompt", { sessionId, cwd, harness: name, text });
    await harness("session/turnEnd", { sessionId, lastMessage });
  }
  await workbench.row("codex in billing").waitFor();
  const web = { sessionId: "web" };
  const outcome = async () => (await person("guard/history", web)).batches[0]?.state;

  assert.equal((await harness("session/prompt", { ...web, text: STRAY })).decision, "hold");
  await workbench.row(`Held: ${STRAY}`).waitFor();
  await workbench.picture("held-toast", false);
  await button(workbench.toast("is held"), "Cancel").click();
  await eventually(async () => (await outcome()) === "cancelled");
  await workbench.row("Held:").waitFor({ state: "hidden" });

  await harness("session/prompt", { ...web, text: STRAY });
  await workbench.status("1 needs you").click();
  const page = await workbench.page("claude in shop");
  await workbench.picture("held");
  await button(page, "Move to codex in billing").click();
  await eventually(async () => (await outcome()) === "moved");

  await harness("session/prompt", { ...web, text: OTHER_STRAY });
  await workbench.row("Held:").filter({ hasText: "legacy ledger" }).hover();
  await button(workbench.row("Held:"), "Allow Held Message").click();
  await workbench.row("Held:").waitFor({ state: "hidden" });
  const { context } = await harness("session/prompt", { ...web, text: "go on" });
  assert.ok(context?.includes(OTHER_STRAY));

  const tool = { name: "Bash", kind: "shell", command: "npm test" } as const;
  await harness("session/beforeTool", { ...web, callId: "c1", tool });
  await workbench.row("npm test").waitFor();
  await page.getByRole("region", { name: "Latest calls" }).getByText("npm test").waitFor();

  await page.getByLabel("minimal").click();
  await page.getByRole("checkbox", { name: "Reconcile", checked: false }).waitFor();
  await button(page, "safe").click();
  await page.getByRole("radio", { name: "strict", checked: true }).waitFor();
  await page.getByRole("checkbox", { name: "Circuit" }).click();
  await page.getByRole("radio", { name: "custom", checked: true }).waitFor();
  assert.ok(!(await person("session/get", web)).switches.includes("circuit"));

  process.kill((await person("daemon/status", {})).pid, "SIGKILL");
  await page.getByText("Not connected to Waypost").waitFor();
  await page.getByText("Not connected to Waypost").waitFor({ state: "hidden" });
  person = await connect("human");
  const { id: taskId } = await person("task/create", { cwd: stage.folder, objective: MARKUP });
  write("prices.py", stage.shop.RIGHT);
  await person("task/submitNode", { taskId, report: MARKUP });
  const toast = workbench.toast("needs your decision");
  await toast.waitFor();
  assert.equal(await toast.locator(".notification-list-item-message a").count(), 0);
  await button(toast, "Open").click();
  const task = await workbench.page(MARKUP);
  assert.equal(await task.locator("img, a").count(), 0);
  await task.getByLabel("Your answer").fill("Add a test");
  await workbench.picture("question");
  await button(task, "Send back").click();
  await eventually(async () =>
    (await person("task/get", { taskId })).nodes[0]?.objection?.text.endsWith("Add a test"),
  );
  await person("task/submitNode", { taskId });
  await button(task, "Accept as it is").click();
  await task.getByText("accepted by you").first().waitFor();
  assert.equal(await workbench.window.locator(".notification-toast .codicon-error").count(), 0);
}
