/** Puts the extension's parts on each notebook whose kernel has the comm, and takes them off. */
import type { JupyterFrontEnd } from '@jupyterlab/application';
import { PathExt } from '@jupyterlab/coreutils';
import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import type { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import type { Session } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import type { Run } from './answers';
import { Banner } from './banner';
import { runCells, undoFiles } from './changes';
import { type FooterSettings, Footers } from './footers';
import type { Host } from './host';
import { hasComm, Link } from './link';
import { Memory } from './memory';
import { Returning, Seen } from './returning';
import { showRun } from './run';

export interface Settings extends FooterSettings {
  returnOutput: boolean;
}

interface Attached {
  host: Host;
  memory: Memory;
  parts: { dispose: () => void }[];
}

export class Notebooks {
  readonly settings: Settings = {
    returnOutput: true,
    cellLine: true,
    slowSeconds: 1,
    markStale: true
  };
  /** The current notebook is another, or the record says something new. */
  readonly changed = new Signal<this, void>(this);

  private readonly _attached = new Map<NotebookPanel, Attached>();
  /** Two views of one notebook share it, so that only one of them puts a run back. */
  private readonly _seen = new WeakMap<NotebookPanel['context'], Seen>();
  private _spare: Link | null = null;

  constructor(
    private readonly _app: JupyterFrontEnd,
    private readonly _tracker: INotebookTracker,
    private readonly _rendermime: IRenderMimeRegistry,
    private readonly _showHistory: () => void
  ) {
    _tracker.forEach(panel => void this._watch(panel));
    _tracker.widgetAdded.connect((_, panel) => void this._watch(panel));
    _tracker.currentChanged.connect(() => {
      this.current?.memory?.update();
      this.changed.emit();
    });
    // Either may mean that an input was edited.
    _app.serviceManager.contents.fileChanged.connect(() => this.current?.memory?.update());
    window.addEventListener('focus', () => this.current?.memory?.update());
  }

  get current(): Host | null {
    const panel = this._tracker.currentWidget;
    return (panel && this._attached.get(panel)?.host) ?? null;
  }

  update(): void {
    this._attached.forEach(({ memory }) => memory.update());
  }

  /** Of the running cellgate kernels, the one whose notebook is nearest to a file of the server's. */
  sessionNear(path: string): Session.IModel | undefined {
    const { sessions, kernelspecs } = this._app.serviceManager;
    const climbs = (session: Session.IModel) =>
      PathExt.relative(`/${PathExt.dirname(session.path)}`, `/${path}`).split('../').length;
    return [...sessions.running()]
      .filter(session => hasComm(kernelspecs.specs?.kernelspecs[session.kernel?.name ?? '']))
      .sort((one, other) => climbs(one) - climbs(other))[0];
  }

  /** Notebook 7's file browser has no notebook on its page, so it has a connection of its own. */
  async withHostNear(path: string, use: (host: Host) => Promise<void>): Promise<void> {
    const session = this.sessionNear(path);
    const hosts = [this.current, ...[...this._attached.values()].map(({ host }) => host)];
    const folder = PathExt.dirname(session?.path ?? '');
    const open = hosts.find(
      host => host?.memory && PathExt.dirname(host.memory.panel.context.path) === folder
    );
    if (open) {
      await use(open);
    } else if (session?.kernel) {
      const { kernels } = this._app.serviceManager;
      if (this._spare?.kernel.id !== session.kernel.id || this._spare.kernel.isDisposed) {
        this._spare?.kernel.dispose();
        const kernel = kernels.connectTo({ model: session.kernel, handleComms: false });
        this._spare = new Link(kernel, session.path);
      }
      await use(this._hostFor(this._spare, null));
    }
  }

  private async _watch(panel: NotebookPanel): Promise<void> {
    const { context, sessionContext } = panel;
    await Promise.all([context.ready, this._app.serviceManager.kernelspecs.ready]);
    const savedAt = Date.parse(context.contentsModel?.last_modified ?? '');
    const seen = this._seen.get(context) ?? new Seen(savedAt);
    this._seen.set(context, seen);
    let isRestarting = false;
    sessionContext.kernelChanged.connect(() => this._attach(panel, seen));
    sessionContext.statusChanged.connect((_, status) => {
      if (status === 'restarting' || status === 'autorestarting' || status === 'dead') {
        isRestarting = true;
        this._detach(panel);
      } else if (isRestarting && status === 'idle') {
        isRestarting = false;
        this._attach(panel, seen);
      }
    });
    panel.disposed.connect(() => this._detach(panel));
    this._attach(panel, seen);
  }

  private _attach(panel: NotebookPanel, seen: Seen): void {
    this._detach(panel);
    const kernel = panel.isDisposed ? null : panel.sessionContext.session?.kernel;
    if (!kernel || !hasComm(this._app.serviceManager.kernelspecs.specs?.kernelspecs[kernel.name])) {
      return;
    }
    const link = new Link(kernel, panel.context.localPath);
    const memory = new Memory(panel, link);
    const host = this._hostFor(link, memory);
    const banner = new Banner(memory, this._showHistory);
    const returning = new Returning(memory, seen, () => this.settings.returnOutput);
    const footers = new Footers(memory, seen, this.settings, {
      showRun: run => void showRun(host, run),
      undoFiles: run => void undoFiles(link, run),
      runCell: cell => void runCells(memory, [cell])
    });
    this._attached.set(panel, { host, memory, parts: [footers, returning, banner, memory] });
    memory.changed.connect(() => this.changed.emit());
    const lookOnce = () => {
      memory.runsRead.disconnect(lookOnce);
      banner.lookForUnsavedCells(seen).catch(console.debug);
    };
    memory.runsRead.connect(lookOnce);
    this.changed.emit();
  }

  private _detach(panel: NotebookPanel): void {
    this._attached.get(panel)?.parts.forEach(part => part.dispose());
    if (this._attached.delete(panel)) {
      this.changed.emit();
    }
  }

  private _hostFor(link: Link, memory: Memory | null): Host {
    const open = async (path: string | null): Promise<boolean> => {
      const served = path && (await link.toServer(path));
      const { commands, serviceManager } = this._app;
      if (
        !served ||
        !(await serviceManager.contents.get(served, { content: false }).catch(() => null))
      ) {
        return false;
      }
      await commands.execute('docmanager:open', { path: served });
      return true;
    };
    const openCell = async (run: Run): Promise<boolean> => {
      const isHere = memory?.cellOf(run) !== undefined;
      if (!isHere && !(run.frontend_cell_id && (await open(run.notebook)))) {
        return false;
      }
      const panel = isHere ? memory.panel : this._tracker.currentWidget;
      await panel?.context.ready;
      const cell = isHere
        ? memory.cellOf(run)
        : panel?.content.widgets.find(each => each.model.id === run.frontend_cell_id);
      if (panel && cell) {
        this._app.shell.activateById(panel.id);
        panel.content.activeCellIndex = panel.content.widgets.indexOf(cell);
        await panel.content.scrollToCell(cell);
      }
      return cell !== undefined;
    };
    return { link, memory, rendermime: this._rendermime, openCell, openFile: open };
  }
}
