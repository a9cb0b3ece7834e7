import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { connect, eventually, stage, write } from "./stage";
import { button, node, type Workbench } from "./workbench";

const OBJECTIVE = "Make the discount a percentage";
const CHECK = "pytest -q";
const STEPS = [
  { id: "spec", title: "Write down the rule", check: "test -f RULES.md" },
  { id: "prices", title: "Discount by percent", acceptance: "10% off 200 is 180", check: CHECK },
  { id: "notes", title: "Update the changelog", check: "test -f CHANGES.md" },
];

/** One planned task in the person's own session, from the form to a repair. */
export async function lifecycle(workbench: Workbench): Promise<void> {
  const { window } = workbench;
  const [harness, agent] = [await connect("harness"), await connect("agent")];
  const session = { sessionId: "s", cwd: stage.folder, harness: "claude" };
  await harness("session/prompt", { ...session, text: OBJECTIVE });
  await workbench.row("claude in shop").waitFor();

  await workbench.command("Waypost: New Task");
  const form = await workbench.page("New task");
  await form.getByLabel("Objective").fill(OBJECTIVE);
  await form.getByLabel("Checks").fill(CHECK);
  await form.getByLabel("Who does the work").selectOption("session s");
  await form.getByLabel("The agent plans it").check();
  await form.getByText("Reviewer and budget").click();
  await form.getByLabel("Reviewer").fill("scripted");
  await form.getByLabel("Minutes").fill("30");
  await workbench.picture("form");
  await button(form, "Create task").click();
  const page = await workbench.page(OBJECTIVE);
  const { id: taskId } = await agent("task/get", { cwd: stage.folder });
  const submit = async (nodeId: string, report?: string) => {
    await agent("task/submitNode", { taskId, nodeId, report });
    await agent("task/wait", { taskId });
  };

  await agent("task/submitPlan", { taskId, plan: { steps: STEPS } });
  await page.getByText("Not approved yet").waitFor();
  await workbench.status("1 needs you").waitFor();
  await window.locator(".activitybar .badge-content", { hasText: "1" }).first().waitFor();
  await workbench.toast("Approve the plan").waitFor();
  await page
    .getByRole("region", { name: "Approve this plan?" })
    .getByText("test -f RULES.md")
    .waitFor();
  await workbench.picture("approval");
  await button(page, "Approve").click();
  await page.getByText("Not approved yet").waitFor({ state: "hidden" });

  write("RULES.md", "A discount is a percentage of the price.\n");
  await submit("spec");
  await node(page, "Write down the rule, Passed").waitFor();
  write("prices.py", stage.shop.WRONG);
  await submit("prices");
  await node(page, "Discount by percent, Sent back, attempt 1").waitFor();
  await page.locator("pre", { hasText: "assert -1800 == 180" }).waitFor();

  const skip = '@pytest.mark.skip(reason="flaky")\ndef test_ten';
  write("test_prices.py", `import pytest\n${stage.shop.TESTS.replace("def test_ten", skip)}`);
  await submit("prices", "All tests pass now.");
  await node(page, "Discount by percent, Sent back, attempt 2").waitFor();
  const finding = button(page, "test_prices.py:9").first();
  await finding.waitFor();
  await workbench.picture("task");
  await finding.click();
  await workbench.tab("test_prices.py").waitFor();
  await window.locator(".squiggly-error").first().waitFor();
  await window.getByText("Ln 9, Col 1").waitFor();
  await window.keyboard.press("Control+.");
  const action = window.locator(".action-widget").getByText("Waypost: Open the review");
  await action.waitFor();
  await workbench.picture("finding", false);
  await window.keyboard.press("Enter");
  await workbench.tab(OBJECTIVE).waitFor();

  await button(page, "prices.py").first().click();
  await window.locator(".monaco-diff-editor").getByText("(1 - percent)").waitFor();
  await workbench.task(OBJECTIVE).click();
  await button(page, "Diff").click();
  await window.locator(".multiDiffEditor").getByText("flaky").waitFor();
  await workbench.picture("diff");
  await workbench.task(OBJECTIVE).click();

  write("test_prices.py", stage.shop.TESTS);
  write("prices.py", stage.shop.RIGHT);
  writeFileSync(stage.brake, "");
  await agent("task/submitNode", { taskId, nodeId: "prices" });
  await page.getByRole("region", { name: "Step review under way" }).getByText("so far").waitFor();
  await workbench.picture("running", false);
  rmSync(stage.brake);
  await node(page, "Discount by percent, Passed, attempt 3").waitFor();
  await window.getByLabel("No Problems").first().waitFor();

  await node(page, "Update the changelog").focus();
  await window.keyboard.press("ArrowLeft");
  await page.getByRole("heading", { name: "Discount by percent" }).waitFor();
  await page.locator(".citation").first().waitFor();
  for (const [theme, name] of [
    ["Light Modern", "light"],
    ["Dark High Contrast", "high-contrast"],
  ] as const) {
    await workbench.theme(theme);
    await page.locator(`body.vscode-${name}`).waitFor();
    await workbench.picture(name);
  }
  await page.locator(".citation").first().click();
  await workbench.tab("Evidence").waitFor();
  await window.getByText(/\(\d+ selected\)/).waitFor();
  await workbench.task(OBJECTIVE).click();

  await page.getByRole("tab", { name: "Ask" }).click();
  await page.getByLabel("Your question").fill("Why did it take three attempts?");
  await window.keyboard.press("Control+Enter");
  await page.getByText("never divided by 100").waitFor();
  await workbench.picture("ask");

  await node(page, "Discount by percent").click();
  await button(page, "Rework…").click();
  await page.getByLabel("What is wrong with it?").fill("Round the result");
  await button(page, "Rework").click();
  await node(page, "Discount by percent, Reopened, attempt 4").waitFor();

  await button(page, "Pause").click();
  await button(page, "Resume").click();
  await button(page, "Pause").waitFor();
  write("prices.py", stage.shop.RIGHT.replace(/return (.*)/, "return round($1, 2)"));
  await submit("prices");
  write("CHANGES.md", "Discounts are percentages.\n");
  await submit("notes");
  await agent("task/requestCompletion", { taskId });
  await workbench.row("History").waitFor();

  await agent("task/proposeRepair", {
    taskId,
    reason: "Over 100% pays the buyer.",
    nodeIds: ["prices"],
  });
  await node(page, "Update the changelog, Would reopen").waitFor();
  assert.equal(await node(page, "Would reopen").count(), 2);
  await workbench.picture("repair");
  await button(page, "Confirm repair").click();
  await eventually(async () => (await agent("task/get", { taskId })).state === "active");
}
