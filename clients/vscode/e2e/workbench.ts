/** VS Code in a browser, as a person uses it. */

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { chromium, type Frame, type Locator, type Page } from "playwright-core";
import { eventually, PATIENCE_MS, stage } from "./stage";

export class Workbench {
  /** What the pages threw, and what their content policy stopped. */
  readonly faults: string[] = [];

  private constructor(readonly window: Page) {
    window.setDefaultTimeout(PATIENCE_MS);
    window.on("console", (message) => {
      const isOurs = message.location().url.includes("/dist/page.");
      if (message.type() === "error" && isOurs) this.faults.push(message.text());
    });
    window.on("pageerror", ({ stack = "" }) => {
      if (stack.includes("/dist/page.js")) this.faults.push(stack);
    });
  }

  static async open(): Promise<Workbench> {
    const browser = await chromium.launch({
      executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
      args: ["--disable-gpu", "--disable-lcd-text"],
    });
    const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
    const workbench = new Workbench(page);
    await page.goto(`${stage.address}/?folder=${stage.folder}`);
    await page
      .getByRole("tab", { name: /^Waypost/ })
      .first()
      .click();
    return workbench;
  }

  close = () => this.window.context().browser()?.close();

  status = (text: string | RegExp) =>
    this.window.locator(".statusbar-item[id*=waypost]").filter({ hasText: text });

  row = (text: string | RegExp) =>
    this.window.locator(".sidebar").getByRole("treeitem").filter({ hasText: text });

  task = (text: string) =>
    this.window.locator(".sidebar .pane").first().getByRole("treeitem").filter({ hasText: text });

  toast = (text: string | RegExp) =>
    this.window.locator(".notification-toast").filter({ hasText: text });

  tab = (name: string | RegExp) =>
    this.window.locator(".tabs-container .tab.active", { hasText: name });

  async command(title: string): Promise<void> {
    await this.window.locator(".part.titlebar").click({ position: { x: 300, y: 10 } });
    await this.window.keyboard.press("F1");
    await this.window.locator(".quick-input-box input").fill(`>${title}`);
    await this.pick(title);
  }

  async pick(text: string): Promise<void> {
    await this.window
      .locator(".quick-input-list .monaco-list-row", { hasText: text })
      .first()
      .click();
  }

  /** The page that is in view and has this heading. A webview is two frames deep. */
  page(heading: string): Promise<Frame> {
    return eventually(async () => {
      for (const frame of this.window
        .frames()
        .filter((frame) => frame.parentFrame()?.parentFrame())) {
        const found = frame.getByRole("heading", { level: 1, name: heading });
        if (await found.isVisible().catch(() => false)) return frame;
      }
      return undefined;
    });
  }

  async theme(name: string): Promise<void> {
    await this.command("Preferences: Color Theme");
    await this.window.getByPlaceholder(/Select Color Theme/).fill(name);
    await this.pick(name);
  }

  async picture(name: string, tidy = true): Promise<void> {
    const folder = process.env.SCREENSHOTS;
    if (!folder) return;
    if (tidy && (await this.window.locator(".notification-toast").count())) {
      await this.command("Notifications: Clear All Notifications");
    }
    await this.window.mouse.move(300, 5);
    await this.window.waitForTimeout(800);
    await this.window.screenshot({ path: join(folder, `${name}.png`) });
  }
}

export const button = (within: Frame | Locator, name: string | RegExp) =>
  within.getByRole("button", { name, exact: true });

export const node = (page: Frame, name: string | RegExp) => page.getByRole("option", { name });
