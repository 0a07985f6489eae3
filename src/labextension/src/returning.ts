/**
 * Output that comes back by itself.
 *
 * A run is settled once this page has shown it or has decided not to, and is never put back after
 * that. An unsettled run goes into its cell when the cell has the same code, and the saved file
 * cannot have the whole of it. A run that has not ended is followed, by reading it again.
 */
import type { CodeCell, ICodeCellModel } from '@jupyterlab/cells';
import { type IOutput, isStream } from '@jupyterlab/nbformat';
import { NotebookActions } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';

import type { Run, RunWithOutputs } from './answers';
import { isCode, type Memory, recordOf } from './memory';
import { Pacer } from './pacer';

const RUNS_AT_ONCE = 20;
/** The ledger has output a quarter of a second after it is published. */
const LEDGER_LAG_MS = 300;
const QUIET_POLL_MS = 3000;
const CLEARED_KEY = 'cellgate:cleared';
const CLEARED_KEPT = 200;

/** The runs that were cleared before they had ended. A saved notebook cannot say so. */
function clearedRuns(): string[] {
  return localStorage.getItem(CLEARED_KEY)?.split(' ') ?? [];
}

function rememberCleared(run: Run | undefined): void {
  if (run?.state === 'running') {
    const others = clearedRuns().filter(id => id !== run.cell_id);
    localStorage.setItem(CLEARED_KEY, [...others, run.cell_id].slice(-CLEARED_KEPT).join(' '));
  }
}

/** What `after` has that `before` has not, and whether it only adds to it. */
function news(before: IOutput[], after: IOutput[]): { added: IOutput[]; onlyAdds: boolean } {
  const first = before.findIndex((old, i) => JSON.stringify(old) !== JSON.stringify(after[i]));
  if (first < 0) {
    return { added: after.slice(before.length), onlyAdds: true };
  }
  const [old, grown] = [before[first], after[first]];
  if (first === before.length - 1 && old && grown && isStream(old) && isStream(grown)) {
    const [start, text] = [old.text as string, grown.text as string];
    if (old.name === grown.name && text.startsWith(start)) {
      const rest = { ...grown, text: text.slice(start.length) };
      return { added: [rest, ...after.slice(first + 1)], onlyAdds: true };
    }
  }
  return { added: after.slice(first), onlyAdds: false };
}

interface Followed {
  model: ICodeCellModel;
  /** The outputs as they were last read; null before the first time. */
  shown: IOutput[] | null;
}

/** What lasts as long as the page, through restarts and changes of kernel. */
export class Seen {
  readonly settled = new Set<string>();
  /** Cells that were running while the connection was down, so that messages may be missing. */
  readonly cutOff = new Set<string>();
  /** Cells that the user has cleared since the runs were last read. */
  readonly cleared = new Set<string>();

  /** `savedAt` is when the file that the page loaded was written, by the server's clock. */
  constructor(readonly savedAt: number) {}

  isAfterSave({ state, milestones }: Run): boolean {
    const end = milestones.finished ?? milestones.allocated;
    return state === 'running' || Date.parse(end) > this.savedAt;
  }
}

export class Returning {
  private readonly _followed = new Map<string, Followed>();
  private readonly _reader = new Pacer(() => this._read(), 3);
  private _lastOutput = 0;

  constructor(
    private readonly _memory: Memory,
    private readonly _seen: Seen,
    isWanted: () => boolean
  ) {
    const { kernel } = _memory.link;
    const notebook = _memory.panel.content;
    _memory.runsRead.connect(() => {
      if (isWanted()) {
        _memory.cells.forEach(cell => this._consider(cell));
      }
      _seen.cleared.clear();
      this._reader.request();
    }, this);
    kernel.anyMessage.connect((_, { msg }) => {
      const record = recordOf(msg);
      if (record?.cell_id && !_seen.cutOff.has(record.frontend_cell_id ?? '')) {
        _seen.settled.add(record.cell_id);
      }
    }, this);
    kernel.iopubMessage.connect(() => {
      this._lastOutput = performance.now();
      if (this._followed.size > 0) {
        this._reader.request(LEDGER_LAG_MS);
      }
    }, this);
    kernel.connectionStatusChanged.connect(() => {
      for (const { model } of _memory.cells) {
        if (model.executionState === 'running' && !this._runFollowedIn(model)) {
          _seen.cutOff.add(model.id);
        }
      }
    }, this);
    NotebookActions.executionScheduled.connect((_, { notebook: where, cell }) => {
      if (where === notebook && isCode(cell)) {
        this._followed.delete(this._runFollowedIn(cell.model) ?? '');
        _seen.settled.add(_memory.latest.get(cell.model.id)?.cell_id ?? '');
        _seen.cutOff.delete(cell.model.id);
      }
    }, this);
    NotebookActions.outputCleared.connect((_, { notebook: where, cell }) => {
      if (where === notebook && isCode(cell)) {
        this._onCleared(cell.model);
      }
    }, this);
  }

