// The commands that act on one candidate. The server asks for the confirmation and enforces the gate.
import { Uri, window } from "vscode";
import { type Action, type Candidate, isWaivable, OFFERS, placeOf, statusOf } from "./candidate";
import { compare, comparedId } from "./comparison";
import { ask } from "./propose";
import type { Server } from "./server";
import { candidateAt, shownIn } from "./tabs";
import { inert } from "./text";
import { Row } from "./tree";

/** `from` is a row of the view, the URI under an editor's button, or nothing from the command palette. */
export async function act(server: Server, action: Action, from?: unknown): Promise<void> {
  const row = from instanceof Row ? from : undefined;
  const uri = row ? undefined : from instanceof Uri ? from : shownIn(window.tabGroups.activeTabGroup.activeTab);
  const candidate = row?.candidate ?? candidateAt(server, uri) ?? (await pick(server, action));
  if (!candidate) return;
  switch (action) {
    case "compare":
      return compare(server, candidate, row?.path);
    case "approve":
      // Without a seal, the server opens the diff before it asks.
      return server.run("approve", candidate.id, uri && comparedId(uri) ? candidate.seal : null);
    case "waive":
      return waive(server, candidate, row?.finding?.id);
    case "revise": {
      const task = await ask("What should the agent do differently?", "Keep the old function's name");
      return task ? server.run("fix", { task, revise: candidate.id }) : undefined;
    }
    default:
      return server.run(action, candidate.id);
  }
}

async function pick(server: Server, action: Action): Promise<Candidate | undefined> {
  const choices = server.candidates.filter(OFFERS[action]).map((candidate) => ({
    label: inert(candidate.title),
    description: `${statusOf(candidate)} · ${candidate.id}`,
    candidate,
  }));
  if (!choices.length) {
    void window.showInformationMessage(`There is no candidate to ${action}.`);
    return;
  }
  const title = `Choose the candidate to ${action}`;
  return (await window.showQuickPick(choices, { title, matchOnDescription: true }))?.candidate;
}

async function waive(server: Server, candidate: Candidate, findingId?: string): Promise<void> {
  const choices = candidate.findings.filter(isWaivable).map((finding) => ({
    label: inert(`${finding.check}/${finding.rule}`),
    description: inert(placeOf(finding)),
    detail: inert(finding.message),
    id: finding.id,
  }));
  if (!choices.length) throw new Error("This candidate has no finding that can be waived.");
  const chosen = findingId
    ? choices.filter(({ id }) => id === findingId)
    : await window.showQuickPick(choices, { title: "Waive which findings?", canPickMany: true });
  if (!chosen?.length) return;
  const reason = await ask(`Why waive ${chosen.map(({ label }) => label).join(", ")}?`, "The reason goes into the audit log");
  if (reason) await server.run("waive", candidate.id, chosen.map(({ id }) => id), reason);
}
