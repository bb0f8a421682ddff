import { commands, type ExtensionContext, window, workspace } from "vscode";
import { type Action, OFFERS } from "./candidate";
import { registerComparison } from "./comparison";
import { act } from "./decide";
import { review, rules, task } from "./propose";
import { Server } from "./server";
import { registerStatus } from "./status";
import { registerButtons } from "./tabs";
import { reasonOf } from "./text";
import { registerTree } from "./tree";

const server = new Server();

export function activate(context: ExtensionContext): Promise<void> {
  context.subscriptions.push(
    registerTree(server),
    ...registerStatus(server),
    registerComparison(server),
    ...registerButtons(server),
    ...Object.keys(OFFERS).map((action) => command(action, (from) => act(server, action as Action, from))),
    // An editor's title shows a command's words only if it has no icon.
    command("approveButton", (from) => act(server, "approve", from)),
    command("rejectButton", (from) => act(server, "reject", from)),
    command("task", () => task(server)),
    command("rules", () => rules(server)),
    command("review", () => review(server)),
    command("restart", () => server.restart()),
    workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("reviewagent.path") && server.restart()),
  );
  return server.restart();
}

export function deactivate(): Promise<void> {
  return server.stop();
}

// Under "ui", because the language client registers the server's own commands as `reviewagent.NAME`.
function command(name: string, run: (from?: unknown) => Promise<void>) {
  return commands.registerCommand(`reviewagent.ui.${name}`, (from) =>
    run(from).catch((error) => void window.showErrorMessage(reasonOf(error))),
  );
}
