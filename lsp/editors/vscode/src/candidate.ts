// What the server says of a candidate, and which buttons that is worth. The server decides; these only hide buttons.

export interface Finding {
  id: string;
  check: string;
  rule: string;
  message: string;
  path: string | null;
  line: number | null;
  blocking: boolean;
  waivable: boolean;
  waived: boolean;
}

export interface Check {
  name: string;
  status: "passed" | "failed" | "error" | "pending" | "skipped";
  summary: string;
}

export interface Candidate {
  id: string;
  root: string;
  title: string;
  standing: string;
  seal: string;
  state: "pending" | "approved" | "applied" | "undone" | "rejected" | "superseded";
  verdict: "passed" | "blocked" | "error" | null;
  checks: Check[];
  findings: Finding[];
  relaxed: string[];
}

export interface ChangedFile {
  path: string;
  oldPath: string | null;
  notes: string[];
  added: number;
  removed: number;
}

export const isOpen = (candidate: Candidate) => candidate.state === "pending" || candidate.state === "approved";
export const isWaivable = (finding: Finding) => finding.blocking && finding.waivable && !finding.waived;

/** The verdict while a decision is due, then the decision. */
export const statusOf = (candidate: Candidate) =>
  candidate.state === "pending" ? (candidate.verdict ?? "unverified") : candidate.state;

export const placeOf = ({ path, line }: Finding) => [path, line].filter(Boolean).join(":");

export const OFFERS = {
  show: () => true,
  compare: () => true,
  approve: (candidate) => isOpen(candidate) && candidate.verdict === "passed",
  waive: (candidate) => isOpen(candidate) && candidate.findings.some(isWaivable),
  reject: isOpen,
  revise: isOpen,
  verify: isOpen,
  undo: (candidate) => candidate.state === "applied",
} satisfies Record<string, (candidate: Candidate) => boolean>;

export type Action = keyof typeof OFFERS;
