// The view of candidates. Labels and tooltips are plain strings, never Markdown.
import { basename } from "node:path";
import { type Disposable, ThemeColor, ThemeIcon, TreeItem, TreeItemCollapsibleState, window } from "vscode";
import { type Candidate, type Check, type Finding, isOpen, isWaivable, OFFERS, placeOf, statusOf } from "./candidate";
import type { Server } from "./server";
import { inert } from "./text";

const icon = (name: string, color?: string) => new ThemeIcon(name, color ? new ThemeColor(color) : undefined);
const ICONS: Record<string, ThemeIcon> = {
  passed: icon("pass", "testing.iconPassed"),
  approved: icon("pass-filled", "testing.iconPassed"),
  blocked: icon("error", "testing.iconFailed"),
  failed: icon("error", "testing.iconFailed"),
  error: icon("warning", "list.warningForeground"),
  applied: icon("check-all"),
  undone: icon("discard"),
  rejected: icon("circle-slash"),
  superseded: icon("history"),
  waived: icon("law"),
  note: icon("info"),
  file: icon("diff"),
};

export class Row extends TreeItem {
  path?: string;
  finding?: Finding;

  constructor(
    readonly candidate: Candidate,
    kind: string,
    label: string,
    description: string,
  ) {
    super(inert(label));
    this.description = inert(description);
    this.tooltip = `${this.label}\n${this.description}`;
    this.iconPath = ICONS[kind] ?? icon("circle-large-outline");
    this.command = { title: "Open", command: `reviewagent.ui.${kind === "file" ? "compare" : "show"}`, arguments: [this] };
  }
}

function candidateRow(candidate: Candidate, withRoot: boolean): Row {
  const status = statusOf(candidate);
  const facts = [status, ...(withRoot ? [basename(candidate.root)] : []), candidate.id];
  const row = new Row(candidate, status, candidate.title, facts.join(" · "));
  // A new id lets it fold up once it is decided.
  row.id = `${candidate.root} ${candidate.id} ${isOpen(candidate) ? "open" : "decided"}`;
  row.tooltip += `\n${inert(candidate.standing)}`;
  row.collapsibleState = isOpen(candidate) ? TreeItemCollapsibleState.Expanded : TreeItemCollapsibleState.Collapsed;
  row.contextValue = Object.entries(OFFERS)
    .flatMap(([action, offered]) => (offered(candidate) ? action : []))
    .join(" ");
  return row;
}

function findingRow(candidate: Candidate, finding: Finding): Row {
  const kind = finding.waived ? "waived" : finding.blocking ? "blocked" : "note";
  const row = new Row(candidate, kind, finding.message, `${finding.check}/${finding.rule} ${placeOf(finding)}`);
  row.finding = finding;
  if (isOpen(candidate) && isWaivable(finding)) row.contextValue = "finding";
  return row;
}

function checkRow(candidate: Candidate, { name, status, summary }: Check): Row {
  const blocking = candidate.findings.filter((finding) => finding.check === name && finding.blocking);
  const waived = status === "failed" && blocking.length > 0 && blocking.every((finding) => finding.waived);
  return new Row(candidate, waived ? "waived" : status, name, `${summary || status}${waived ? ", waived" : ""}`);
}

async function detailRows(server: Server, { candidate, id }: Row): Promise<Row[]> {
  const files = (await server.files(candidate.id)).map(({ path, added, removed, notes }) =>
    Object.assign(new Row(candidate, "file", path, [`+${added} −${removed}`, ...notes].join(", ")), { path }),
  );
  // Advice is worked out only on demand, so it can stay pending for good.
  const checks = candidate.checks.filter(({ name, summary }) => name !== "advice" || summary);
  const rows = [
    ...files,
    ...candidate.relaxed.map((how) => new Row(candidate, "error", "Sandbox relaxed", how)),
    ...checks.map((check) => checkRow(candidate, check)),
    ...candidate.findings.map((finding) => findingRow(candidate, finding)),
  ];
  // With an id, a row stays selected and clickable across a refresh.
  return rows.map((row, index) => Object.assign(row, { id: `${id} ${index}` }));
}

export function registerTree(server: Server): Disposable {
  return window.registerTreeDataProvider<Row>("reviewagent.candidates", {
    onDidChangeTreeData: server.onDidChange,
    getTreeItem: (row) => row,
    getChildren(parent) {
      if (parent) return detailRows(server, parent);
      const withRoot = new Set(server.candidates.map(({ root }) => root)).size > 1;
      return [...server.candidates]
        .sort((a, b) => Number(isOpen(b)) - Number(isOpen(a)))
        .map((candidate) => candidateRow(candidate, withRoot));
    },
  });
}
