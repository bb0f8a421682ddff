// Ask what to propose or review, and hand it to the server.
import { Uri, window, workspace } from "vscode";
import type { Server } from "./server";

/** The answer, or undefined if the box was dismissed. A blank answer is not accepted. */
export async function ask(title: string, placeHolder: string): Promise<string | undefined> {
  const validateInput = (text: string) => (text.trim() ? undefined : "Type something, or press Escape.");
  return (await window.showInputBox({ title, placeHolder, validateInput, ignoreFocusOut: true }))?.trim();
}

/** The active Python file, or else a folder. It tells the server which repository is meant. */
async function place(): Promise<string | undefined> {
  const document = window.activeTextEditor?.document;
  const folders = workspace.workspaceFolders ?? [];
  if (document?.uri.scheme === "file" && document.languageId === "python") return document.uri.toString();
  if (!folders.length) throw new Error("Open a folder of a git repository first.");
  return (folders.length === 1 ? folders[0] : await window.showWorkspaceFolderPick())?.uri.toString();
}

export async function task(server: Server): Promise<void> {
  const editor = window.activeTextEditor;
  const uri = await place();
  if (!uri) return;
  const selection = editor?.document.uri.toString() === uri && !editor.selection.isEmpty ? editor.selection : undefined;
  const task = await ask(`What should the agent do${selection ? " with the selection" : ""}?`, "Reject expired coupons");
  const range = selection && { start: selection.start, end: selection.end };
  if (task) await server.run("fix", { task, uri, range });
}

export async function rules(server: Server): Promise<void> {
  const uri = await place();
  // The whole folder: one file's fixes are a code action.
  const folder = uri && workspace.getWorkspaceFolder(Uri.parse(uri));
  if (uri) await server.run("fix", { rules: true, uri: folder ? folder.uri.toString() : uri });
}

const SOURCES: Record<string, () => Promise<object | undefined>> = {
  "A patch file...": async () => {
    const files = await window.showOpenDialog({ title: "Review a patch", openLabel: "Review" });
    return files && { patch: files[0].fsPath };
  },
  "A branch...": async () => {
    const branch = await ask("Review which branch?", "origin/feature");
    return branch ? { branch } : undefined;
  },
  "The staged changes": async () => ({ staged: true }),
  "The working tree": async () => ({ workingTree: true }),
};

export async function review(server: Server): Promise<void> {
  const uri = await place();
  const choice = uri && (await window.showQuickPick(Object.keys(SOURCES), { title: "Review what?" }));
  const source = choice && (await SOURCES[choice]());
  if (source) await server.run("review", { ...source, uri });
}
