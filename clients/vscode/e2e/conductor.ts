import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { StepInput } from "../src/protocol";
import { beside, connect, eventually, stage, write } from "./stage";
import { button, node, type Workbench } from "./workbench";

const OBJECTIVE = "Round prices to whole cents";
const MODULES = "cart orders users stock tax search mail audit export admin auth billing".split(
  " ",
);
const STAGES = ["Model", "Queries", "Routes", "Tests", "Docs"];

/** Sixty steps: twelve tracks of five that start in waves, or one long line. */
const sixty = (inLine: boolean): StepInput[] =>
  MODULES.flatMap((name, track) =>
    STAGES.map((part, index) => ({
      id: `${name}-${index}`,
      title: `${part}: ${name}`,
      dependsOn: inLine
        ? undefined
        : index
          ? [`${name}-${index - 1}`]
          : track < 1
            ? []
            : track < 5
              ? ["cart-0"]
              : [
                  `${MODULES[track - 4] ?? ""}-4`,
                  ...(track % 3 ? [] : [`${MODULES[track - 5] ?? ""}-3`]),
                ],
    })),
  );

/** A drafted plan that Waypost conducts, steered by hand; then large graphs, and the board. */
export async function conductor(workbench: Workbench): Promise<void> {
  const person = await connect("human");
  const cwd = stage.folder;
  const gate = join(beside("gate"), "open");
  await workbench.window.getByText("No tasks here yet").waitFor();
  await workbench.status("Waypost").click();
  await button(await workbench.page("Board"), "New task").click();
  const form = await workbench.page("New task");
  await form.getByLabel("Objective").fill(OBJECTIVE);
  await form.getByLabel("Checks").fill("true");
  await form.getByLabel("My own steps").check();
  await form.getByText("Reviewer and budget").click();
  await form.getByLabel("Reviewer").fill("scripted");
  await button(form, "Draft from the objective").click();
  await button(form, "Move step 3 earlier").click();
  await form.getByLabel("Who does the work").selectOption("command");
  const agent = `echo On $WAYPOST_NODE; until [ -f ${gate} ]; do sleep 0.1; done; echo Did $WAYPOST_NODE >> notes.txt`;
  await form.getByLabel("Command", { exact: true }).fill(agent);
  await workbench.picture("draft");
  await button(form, "Create and run").click();

  const page = await workbench.page(OBJECTIVE);
  await node(page, "Read the rate from settings, Running").waitFor();
  await page.getByRole("tab", { name: "Output" }).click();
  await page.locator(".output").getByText("On rate").waitFor();
  const { id: taskId } = await person("task/get", { cwd });
  const order = async () => (await person("task/get", { taskId })).nodes.map(({ id }) => id).join();
  await node(page, "Round to whole cents").click();
  await button(page, "Move earlier").click();
  await eventually(async () => (await order()) === "rate,round,docs");
  await button(page, "Edit step").click();
  await page.getByLabel("Title").fill("Round half up");
  await button(page, "Save").click();
  await node(page, "Round half up, Pending").waitFor();
  await page.getByLabel("New invariant").fill("Money is an integer of cents");
  await button(page, "Add invariant").click();
  await page.getByRole("listitem").getByText("Money is an integer of cents").waitFor();
  await button(page, "Preview").click();
  await page.locator(".added", { hasText: "Round the tax too" }).waitFor();
  await workbench.picture("replan");
  await button(page, "Apply").click();
  await eventually(async () => (await order()) === "rate,round,tax");

  await button(page, "Pause").click();
  await button(page, "Resume").waitFor();
  await person("task/resume", { taskId, maxSteps: 2 });
  writeFileSync(gate, "");
  const halt = page.getByRole("region", { name: "Budget reached" });
  await halt.getByLabel("Steps").fill("5");
  await workbench.picture("halt");
  await button(halt, "Resume").click();
  await page.getByRole("status").filter({ hasText: "Complete" }).waitFor();

  for (const [objective, inLine, passed] of [
    ["Port the services to the new ORM", false, 7],
    ["Split the monolith", true, 3],
  ] as const) {
    const steps = sixty(inLine);
    const session = { sessionId: objective, cwd, harness: inLine ? "codex" : "claude" };
    await person("session/prompt", { ...session, text: objective });
    const { id } = await person("task/create", {
      ...session,
      objective,
      checks: ["true"],
      plan: { steps },
    });
    for (const step of steps.slice(0, passed)) {
      write(`${objective} ${step.id ?? ""}`, "");
      await person("task/submitNode", { taskId: id, nodeId: step.id });
      await person("task/wait", { taskId: id });
    }
    await person("task/startNode", { taskId: id, nodeId: steps[passed]?.id });
    await workbench.task(objective).click();
    const large = await workbench.page(objective);
    await node(large, "Running").waitFor();
    assert.equal(await large.getByRole("option").count(), 60);
    await workbench.picture(inLine ? "sixty-in-line" : "sixty");
    await node(large, "Running").focus();
    await workbench.window.keyboard.press("End");
    await large.getByRole("heading", { name: "Docs: billing" }).waitFor();
  }

  await person("task/create", { cwd, objective: "Drop the legacy coupon table" });
  const planned = await person("task/create", {
    cwd,
    objective: "Add an audit log",
    planned: true,
  });
  const steps = ["Write entries", "Rotate files", "Query by user"].map((title) => ({ title }));
  await (
    await connect("agent")
  )("task/submitPlan", { taskId: planned.id, plan: { steps } });
  await workbench.command("Waypost: Open Board");
  const board = await workbench.page("Board");
  await board.getByRole("region", { name: "Needs you" }).getByText("Add an audit log").waitFor();
  await board.getByRole("region", { name: "Finished" }).getByText(OBJECTIVE).waitFor();
  await board.getByRole("img", { name: "7 of 60 steps passed" }).waitFor();
  await workbench.picture("board");
}
