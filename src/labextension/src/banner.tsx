/** Above a notebook: the offer to recover lost variables, and word of cells that were never saved. */
import { ReactWidget } from '@jupyterlab/ui-components';
import React, { type ReactElement } from 'react';

import type { Run } from './answers';
import { recover, runCells } from './changes';
import type { Memory } from './memory';
import { Action } from './parts';
import type { Seen } from './returning';
import { counted, listed } from './words';

const ROW_HEIGHT = 30;
const MISSING_SHOWN = 3;

export class Banner extends ReactWidget {
  private _unsaved: Run[] = [];

  constructor(
    private readonly _memory: Memory,
    private readonly _showHistory: () => void
  ) {
    super();
    this.addClass('cg-Banner');
    this.hide();
    _memory.panel.contentHeader.addWidget(this);
    _memory.changed.connect(() => this._fit(), this);
  }

  /** A cell that was added after the last save has no place for its output to come back to. */
  async lookForUnsavedCells(seen: Seen): Promise<void> {
    const history = await this._memory.link.query<Run>('view', 'history');
    const sources = new Set(this._memory.cells.map(cell => cell.model.sharedModel.getSource()));
    const missed = history.filter(
      run =>
        run.frontend_cell_id !== null &&
        !this._memory.cellOf(run) &&
        !sources.has(run.code) &&
        !seen.settled.has(run.cell_id) &&
        Date.parse(run.milestones.allocated) > seen.savedAt
    );
    missed.forEach(run => seen.settled.add(run.cell_id));
    this._unsaved = [...new Map(missed.map(run => [run.frontend_cell_id, run])).values()];
    this._fit();
  }

  override dispose(): void {
    const { panel } = this._memory;
    super.dispose();
    if (!panel.isDisposed) {
      panel.contentHeader.fit();
    }
  }

  protected render(): ReactElement {
    return <>{this._rows()}</>;
  }

  /** The header lays its widgets out by their least height. */
  private _fit(): void {
    const height = this._rows().length * ROW_HEIGHT;
    if (this.node.style.minHeight !== `${height}px` && !this.isDisposed) {
      this.node.style.minHeight = `${height}px`;
      this.setHidden(height === 0);
      this._memory.panel.contentHeader.fit();
    }
    this.update();
  }

  private _rows(): ReactElement[] {
    const memory = this._memory;
    const lost = (memory.lost?.names ?? []).filter(name => name.state !== 'present');
    const missing = lost.filter(name => name.state === 'missing');
    const rows: [text: string, actions: Record<string, () => unknown>][] = [];
    if (lost.length > 0) {
      const names = listed(
        lost.map(name => name.name),
        lost.length,
        4
      );
      const offer = lost.length > missing.length;
      rows.push([
        `The kernel has lost ${counted(lost.length, 'variable')}: ${names}`,
        {
          ...(offer && { 'Recover variables': () => recover(memory.link) }),
          Dismiss: () => memory.dismissLoss()
        }
      ]);
    }
    for (const id of [...new Set(missing.map(name => name.cell_id))].slice(0, MISSING_SHOWN)) {
      const ofCell = missing.filter(name => name.cell_id === id);
      const cell = memory.cellOf(memory.makers.get(id ?? ''));
      rows.push([
        `${listed(ofCell.map(name => name.name))} cannot come back: ${ofCell[0]?.remark ?? ''}`,
        cell ? { 'Run this cell': () => runCells(memory, [cell]) } : {}
      ]);
    }
    if (this._unsaved.length > 0) {
      const dismiss = () => {
        this._unsaved = [];
        this._fit();
      };
      rows.push([
        `This notebook was saved without ${counted(this._unsaved.length, 'cell')} that ran later`,
        { 'Show the history': this._showHistory, Dismiss: dismiss }
      ]);
    }
    return rows.map(([text, actions], i) => (
      <div key={i} role="status" style={{ height: ROW_HEIGHT }}>
        <span title={text}>{text}</span>
        {Object.entries(actions).map(([label, act]) => (
          <Action key={label} label={label} onClick={() => void act()} />
        ))}
      </div>
    ));
  }
}
