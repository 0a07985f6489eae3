/** The plugin: its commands, its panel and its settings. */
import type { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { IFileBrowserFactory } from '@jupyterlab/filebrowser';
import { INotebookTracker } from '@jupyterlab/notebook';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { historyIcon } from '@jupyterlab/ui-components';

import type { Run } from './answers';
import {
  recover,
  refresh,
  reproduce,
  restore,
  rewind,
  runStaleCells,
  undoFiles,
  writeReport
} from './changes';
import type { Host } from './host';
import { showLineage, showWhy } from './lineage';
import type { Memory } from './memory';
import { Notebooks } from './notebooks';
import { Panel, type Tab, TABS } from './panel';
import { showRun } from './run';
import { showVersions } from './versions';
import { cellName } from './words';

const ID = 'cellgate:plugin';

type Add = (id: string, label: string, prepare: () => (() => unknown) | null | undefined) => void;

function addNotebookCommands(add: Add, notebooks: Notebooks): void {
  const onNotebook = (act: (host: Host, memory: Memory) => unknown) => () => {
    const host = notebooks.current;
    const memory = host?.memory;
    return memory && (() => act(host, memory));
  };
  const onRun =
    (act: (host: Host, run: Run) => unknown, fits: (run: Run) => boolean = () => true) =>
    () => {
      const host = notebooks.current;
      const run = host?.memory?.latest.get(host.memory.panel.content.activeCell?.model.id ?? '');
      return host && run && fits(run) ? () => act(host, run) : null;
    };
  add(
    'undo',
    'Undo the Latest Cell’s Changes…',
    onNotebook(({ link }) => rewind(link, 'undo'))
  );
  add(
    'redo',
    'Redo the Undone Changes…',
    onNotebook(({ link }) => rewind(link, 'redo'))
  );
  add(
    'recover',
    'Recover Variables…',
    onNotebook(({ link }) => recover(link))
  );
  add(
    'run-stale',
    'Run Stale Cells…',
    onNotebook((_, memory) => runStaleCells(memory))
  );
  add(
    'refresh-all',
    'Refresh Stale Files…',
    onNotebook(({ link }) => refresh(link))
  );
  add('report', 'Write a Report of the Record…', onNotebook(writeReport));
  add('show-run', 'Show This Cell’s Latest Run', onRun(showRun));
  add(
    'why-cell',
    'Why: What Went into This Cell',
    onRun((host, run) => showWhy(host, cellName(run), [run.cell_id]))
  );
  add(
    'go-back',
    'Go Back to Before This Cell…',
    onRun(({ link }, run) => rewind(link, 'undo', run))
  );
  add(
    'undo-files',
    'Restore What This Cell Overwrote or Deleted…',
    onRun(
      ({ link }, run) => undoFiles(link, run),
      run => Boolean(run.losses)
    )
  );
}

function addFileCommands(add: Add, notebooks: Notebooks, browsers: IFileBrowserFactory): void {
  const onFile = (act: (host: Host, path: string) => Promise<void>) => () => {
    const [file, another] = browsers.tracker.currentWidget?.selectedItems() ?? [];
    if (!file || another || !notebooks.sessionNear(file.path)) {
      return null;
    }
    return () =>
      notebooks.withHostNear(file.path, async host =>
        act(host, await host.link.fromServer(file.path))
      );
  };
  add('versions', 'Versions', onFile(showVersions));
  add(
    'restore',
    'Restore…',
    onFile(({ link }, path) => restore(link, [path]))
  );
  add('why', 'Why: What Went into It', onFile(showLineage));
  add(
    'refresh',
    'Refresh…',
    onFile(({ link }, path) => refresh(link, path))
  );
  add(
    'reproduce',
    'Reproduce…',
    onFile(({ link }, path) => reproduce(link, path))
  );
}

function activate(
  app: JupyterFrontEnd,
  tracker: INotebookTracker,
  rendermime: IRenderMimeRegistry,
  palette: ICommandPalette | null,
  browsers: IFileBrowserFactory | null,
  registry: ISettingRegistry | null
): void {
  const panel: Panel = new Panel(() => notebooks.current);
  const show = (tab: Tab) => {
    panel.choose(tab);
    app.shell.activateById(panel.id);
  };
  const notebooks = new Notebooks(app, tracker, rendermime, () => show('History'));
  Object.assign(panel.title, { icon: historyIcon, caption: 'History (cellgate)' });
  // Someone who never uses a cellgate kernel never sees the panel.
  notebooks.changed.connect(() => {
    if (notebooks.current && !panel.parent) {
      app.shell.add(panel, 'right', { rank: 50 });
    }
    panel.update();
  });

  const add: Add = (id, label, prepare) => {
    const command = `cellgate:${id}`;
    const isPossible = () => Boolean(prepare());
    app.commands.addCommand(command, {
      label,
      describedBy: { args: { type: 'object', properties: {} } },
      isEnabled: isPossible,
      isVisible: isPossible,
      execute: () => prepare()?.()
    });
    palette?.addItem({ command, category: 'cellgate' });
  };
  for (const tab of TABS) {
    add(
      tab.toLowerCase(),
      `Show the Recorded ${tab}`,
      () => notebooks.current && (() => show(tab))
    );
  }
  addNotebookCommands(add, notebooks);
  if (browsers) {
    addFileCommands(add, notebooks, browsers);
  }

  void registry?.load(ID).then(settings => {
    const apply = () => {
      Object.assign(notebooks.settings, settings.composite);
      notebooks.update();
    };
    settings.changed.connect(apply);
    apply();
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: ID,
  description: 'Shows what a cellgate kernel remembers.',
  autoStart: true,
  requires: [INotebookTracker, IRenderMimeRegistry],
  optional: [ICommandPalette, IFileBrowserFactory, ISettingRegistry],
  activate
};

export default plugin;
