/** Numbers, lists and cells, as people say them. */
import { PathExt } from '@jupyterlab/coreutils';

import type { Run } from './answers';

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export function size(bytes: number): string {
  const units = ['B', 'KB', 'MB', 'GB', 'TB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)} ${units[power] ?? ''}`;
}

export function duration(seconds: number): string {
  if (seconds < 1) {
    return `${Math.round(seconds * 1000)} ms`;
  }
  if (seconds < 60) {
    return `${seconds.toFixed(1)} s`;
  }
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Null until it has ended. */
export function secondsOf({ milestones: { started, finished } }: Run): number | null {
  return started && finished ? (Date.parse(finished) - Date.parse(started)) / 1000 : null;
}

export function moment(iso: string): string {
  const time = new Date(iso);
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { dateStyle: isToday ? undefined : 'medium', timeStyle: 'short' });
}

export function listed(items: string[], total = items.length, shown = 2): string {
  const first = items.slice(0, shown);
  const rest = total - first.length;
  return first.join(', ') + (rest > 0 ? ` and ${rest.toLocaleString('en')} more` : '');
}

export function prompt(run: Run): string {
  return `[${run.execution_count ?? ' '}]`;
}

/** As `analysis.ipynb [11]`. */
export function cellName(run: Run): string {
  return `${PathExt.basename(run.notebook ?? '')} ${prompt(run)}`.trim();
}

export function stateName(run: Run): string {
  return run.state === 'worker_died' ? 'crashed' : run.state.replaceAll('_', ' ');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
