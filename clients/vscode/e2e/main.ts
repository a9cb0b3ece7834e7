/** Usage: main.ts SCENARIO STAGE, as tests/e2e/test_vscode.py runs it. */

import assert from "node:assert/strict";
import { conductor } from "./conductor";
import { firstRun } from "./first-run";
import { lifecycle } from "./lifecycle";
import { sessions } from "./sessions";
import { Workbench } from "./workbench";

const SCENARIOS = { firstRun, lifecycle, sessions, conductor };

async function main(): Promise<void> {
  const workbench = await Workbench.open();
  try {
    await SCENARIOS[process.argv[2] as keyof typeof SCENARIOS](workbench);
    assert.deepEqual(workbench.faults, []);
  } catch (error) {
    await workbench.picture(`failure-${process.argv[2] ?? ""}`, false);
    console.error(workbench.faults);
    throw error;
  } finally {
    await workbench.close();
  }
}

main().then(
  () => process.exit(0),
  (error: unknown) => {
    console.error(error);
    process.exit(1);
  },
);
