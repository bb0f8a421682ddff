// Which candidate a tab shows, and so which buttons go above it.
import { basename } from "node:path";
import { commands, type Disposable, type Tab, TabInputText, TabInputTextDiff, type Uri, window } from "vscode";
import { type Candidate, OFFERS } from "./candidate";
import { comparedId } from "./comparison";
import type { Server } from "./server";

const DIFF_DOCUMENT = /\/reviewagent\/diffs\/([0-9a-f]+)(-[0-9a-f]+)?\.diff$/;

export function shownIn(tab?: Tab): Uri | undefined {
  if (tab?.input instanceof TabInputTextDiff) return tab.input.modified;
  return tab?.input instanceof TabInputText ? tab.input.uri : undefined;
}

export function candidateAt(server: Server, uri?: Uri): Candidate | undefined {
  const id = uri && (comparedId(uri) ?? DIFF_DOCUMENT.exec(uri.path)?.[1]);
  return id ? server.find(id) : undefined;
}

export function registerButtons(server: Server): Disposable[] {
  const update = () => {
    const uris = window.tabGroups.all.flatMap((group) => group.tabs.flatMap((tab) => shownIn(tab) ?? []));
    for (const action of ["approve", "reject", "compare"] as const) {
      const offering = uris.filter((uri) => {
        const candidate = candidateAt(server, uri);
        return candidate && OFFERS[action](candidate);
      });
      // A file goes by its name, because a remote window knows it under another URI.
      const names = offering.map((uri) => (comparedId(uri) ? uri.toString() : basename(uri.path)));
      void commands.executeCommand("setContext", `reviewagent.offers.${action}`, names);
    }
  };
  return [server.onDidChange(update), window.tabGroups.onDidChangeTabs(update)];
}