  dispose(): void {
    // The next kernel's reading takes these up again.
    for (const [id, { model }] of this._followed) {
      model.executionState = 'idle';
      this._seen.settled.delete(id);
    }
    this._followed.clear();
    this._reader.dispose();
    Signal.clearData(this);
  }

  private _runFollowedIn(model: ICodeCellModel): string | undefined {
    return [...this._followed].find(([, followed]) => followed.model === model)?.[0];
  }

  private _onCleared(model: ICodeCellModel): void {
    const run = this._memory.latest.get(model.id);
    rememberCleared(run);
    if (run?.state !== 'running') {
      this._followed.delete(this._runFollowedIn(model) ?? '');
    }
    this._seen.cleared.add(model.id);
    this._seen.cutOff.delete(model.id);
    this._memory.update();
  }

  private _consider(cell: CodeCell): void {
    const { model } = cell;
    const { settled, cutOff, cleared } = this._seen;
    const run = this._memory.latest.get(model.id);
    if (!run || settled.has(run.cell_id)) {
      return;
    }
    const earlier = this._runFollowedIn(model);
    const wasCutOff = cutOff.has(model.id) && run.state !== 'running';
    if (model.executionState === 'running' && !earlier && !wasCutOff) {
      return; // this page sent it, and is getting its output
    }
    settled.add(run.cell_id);
    if (cleared.has(model.id)) {
      rememberCleared(run);
      return;
    }
    if (wasCutOff) {
      cutOff.delete(model.id);
      // It may be waiting for a reply that was lost.
      (cell.outputArea.future as typeof cell.outputArea.future | null)?.dispose();
    }
    // A cell that is saved while it runs has output and no number.
    const isCutShort = model.executionCount === null && model.outputs.length > 0;
    const isMissed = run.code === model.sharedModel.getSource() && this._seen.isAfterSave(run);
    const isMendable = isCutShort && run.code === model.sharedModel.getSource();
    if (run.has_outputs && (wasCutOff || isMissed || isMendable)) {
      this._followed.delete(earlier ?? '');
      this._followed.set(run.cell_id, { model, shown: null });
    }
  }

  private async _read(): Promise<void> {
    const { link } = this._memory;
    const ids = [...this._followed.keys()];
    const isLively = performance.now() - this._lastOutput < LEDGER_LAG_MS;
    for (let at = 0; at < ids.length; at += RUNS_AT_ONCE) {
      const some = ids.slice(at, at + RUNS_AT_ONCE);
      const { session_id } = await link.place();
      for (const run of await link.query<RunWithOutputs>('view', 'outputs', ...some)) {
        this._show(run, run.state === 'running' && run.session_id === session_id);
      }
    }
    if (this._followed.size > 0) {
      this._reader.request(isLively ? LEDGER_LAG_MS : QUIET_POLL_MS);
    }
  }

  private _show(run: RunWithOutputs, goesOn: boolean): void {
    const followed = this._followed.get(run.cell_id);
    if (!goesOn || followed?.model.isDisposed) {
      this._followed.delete(run.cell_id);
    }
    if (!followed || followed.model.isDisposed) {
      return;
    }
    const { model, shown } = followed;
    const wasCleared = clearedRuns().includes(run.cell_id);
    const { added, onlyAdds } = news(shown ?? (wasCleared ? run.outputs : []), run.outputs);
    const startsOver = !wasCleared && (shown === null || !onlyAdds);
    followed.shown = run.outputs;
    // The cell keeps the trust that it has, unless the ledger came from elsewhere.
    model.trusted &&= run.trusted;
    if (startsOver) {
      model.outputs.clear();
    }
    for (const output of startsOver ? run.outputs : added) {
      model.outputs.add(output);
    }
    model.executionCount = goesOn ? null : run.execution_count;
    model.executionState = goesOn ? 'running' : 'idle';
  }
}
