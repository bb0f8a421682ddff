// The connection to `reviewagent lsp`, and its latest list of candidates.
import { homedir } from "node:os";
import { commands, EventEmitter, window, workspace } from "vscode";
import { ExecuteCommandRequest, LanguageClient, State } from "vscode-languageclient/node";
import type { Candidate, ChangedFile } from "./candidate";
import { findProgram } from "./program";
import { inert, reasonOf } from "./text";

export class Server {
  candidates: Candidate[] = [];
  stopped = false;
  private readonly changed = new EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly log = window.createOutputChannel("reviewagent", { log: true });
  private client?: LanguageClient;
  private starting = Promise.resolve();
  private refreshes = 0;

  restart(): Promise<void> {
    return (this.starting = this.starting.then(async () => {
      await this.stop();
      try {
        this.client = this.connect(findProgram());
        await this.client.start();
      } catch (error) {
        this.publish([], true);
        this.log.error(reasonOf(error));
        void window.showErrorMessage(reasonOf(error));
      }
    }));
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    // A server in mid-run needs time to stop its sandboxes.
    await client?.dispose(10_000).catch((error) => this.log.warn(reasonOf(error)));
  }

  find(id: string): Candidate | undefined {
    return this.candidates.find((candidate) => candidate.id === id);
  }

  async run(command: string, ...args: unknown[]): Promise<void> {
    await this.request(ExecuteCommandRequest.method, { command: `reviewagent.${command}`, arguments: args });
  }

  async files(id: string): Promise<ChangedFile[]> {
    return (await this.request<{ files: ChangedFile[] }>("reviewagent/files", { id })).files;
  }

  file(id: string, path: string, side: string): Promise<{ text: string | null; binary: boolean }> {
    return this.request("reviewagent/file", { id, path, side });
  }

  private async request<T>(method: string, params: object): Promise<T> {
    await this.starting;
    if (!this.client?.isRunning()) throw new Error('The server is not running. Run "reviewagent: Restart the Server".');
    return this.client.sendRequest<T>(method, params);
  }

  private connect(command: string): LanguageClient {
    const client = new LanguageClient(
      "reviewagent",
      // Not in the open folder, where a wrapper such as `python -m` would import the project's files.
      { command, args: ["lsp"], options: { cwd: homedir() } },
      {
        documentSelector: ["python", "diff"].map((language) => ({ scheme: "file", language })),
        initializationOptions: () => ({ ...settings(), notifyChanges: true }),
        synchronize: { configurationSection: "reviewagent" },
        outputChannel: this.log,
        middleware: {
          handleWorkDoneProgress(token, step, next) {
            if (step.kind === "begin") step.title = inert(step.title);
            step.message &&= inert(step.message);
            next(token, step);
          },
        },
      },
    );
    client.onNotification("reviewagent/changed", () => this.refresh());
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped) this.publish([], true);
      if (newState === State.Running) void this.refresh();
    });
    return client;
  }

  private async refresh(): Promise<void> {
    const turn = ++this.refreshes;
    try {
      const { candidates } = await this.request<{ candidates: Candidate[] }>("reviewagent/candidates", {});
      if (turn === this.refreshes) this.publish(candidates, false);
    } catch (error) {
      this.log.error(`Could not list the candidates: ${reasonOf(error)}`);
    }
  }

  private publish(candidates: Candidate[], stopped: boolean): void {
    this.candidates = candidates;
    this.stopped = stopped;
    void commands.executeCommand("setContext", "reviewagent.stopped", stopped);
    this.changed.fire();
  }
}

function settings(): object {
  const all = workspace.getConfiguration("reviewagent");
  return Object.fromEntries(["diagnostics", "debounceMs", "profile", "showDocuments"].map((key) => [key, all.get(key)]));
}
