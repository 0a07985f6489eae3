/** What the record says of one open notebook, kept current while one kernel process serves it. */
import type { Cell, CodeCell } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { KernelMessage } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import type { Recovery, Run, StaleRun, Variable } from './answers';
import type { Link } from './link';
import { Pacer } from './pacer';
import { listed, messageOf } from './words';

/** How far back in a notebook's history a run is looked for. */
export const RUNS_SEARCHED = 1000;

export function isCode(cell: Cell): cell is CodeCell {
  return cell.model.type === 'code';
}

/** The cell record that an execute_reply carries. */
export function recordOf(message: KernelMessage.IMessage): Partial<Run> | undefined {
  return message.header.msg_type === 'execute_reply'
    ? (message.metadata.cellgate as Partial<Run> | undefined)
    : undefined;
}

export class Memory {
  /** The latest run of each cell, by the notebook's id for the cell. */
  latest = new Map<string, Run>();
  variables: Variable[] = [];
  /** Why the variables could not be listed. */
  problem: string | null = null;
  /** The reason, by the id of the run. */
  staleRuns = new Map<string, string>();
  /** The runs that made the variables, by their ids. */
  makers = new Map<string, Run>();
  /** What `recover` would do; null when nothing is lost, or the offer was dismissed. */
  lost: Recovery | null = null;

  readonly runsRead = new Signal<this, void>(this);
  readonly changed = new Signal<this, void>(this);

  private _mayHaveLost = true;
  private _surveyWaits = false;
  private readonly _formerIds = new Map<string, string>();
  private readonly _runReader = new Pacer(() => this._readRuns(), 5);
  private readonly _surveyor = new Pacer(() => this._survey(), 5, 60000);

  constructor(
    readonly panel: NotebookPanel,
    readonly link: Link
  ) {
    const { kernel } = link;
    kernel.iopubMessage.connect((_, message) => this._onPublished(message), this);
    kernel.anyMessage.connect((_, { msg }) => {
      const record = recordOf(msg);
      this._mayHaveLost ||= record?.state === 'worker_died' || Boolean(record?.reset);
    }, this);
    kernel.connectionStatusChanged.connect((_, status) => {
      if (status === 'connected') {
        this.update();
      }
    }, this);
    this._runReader.request();
  }

  get cells(): CodeCell[] {
    return this.panel.content.widgets.filter(isCode);
  }

  /** The notebook's cell that this was a run of, if it is still there. */
  cellOf(run: Run | undefined): CodeCell | undefined {
    const original = run?.replay_of ? this.makers.get(run.replay_of) : run;
    const id = original && this._presentId(original);
    return this.cells.find(cell => cell.model.id === id);
  }

  /** What a crashed cell used is not known, and running it again would lose the variables. */
  staleReason(cell: Cell): string | undefined {
    const run = this.latest.get(cell.model.id);
    return run && run.state !== 'worker_died' ? this.staleRuns.get(run.cell_id) : undefined;
  }

  /** Reads everything again soon: a cell has ended, or a file may have changed. */
  update(): void {
    this._runReader.request(100);
  }

  dismissLoss(): void {
    this.lost = null;
    this.changed.emit();
  }

  dispose(): void {
    this._runReader.dispose();
    this._surveyor.dispose();
    Signal.clearData(this);
  }

  private _onPublished(message: KernelMessage.IIOPubMessage): void {
    const parent = message.parent_header as Partial<KernelMessage.IHeader>;
    if (message.header.msg_type === 'execute_input') {
      this._runReader.request(300);
    } else if (
      (parent.msg_type === 'execute_request' || this._surveyWaits) &&
      (message as KernelMessage.IStatusMsg).content.execution_state === 'idle'
    ) {
      this.update();
    }
  }

  private _presentId({ frontend_cell_id: id }: Run): string {
    return this._formerIds.get(id ?? '') ?? id ?? '';
  }

  /** Before format 4.5 a notebook saves no ids, so a cell is known by code that it alone has. */
  private async _findFormerIds(): Promise<void> {
    if ((this.panel.model?.nbformatMinor ?? 5) >= 5) {
      return;
    }
    const present = new Set(this.cells.map(cell => cell.model.id));
    const holders = new Map<string, string | null>();
    for (const { model } of this.cells) {
      const code = model.sharedModel.getSource();
      holders.set(code, holders.has(code) ? null : model.id);
    }
    // Cells that an earlier page queued go on turning up, so later readings look at the latest.
    const count = this.latest.size > 0 ? RUNS_SEARCHED / 10 : RUNS_SEARCHED;
    for (const run of await this.link.query<Run>('view', 'history', `--last=${count}`)) {
      const [holder, id] = [holders.get(run.code), run.frontend_cell_id];
      if (holder && id && !present.has(id)) {
        this._formerIds.set(id, holder);
        holders.delete(run.code);
      }
    }
  }

  private async _readRuns(): Promise<void> {
    await this._findFormerIds();
    const ids = [...this.cells.map(cell => cell.model.id), ...this._formerIds.keys()];
    const newestFirst = await this.link.query<Run>('view', 'latest', '--', ...ids);
    this.latest = new Map(newestFirst.reverse().map(run => [this._presentId(run), run]));
    this.runsRead.emit();
    this.changed.emit();
    // The survey can cost more, so it waits while the kernel is busy, with a cell or anything else,
    // or the notebook is not shown.
    this._surveyWaits = this.link.kernel.status === 'busy';
    if (this.panel.isVisible && !this._surveyWaits) {
      this._surveyor.request(400);
    }
  }

  private async _survey(): Promise<void> {
    const { link } = this;
    this.problem = null;
    const variables = await link.query<Variable>('variables').catch((error: unknown) => {
      this.problem = messageOf(error);
      return [];
    });
    const lostCount = (list: Variable[]) => list.filter(variable => !variable.defined).length;
    if (this._mayHaveLost || this.lost || lostCount(variables) > lostCount(this.variables)) {
      const [plan] = await link.preview<Recovery>('recover');
      this._mayHaveLost = false;
      this.lost = plan?.names.some(name => name.state !== 'present') ? plan : null;
    }
    const shown = [...this.latest.values()].map(run => run.cell_id);
    const staleRuns = await link.query<StaleRun>('view', 'stale', ...shown);
    const made = [...variables, ...(this.lost?.names ?? [])];
    await this._learnMakers(made.map(thing => thing.cell_id));
    await this._learnMakers([...this.makers.values()].map(run => run.replay_of));
    this.variables = variables;
    this._markStale(staleRuns);
    this.changed.emit();
  }

  private async _learnMakers(ids: (string | null | undefined)[]): Promise<void> {
    for (const [id, run] of await this.link.runs(ids.filter(id => !this.makers.has(id ?? '')))) {
      this.makers.set(id, run);
    }
  }

  private _markStale(runs: StaleRun[]): void {
    const original = (id: string | null) => this.makers.get(id ?? '')?.replay_of ?? id ?? '';
    const stale = this.variables.filter(variable => variable.stale && variable.defined);
    this.staleRuns = new Map();
    for (const { cell_id } of stale) {
      const names = stale.filter(other => other.cell_id === cell_id).map(other => other.name);
      this.staleRuns.set(original(cell_id), `what went into ${listed(names)} has changed`);
    }
    for (const { cell_id, why } of runs) {
      this.staleRuns.set(cell_id, why.join(', '));
    }
  }
}
