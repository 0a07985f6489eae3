/** All that changes files or variables. Each shows its plan, and acts only when that is accepted. */
import { Dialog, Notification, showDialog } from '@jupyterlab/apputils';
import type { CodeCell } from '@jupyterlab/cells';
import { PathExt } from '@jupyterlab/coreutils';
import { NotebookActions } from '@jupyterlab/notebook';
import React, { type ReactElement } from 'react';

import type {
  FileChange,
  Lineage,
  NameChange,
  Recovery,
  Refresh,
  Reproduction,
  Rewind,
  Run,
  Version
} from './answers';
import type { Host } from './host';
import type { Link } from './link';
import type { Memory } from './memory';
import { cellName, counted, listed, messageOf, prompt } from './words';

const ROWS_SHOWN = 200;
const PROGRESS_MS = 500;

interface Row {
  subject: string;
  fate: string;
  isProblem?: boolean;
}

interface Plan {
  rows: Row[];
  notices?: string[];
}

function Table({ rows, notices = [] }: Plan): ReactElement {
  return (
    <div className="cg-Plan">
      <table>
        <tbody>
          {rows.slice(0, ROWS_SHOWN).map((row, i) => (
            <tr key={i}>
              <th scope="row">{row.subject}</th>
              <td className={row.isProblem ? 'cg-mod-warning' : ''}>{row.fate}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > ROWS_SHOWN && <p>and {rows.length - ROWS_SHOWN} more</p>}
      {notices.map((notice, i) => (
        <p key={i}>{notice}</p>
      ))}
    </div>
  );
}

function tell(title: string, body: string | ReactElement): Promise<unknown> {
  return showDialog({ title, body, buttons: [Dialog.okButton({ label: 'Close' })] });
}

async function confirm(title: string, verb: string, plan: Plan): Promise<boolean> {
  if (plan.rows.every(row => row.isProblem)) {
    const notices = [...(plan.notices ?? []), 'Nothing would change.'];
    await tell(title, <Table rows={plan.rows} notices={notices} />);
    return false;
  }
  const buttons = [Dialog.cancelButton(), Dialog.okButton({ label: verb })];
  return (await showDialog({ title, body: <Table {...plan} />, buttons })).button.accept;
}

interface Change {
  title: string;
  verb: string;
  plan: () => Promise<Plan>;
  /** Gives what came of it. It may report the share that is done. */
  perform: (report: (text: string, share: number) => void) => Promise<Plan & { done?: string }>;
  /** What to say when it has worked, unless `perform` says. */
  done?: string;
}

async function carryOut(link: Link, { title, verb, plan, perform, done }: Change): Promise<void> {
  let id: string | undefined;
  try {
    const planned = await plan();
    if (!(await confirm(title, verb, planned))) {
      return;
    }
    const waits = link.kernel.status === 'busy' ? ', after the cells that are running' : '';
    const toast = Notification.emit(`${title}${waits}…`, 'in-progress', { autoClose: false });
    id = toast;
    const outcome = await perform((text, progress) =>
      Notification.update({ id: toast, message: `${title}: ${text}`, progress })
    );
    const foretold = new Set(planned.rows.filter(row => row.isProblem).map(row => row.subject));
    const problems = outcome.rows.filter(row => row.isProblem && !foretold.has(row.subject));
    Notification.dismiss(id);
    if (problems.length > 0) {
      await tell(title, <Table {...outcome} rows={problems} />);
    } else {
      Notification.success(outcome.done ?? done ?? title, { autoClose: 4000 });
    }
  } catch (error) {
    if (id !== undefined) {
      Notification.dismiss(id);
    }
    await tell(title, messageOf(error));
  }
}

function fileRow({ path, outcome, problem }: FileChange): Row[] {
  const fates: Record<string, string> = {
    restored: 'goes back to its earlier content',
    removed: 'is removed, since it was new'
  };
  const fate = fates[outcome] ?? problem;
  return fate === null ? [] : [{ subject: path, fate, isProblem: outcome === 'failed' }];
}

function nameRow({ name, state, remark }: NameChange): Row[] {
  const fates: Record<string, string> = {
    restored: 'goes back to its earlier value',
    recovered: 'comes back',
    outdated: 'comes back with an earlier value',
    removed: 'is removed',
    missing: 'cannot come back'
  };
  const fate = [fates[state] ?? state, remark].filter(Boolean).join(': ');
  return state === 'present' ? [] : [{ subject: name, fate, isProblem: state === 'missing' }];
}

/** Without a version, each path goes back to before the latest cell that changed it. */
export async function restore(link: Link, paths: string[], version?: Version): Promise<void> {
  const options = version === undefined ? [] : ['--version', String(version.version)];
  const each = (how: 'preview' | 'perform') => async (): Promise<Plan> => {
    const changes: FileChange[] = [];
    for (const path of paths) {
      changes.push(
        ...(await link[how]<FileChange>('restore', ...options, await link.absolute(path)))
      );
    }
    return { rows: changes.flatMap(fileRow) };
  };
  const names = listed(paths.map(path => PathExt.basename(path)));
  await carryOut(link, {
    title: `Restore ${names}${version === undefined ? '' : ` to v${version.number}`}`,
    verb: 'Restore',
    plan: async () => {
      const { rows } = await each('preview')();
      return { rows, notices: rows.length ? ['What is there now is kept as a version.'] : [] };
    },
    perform: each('perform'),
    done: `Restored ${names}`
  });
}

/** Brings back what the run overwrote or deleted, and leaves later cells' work alone. */
export function undoFiles(link: Link, run: Run): Promise<void> {
  const paths = [...(run.overwritten ?? []), ...(run.removed ?? [])];
  return paths.length < (run.losses ?? 0)
    ? rewind(link, 'undo', run, '--files')
    : restore(link, paths);
}

/** Without a run, undo takes the latest that changed anything. */
export function rewind(link: Link, command: 'undo' | 'redo', run?: Run, ...options: string[]) {
  const verb = command === 'undo' ? 'Undo' : 'Redo';
  let words = [...options, ...(run ? [run.cell_id] : [])];
  const asPlan = ([answer]: Rewind[]): Plan => ({
    rows: [
      ...(answer?.variables ?? []).flatMap(nameRow),
      ...(answer?.files ?? []).flatMap(fileRow)
    ],
    notices: answer?.notices ?? []
  });
  return carryOut(link, {
    title: run ? `Go back to before ${cellName(run)}` : `${verb} a cell`,
    verb: run ? 'Go back' : verb,
    plan: async () => {
      const answers = await link.preview<Rewind>(command, ...words);
      const [subject] = (await link.runs([answers[0]?.cell_id])).values();
      const { rows, notices = [] } = asPlan(answers);
      if (subject && !run) {
        notices.unshift(`The cell is ${cellName(subject)}: ${subject.summary}`);
        // Cells that are queued must not change which one is meant.
        words = command === 'undo' ? [subject.cell_id] : [];
      }
      return { rows, notices };
    },
    perform: async () => asPlan(await link.perform<Rewind>(command, ...words)),
    done: command === 'undo' ? 'Undone. The history has Redo.' : 'Redone'
  });
}

export function recover(link: Link): Promise<void> {
  let replays = 0;
  const asPlan = ([answer]: Recovery[]): Plan => ({
    rows: [
      ...(answer?.names ?? []).flatMap(nameRow),
      ...(answer?.failure ? [{ subject: '', fate: answer.failure, isProblem: true }] : [])
    ],
    notices: answer?.notices ?? []
  });
  const countReplays = async (...since: string[]) =>
    link.query<Run>('log', '--session=this', '--origin=recovery', ...since);
  return carryOut(link, {
    title: 'Recover variables',
    verb: 'Recover',
    plan: async () => {
      const answers = await link.preview<Recovery>('recover');
      const runs = [...(await link.runs(answers[0]?.cells ?? [])).values()];
      const { rows, notices = [] } = asPlan(answers);
      replays = runs.length;
      const again = `${counted(replays, 'cell')} will run again: ${listed(runs.map(prompt), replays, 20)}`;
      return { rows, notices: replays > 0 ? [again, ...notices] : notices };
    },
    perform: async report => {
      const earlier = (await countReplays()).length;
      const look = async () => {
        const begun = (await countReplays()).length - earlier;
        if (begun > 0) {
          report(`running cell ${begun} of ${replays}`, (begun - 0.5) / Math.max(replays, begun));
        }
      };
      const timer = setInterval(() => void look().catch(() => undefined), PROGRESS_MS);
      try {
        const outcome = asPlan(await link.perform<Recovery>('recover'));
        const back = outcome.rows.filter(row => !row.isProblem).length;
        return { ...outcome, done: `Recovered ${counted(back, 'variable')}` };
      } finally {
        clearInterval(timer);
      }
    }
  });
}

/** Without a path, every stale output of the workspace. */
export function refresh(link: Link, ...paths: string[]): Promise<void> {
  const names = listed(paths.map(path => PathExt.basename(path))) || 'the stale files';
  const rowsOf = (answer: Refresh | undefined): Row[] =>
    (answer?.outputs ?? []).map(({ path, why, problem }) => ({
      subject: path,
      fate: problem ?? `is made again, since ${why}`,
      isProblem: problem !== null
    }));
  return carryOut(link, {
    title: `Refresh ${names}`,
    verb: 'Refresh',
    plan: async () => {
      const [answer] = await link.preview<Refresh>('refresh', ...paths);
      const runs = await link.runs(answer?.cells.map(cell => cell.cell_id) ?? []);
      const again = `These run again: ${listed([...runs.values()].map(cellName), runs.size, 10)}`;
      return {
        rows: rowsOf(answer),
        notices: [...(runs.size ? [again] : []), ...(answer?.notices ?? [])]
      };
    },
    perform: async () => {
      const [answer] = await link.perform<Refresh>('refresh', ...paths);
      if (answer?.interrupted) {
        throw new Error('It was interrupted.');
      }
      return { rows: rowsOf(answer) };
    },
    done: `Refreshed ${names}`
  });
}

export function reproduce(link: Link, path: string): Promise<void> {
  const name = PathExt.basename(path);
  return carryOut(link, {
    title: `Reproduce ${name}`,
    verb: 'Reproduce',
    plan: async () => {
      const [lineage] = await link.query<Lineage>('why', path);
      const runs = await link.runs(lineage?.cells.map(cell => cell.cell_id) ?? []);
      return {
        rows: [...runs.values()].map(run => ({ subject: cellName(run), fate: run.summary })),
        notices: ['These cells run again in a sandbox. Your files and variables stay as they are.']
      };
    },
    perform: async () => {
      const [result] = await link.perform<Reproduction>('reproduce', path);
      const { refused, missing = [], differences = [], stale = [] } = result ?? {};
      const fates = [
        refused ?? 'came out different',
        ...missing.map(input => `${input} is missing`),
        ...differences
      ];
      const rows = fates.map((fate, i) => ({ subject: i ? '' : name, fate, isProblem: true }));
      const how = result?.identical ? 'identical' : 'equivalent';
      const inputs = stale.length > 0 ? `, from the old inputs. Since then ${listed(stale)}` : '';
      return result?.equivalent ? { rows: [], done: `${name} came out ${how}${inputs}` } : { rows };
    }
  });
}

export async function writeReport({ link, openFile }: Host): Promise<void> {
  const { workspace, folder } = await link.place();
  const name = `cellgate-report-${new Date().toISOString().slice(0, 19).replace(/\D/g, '')}.html`;
  const path = '/' + PathExt.join(workspace, folder, name);
  await carryOut(link, {
    title: 'Write a report',
    verb: 'Write',
    plan: () =>
      Promise.resolve({
        rows: [{ subject: name, fate: 'is a new page of cells, outputs and lineage' }]
      }),
    perform: async () => {
      await link.perform('report', '--output', path);
      await openFile(path);
      return { rows: [] };
    },
    done: `Wrote ${name}`
  });
}

export async function runCells({ panel }: Memory, cells: CodeCell[]): Promise<void> {
  await NotebookActions.runCells(panel.content, cells, panel.sessionContext);
}

export async function runStaleCells(memory: Memory): Promise<void> {
  const cells = memory.cells.filter(cell => memory.staleReason(cell));
  const runs = cells.flatMap(cell => memory.latest.get(cell.model.id) ?? []);
  const rows = runs.map(run => ({
    subject: `${prompt(run)} ${run.summary}`,
    fate: memory.staleRuns.get(run.cell_id) ?? ''
  }));
  const written = [...new Set(runs.flatMap(run => run.files_written))];
  const notices = written.length ? [`Last time they wrote ${listed(written, undefined, 10)}.`] : [];
  if (await confirm('Run the stale cells', 'Run', { rows, notices })) {
    await runCells(memory, cells);
  }
}
