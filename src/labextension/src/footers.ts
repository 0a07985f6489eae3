/** The quiet line under a cell, and the mark beside a stale one. Plain DOM: there can be hundreds. */
import type { CodeCell } from '@jupyterlab/cells';
import { Signal } from '@lumino/signaling';
import { type PanelLayout, Widget } from '@lumino/widgets';

import type { Run } from './answers';
import type { Memory } from './memory';
import type { Seen } from './returning';
import { duration, listed, secondsOf, size } from './words';

export interface FooterSettings {
  cellLine: boolean;
  slowSeconds: number;
  markStale: boolean;
}

export interface FooterActions {
  showRun: (run: Run) => void;
  undoFiles: (run: Run) => void;
  runCell: (cell: CodeCell) => void;
}

interface Remark {
  text: string;
  title?: string;
  isWarning?: boolean;
  button?: [label: string, action: 'showRun' | 'undoFiles' | 'runCell'];
}

function aboutPaths(verb: string, paths: string[], total: number): Remark[] {
  return paths.length > 0
    ? [{ text: `${verb} ${listed(paths, total)}`, title: listed(paths, total, paths.length) }]
    : [];
}

function aboutFiles(run: Run): Remark[] {
  const { overwritten = [], removed = [], losses = 0, totals } = run;
  const written = run.files_written.filter(path => !overwritten.includes(path));
  const unlisted = losses - overwritten.length - removed.length;
  const overwrites = overwritten.length + (removed.length > overwritten.length ? 0 : unlisted);
  const lost = [
    ...aboutPaths('overwrote', overwritten, overwrites),
    ...aboutPaths('deleted', removed, losses - overwrites)
  ];
  const last = lost.at(-1);
  if (last) {
    last.button = ['Undo', 'undoFiles'];
  }
  return [
    ...aboutPaths('read', run.files_read, totals.files_read),
    ...aboutPaths('wrote', written, totals.files_written - overwrites),
    ...(removed.length > 0 ? [] : aboutPaths('deleted', run.files_deleted, totals.files_deleted)),
    ...lost
  ];
}

function aboutRun(run: Run, slowSeconds: number): Remark[] {
  const seconds = secondsOf(run);
  const remarks = aboutFiles(run);
  if (run.cached_from) {
    remarks.unshift({ text: 'cached', title: 'Loaded from an earlier run with the same inputs' });
  }
  if (seconds !== null && (seconds >= slowSeconds || remarks.length > 0)) {
    const memory = run.peak_rss_kb === null ? '' : `, ${size(run.peak_rss_kb * 1024)}`;
    remarks.unshift({ text: duration(seconds) + memory, title: 'Time, and peak memory' });
  }
  return remarks;
}

export class Footers {
  private readonly _drawn = new Map<CodeCell, { key: string; widget: Widget }>();

  constructor(
    private readonly _memory: Memory,
    private readonly _seen: Seen,
    private readonly _settings: FooterSettings,
    private readonly _actions: FooterActions
  ) {
    const { content } = _memory.panel;
    _memory.changed.connect(() => this.draw(), this);
    // Moving a cell makes a new widget for it.
    content.model?.cells.changed.connect(() => _memory.update(), this);
  }

  draw(): void {
    for (const cell of this._drawn.keys()) {
      if (cell.isDisposed) {
        this._drawn.delete(cell);
      }
    }
    for (const cell of this._memory.cells) {
      const run = this._memory.latest.get(cell.model.id);
      const remarks = run && cell.model.executionState !== 'running' ? this._say(cell, run) : [];
      const key = JSON.stringify([run?.cell_id, remarks]);
      if (key === this._drawn.get(cell)?.key) {
        continue;
      }
      this._erase(cell);
      if (run && remarks.length > 0) {
        this._add(cell, run, remarks, key);
      }
    }
  }

  dispose(): void {
    [...this._drawn.keys()].forEach(cell => this._erase(cell));
    Signal.clearData(this);
  }

  private _staleReason(cell: CodeCell): string | undefined {
    return this._settings.markStale ? this._memory.staleReason(cell) : undefined;
  }

  private _say(cell: CodeCell, run: Run): Remark[] {
    const { cellLine, slowSeconds } = this._settings;
    const remarks = cellLine ? aboutRun(run, slowSeconds) : [];
    const isShown = cell.model.executionCount === run.execution_count;
    const isOtherCode = run.code !== cell.model.sharedModel.getSource();
    if (cellLine && run.has_outputs && isOtherCode && !isShown && this._seen.isAfterSave(run)) {
      remarks.push({ text: 'last ran with other code', button: ['Show', 'showRun'] });
    }
    const stale = this._staleReason(cell);
    if (stale) {
      remarks.push({ text: `stale: ${stale}`, isWarning: true });
    }
    const missing = (this._memory.lost?.names ?? [])
      .filter(name => name.state === 'missing' && name.cell_id === run.cell_id)
      .map(name => name.name);
    if (missing.length > 0) {
      const text = `${listed(missing)} cannot come back`;
      remarks.push({ text, isWarning: true, button: ['Run this cell', 'runCell'] });
    }
    return remarks;
  }

  private _add(cell: CodeCell, run: Run, remarks: Remark[], key: string): void {
    const widget = new Widget();
    const { node } = widget;
    widget.addClass('cg-CellLine');
    for (const { text, title, isWarning, button } of remarks) {
      const span = node.appendChild(document.createElement('span'));
      Object.assign(span, { textContent: text, title: title ?? '' });
      span.classList.toggle('cg-mod-warning', isWarning === true);
      if (button) {
        const [label, action] = button;
        const control = span.appendChild(document.createElement('button'));
        Object.assign(control, { textContent: label, className: 'cg-Link' });
        control.onclick = () =>
          action === 'runCell' ? this._actions.runCell(cell) : this._actions[action](run);
      }
    }
    // The notebook would take Enter and Space as its own shortcuts.
    node.dataset.lmSuppressShortcuts = 'true';
    const stale = this._staleReason(cell);
    if (stale) {
      const mark = node.appendChild(document.createElement('i'));
      Object.assign(mark, { className: 'cg-StaleMark', title: `Stale: ${stale}` });
    }
    this._drawn.set(cell, { key, widget });
    // A cell that has never been in view has no parts yet, and the line must come after them.
    void cell.ready.then(() => {
      if (!widget.isDisposed && !cell.isDisposed) {
        (cell.layout as PanelLayout).addWidget(widget);
      }
    });
  }

  private _erase(cell: CodeCell): void {
    this._drawn.get(cell)?.widget.dispose();
    this._drawn.delete(cell);
  }
}
