// Find the reviewagent program. Nothing in the open folder has a say: it may be a stranger's clone.
import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { workspace } from "vscode";

export function findProgram(): string {
  const chosen = workspace.getConfiguration("reviewagent").inspect<string>("path")?.globalValue;
  if (chosen) {
    const path = chosen.startsWith("~/") ? join(homedir(), chosen.slice(2)) : chosen;
    if (isAbsolute(path) && isProgram(path)) return path;
    throw new Error(`The setting reviewagent.path is not the absolute path of a program: ${chosen}`);
  }
  // An editor started from the desktop often lacks pipx's folder on its PATH.
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local/bin")];
  const found = folders
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, "reviewagent"))
    .find(isProgram);
  if (found) return found;
  throw new Error("reviewagent is not on PATH. Install it, or set reviewagent.path in your user settings.");
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
