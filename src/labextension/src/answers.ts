/** What the commands answer under --json, as far as it is shown. */
import type { IOutput } from '@jupyterlab/nbformat';

/** `view place` */
export interface Place {
  session_id: string;
  workspace: string;
  folder: string;
}

/** One execution of a notebook's cell: its cell record, and what `view` adds. */
export interface Run {
  cell_id: string;
  session_id: string;
  frontend_cell_id: string | null;
  execution_count: number | null;
  replay_of: string | null;
  cached_from?: string | null;
  origin: string;
  state: string;
  reset: string | null;
  code: string;
  summary: string;
  notebook: string | null;
  has_outputs: boolean;
  files_read: string[];
  files_written: string[];
  files_deleted: string[];
  totals: { files_read: number; files_written: number; files_deleted: number };
  evidence: string;
  evidence_reason: string | null;
  /** Of the paths that it changed, those whose earlier content an undo would bring back. */
  overwritten?: string[];
  removed?: string[];
  losses?: number;
  peak_rss_kb: number | null;
  milestones: { allocated: string; started: string | null; finished: string | null };
}

export interface RunWithOutputs extends Run {
  outputs: IOutput[];
  trusted: boolean;
}

export interface Version {
  path: string;
  /** Its id, which counts across all files. */
  version: number;
  number: number;
  cell_id: string | null;
  made_by: string;
  time: string;
  size: number;
  current: boolean;
  stored: boolean;
  reason: string | null;
}

export interface Variable {
  name: string;
  language: string;
  type: string | null;
  size: number | null;
  cell_id: string | null;
  defined: boolean;
  saved: boolean;
  reason: string | null;
  stale: boolean;
}

export interface FileNode {
  path: string;
  version: number;
  cell_id: string | null;
}

/** A line of `status`. */
export interface StaleFile extends FileNode {
  why: string;
}

/** A line of `view stale`. */
export interface StaleRun {
  cell_id: string;
  why: string[];
  /** Of the inputs that have changed. */
  versions: number[];
}

/** `refresh` */
export interface Refresh {
  interrupted: boolean;
  outputs: { path: string; state: string; why: string; problem: string | null }[];
  cells: { cell_id: string }[];
  notices: string[];
}

/** `reproduce` */
export interface Reproduction {
  identical: boolean;
  equivalent: boolean;
  refused: string | null;
  missing: string[];
  differences: string[];
  /** How the inputs have changed since. */
  stale: string[];
}

/** `why` */
export interface Lineage {
  path: string | null;
  version?: number;
  cell_id: string | null;
  inputs: FileNode[];
  intermediates: FileNode[];
  cells: { cell_id: string; files_read: string[]; needs: string[]; doubts: string[] }[];
}

/** A line of `restore`. */
export interface FileChange {
  path: string;
  outcome: string;
  problem: string | null;
}

export interface NameChange {
  name: string;
  state: string;
  remark: string | null;
  cell_id?: string | null;
}

/** `undo` and `redo` */
export interface Rewind {
  cell_id: string;
  variables: NameChange[];
  files: FileChange[];
  notices: string[];
}

/** `recover` */
export interface Recovery {
  cells: string[];
  names: NameChange[];
  notices: string[];
  failure: string | null;
}
