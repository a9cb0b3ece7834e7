import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beside, connect, eventually, stage } from "./stage";
import { button, type Workbench } from "./workbench";

/** An untrusted folder, on a machine where `waypost` is not installed yet; then the palette. */
export async function firstRun(workbench: Workbench): Promise<void> {
  const { window } = workbench;
  const sidebar = window.locator(".sidebar");
  await sidebar.getByText("starts only in a trusted workspace").waitFor();
  await button(sidebar, "Manage Workspace Trust").click();
  await window
    .locator(".workspace-trust-editor")
    .getByRole("button", { name: /^Trust\b/ })
    .first()
    .click();
  await sidebar.getByText("pipx install").waitFor();
  await window.locator(".monaco-modal-editor-block .codicon-close").first().click();
  await workbench.picture("missing", false);

  const bin = join(stage.env.HOME, ".local", "bin");
  mkdirSync(bin, { recursive: true });
  symlinkSync(stage.program, join(bin, "waypost"));
  await button(sidebar, "Look Again").click();
  await sidebar.getByText("No tasks here yet").waitFor();
  await workbench.picture("first-run", false);

  const settings = join(stage.folder, ".claude");
  assert.ok(!existsSync(settings));
  await button(workbench.toast("Attach your coding agent"), "Attach an Agent").click();
  await workbench.pick("waypost install claude");
  await eventually(() => existsSync(settings));
  await workbench.picture("attached", false);

  writeFileSync(join(stage.folder, ".waypost.toml"), 'checks = ["true"]\n');
  await button(sidebar, "New Task").click();
  const form = await workbench.page("New task");
  await form.getByLabel("Objective").fill("Tidy up");
  await button(form, "Create task").click();
  await button(form, "Read the file, and trust it").click();
  const trust = button(workbench.toast("Trust .waypost.toml"), "Trust");
  await trust.waitFor();
  writeFileSync(join(stage.folder, ".waypost.toml"), 'checks = ["true unread"]\n');
  await trust.click();
  await workbench.toast("Nothing was trusted").waitFor();
  await trust.waitFor({ state: "hidden" });
  await button(form, "Read the file, and trust it").click();
  await trust.click();
  const person = await connect("human");
  await eventually(() => person("review/verify", { cwd: stage.folder }).catch(() => undefined));
  await button(form, "Create task").click();
  await workbench.row("Tidy up").waitFor();

  writeFileSync(join(stage.folder, "prices.py"), stage.shop.RIGHT);
  await workbench.command("Waypost: Review the Working Tree");
  await (await workbench.page("Review of the working tree")).getByText("1 check passed").waitFor();

  await workbench.command("Waypost: Run");
  await workbench.pick("Another command");
  await window.getByText("reads its prompt on standard input").waitFor();
  await window.locator(".quick-input-box input").fill("echo tidy > notes.txt");
  await window.locator(".quick-input-box input").press("Enter");
  await workbench.pick("Queue it");
  await workbench.row("History").waitFor();
  // A browser's workbench saves its open editors only every five seconds.
  await window.waitForTimeout(6000);
  await window.reload();
  await workbench.row("History").waitFor();
  await (await workbench.page("Review of the working tree")).getByText("1 check passed").waitFor();

  // A task of another project is in no list of this window's, and its page is live all the same.
  const other = { sessionId: "other", cwd: beside("billing") };
  execFileSync("git", ["clone", "--quiet", stage.folder, other.cwd], { env: stage.env });
  const harness = await connect("harness");
  await harness("session/open", { ...other, harness: "codex" });
  const { id: taskId } = await person("task/create", { ...other, objective: "Elsewhere" });
  await workbench.row("codex in billing").click();
  await button(await workbench.page("codex in billing"), "Open its task").click();
  const elsewhere = await workbench.page("Elsewhere");
  await person("task/pause", { taskId });
  await button(elsewhere, "Resume").waitFor();
}
