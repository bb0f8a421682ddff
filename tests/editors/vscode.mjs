// What a person does in VS Code, step by step. test_vscode.py sets the scene and checks the outcome.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

// Unlike import, require honours NODE_PATH.
const { chromium } = createRequire(import.meta.url)("playwright-core");
const [address, root, scratch, task] = process.argv.slice(2);

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
const page = await browser.newPage({ viewport: { width: 1600, height: 520 } });
page.setDefaultTimeout(120_000);
await page.route((url) => url.origin !== address, (route) => route.abort());

const config = () => readFileSync(`${root}/src/relay/config.py`, "utf8");
const row = (text) => page.locator(".sidebar .monaco-list-row", { hasText: text }).first();
const toast = (text) => page.locator(".notification-toast", { hasText: text });
const status = (text) => page.locator(".statusbar-item", { hasText: text }).first();
const tab = (text) => page.locator(".tab.active", { hasText: text });
const button = (name) => page.locator(".editor-actions").getByRole("button", { name, exact: true });
const code = (text) => page.locator(".editor-instance .view-line", { hasText: text }).first();
const box = page.locator(".quick-input-widget");

async function step(name, actions) {
  console.log(name);
  await actions();
  await page.screenshot({ path: `${scratch}/${name.replaceAll(" ", "-")}.png` });
}

async function command(title) {
  await page.keyboard.press("F1");
  await box.locator("input[type=text]").fill(`>${title}`);
  await box.locator(".monaco-list-row", { hasText: title }).first().click();
}

async function answer(title, text) {
  await box.getByText(title).first().waitFor();
  await box.locator("input[type=text]").fill(text);
  await page.keyboard.press("Enter");
}

async function rowButton(text, name) {
  await row(text).hover();
  await row(text).getByRole("button", { name }).click();
}

async function compare(name) {
  // The list reuses its elements, so a click during a refresh can land on another row.
  for (let tries = 0; tries < 10; tries++) {
    await row(new RegExp(`^src/relay/${name}`)).click();
    if (await tab(`${name} (`).waitFor({ timeout: 10_000 }).then(() => true, () => false)) return;
  }
  assert.fail(`${name} did not open side by side`);
}

async function open(path) {
  await page.keyboard.press("F1");
  await box.locator("input[type=text]").fill(path);
  await box.locator(".monaco-list-row", { hasText: path.split("/").at(-1) }).first().click();
}

try {
  await step("a finding is underlined", async () => {
    await page.goto(`${address}/?folder=${encodeURIComponent(root)}`);
    await page.locator(".explorer-item", { hasText: "pyproject.toml" }).waitFor();
    await open("src/relay/config.py");
    await page.locator(".squiggly-error, .squiggly-warning").first().waitFor();
    await status("reviewagent").click();
    await page.getByText("No candidates yet").waitFor();
  });

  await step("its quick fix becomes a candidate", async () => {
    await command("Problems: Focus on Problems View");
    // bandit's finding comes first, and then semgrep's, which has the fix.
    await page.locator(".markers-panel .monaco-list-row", { hasText: "This YAML loader" }).waitFor();
    await page.keyboard.press("Control+j");
    await code("yaml.load").getByText("Loader").first().click();
    await page.keyboard.press("Control+.");
    await page.locator(".action-widget .monaco-list-row", { hasText: "own fix" }).first().waitFor();
    await page.keyboard.press("Enter");
    await tab(".diff").waitFor();
    await status("reviewagent: 1 passed").waitFor();
    await button("Approve").waitFor();
  });

  await step("a candidate from the command line shows up", async () => {
    const review = () => execFileSync("reviewagent", ["review", "../insecure.patch"], { cwd: root, stdio: "pipe" });
    assert.throws(review, { status: 1 });
    await status("reviewagent: 1 blocked, 1 passed").waitFor();
    await row("routing.py:9").waitFor();
    await compare("routing.py");
    await button("Approve").waitFor({ state: "detached" });
    await button("Reject").waitFor();
  });

  await step("side by side", async () => {
    await command("Notifications: Clear All Notifications");
    const sash = await page.locator(".part.sidebar").boundingBox();
    await page.mouse.move(sash.x + sash.width, 300);
    await page.mouse.down();
    await page.mouse.move(430, 300);
    await page.mouse.up();
    await compare("config.py");
    await button("Approve").waitFor();
    await page.locator(".monaco-diff-editor .char-insert").first().waitFor();
    await page.mouse.move(900, 500);
  });

  await step("not now means no", async () => {
    await button("Approve").click();
    await toast("Approve and apply").getByRole("button", { name: "Not now" }).click();
    await toast("Not now").waitFor({ state: "detached" });
    assert.match(config(), /yaml\.Loader/);
  });

  await step("approve writes the file", async () => {
    await button("Approve").click();
    await toast("Not now").getByRole("button", { name: "Approve and apply" }).click();
    await row(/applied · /).waitFor();
    assert.match(config(), /safe_load|SafeLoader/);
    await open("src/relay/config.py");
    await code(/safe_load|SafeLoader/).waitFor();
    await page.locator(".squiggly-error, .squiggly-warning").first().waitFor({ state: "detached" });
  });

  await step("undo takes it back", async () => {
    await rowButton(/applied · /, "Undo");
    await row(/undone · /).waitFor();
    await code("yaml.Loader").waitFor();
  });

  await step("waive with a reason", async () => {
    await rowButton("routing.py:9", "Waive a Finding");
    await answer("Why waive", "Routes come from our own staff");
    await toast("Not now").getByRole("button", { name: /^Waive/ }).click();
    await status("reviewagent: 1 passed").waitFor();
  });

  await step("reject", async () => {
    await compare("routing.py");
    await button("Approve").waitFor();
    await button("Reject").click();
    await row(/rejected · /).waitFor();
  });

  await step("review a branch", async () => {
    await command("reviewagent: Review a Change");
    await box.locator(".monaco-list-row", { hasText: "A branch" }).click();
    await answer("Review which branch", "wording");
    await status("reviewagent: 1 passed").waitFor();
    await tab(".diff").waitFor();
    await button("Approve").waitFor();
    await command("reviewagent: Compare Side by Side");
    await answer("Compare which file", "README");
    await tab("file 2 of 2").waitFor();
    await command("reviewagent: Reject");
    await status("reviewagent: 1 passed").waitFor({ state: "detached" });
  });

  await step("a task stays text", async () => {
    await open("src/relay/config.py");
    await code("import yaml").click({ clickCount: 3 });
    await command("reviewagent: Describe a Task");
    await answer("What should the agent do", task);
    await status("reviewagent: 1 passed").waitFor();
    await rowButton("Say [hello]", "Approve and Apply");
    await toast("Not now").filter({ hasText: "Say [hello]" }).waitFor();
    assert.equal(await page.locator(".notification-list-item-message a, .codicon-zap").count(), 0);
  });
} catch (error) {
  await page.screenshot({ path: `${scratch}/failure.png` });
  console.error(`The screen is in ${scratch}/failure.png`);
  throw error;
} finally {
  await browser.close();
}
