/** Talking to one cellgate kernel: questions on the gateway's comm, changes as %cellgate cells. */
import { PathExt } from '@jupyterlab/coreutils';
import { type Kernel, KernelMessage, type KernelSpec } from '@jupyterlab/services';

import type { Place, Run } from './answers';

const COMM_ID = 'cellgate';

export interface Answer {
  status: number;
  stdout: string;
  stderr: string;
  /** The content of a display_data on each line. */
  displays: string;
}

/** `cellgate install` says so in the kernelspec, which can be read while a cell runs. */
export function hasComm(spec: KernelSpec.ISpecModel | undefined): boolean {
  const ours = spec?.metadata?.cellgate as { comm?: unknown } | undefined;
  return ours?.comm === 1;
}

/** A command that fails may still have answered, as `restore` does for each file. */
function parse<T>({ status, stdout, stderr }: Omit<Answer, 'displays'>): T[] {
  const lines = stdout.split('\n').filter(line => /^["{]/.test(line));
  if (status !== 0 && lines.length === 0) {
    throw new Error(stderr.replace(/^cellgate: /gm, '').trim());
  }
  return lines.map(line => JSON.parse(line) as T);
}

function quote(word: string): string {
  return /^[\w./=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

export class Link {
  private _place: Promise<Place> | null = null;
  private readonly _folder: string;

  /** `notebookPath` is the server's name for the notebook that the kernel was started for. */
  constructor(
    readonly kernel: Kernel.IKernelConnection,
    notebookPath: string
  ) {
    this._folder = PathExt.dirname(notebookPath);
  }

  /** Runs a command that only reads. It is answered at once, also while a cell runs. */
  ask(...words: string[]): Promise<Answer> {
    const { kernel } = this;
    const message = KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
      msgType: 'comm_msg',
      channel: 'shell',
      session: kernel.clientId,
      username: kernel.username,
      content: { comm_id: COMM_ID, data: { words } }
    });
    return new Promise((resolve, reject) => {
      const future = kernel.sendShellMessage(message, true);
      const giveUpIfCut = () => {
        if (kernel.connectionStatus !== 'connected') {
          future.dispose();
        }
      };
      // No idle follows the answer, so the future would never end by itself.
      future.onReply = reply => {
        resolve((reply as KernelMessage.ICommMsgMsg<'shell'>).content.data as unknown as Answer);
        future.dispose();
      };
      kernel.connectionStatusChanged.connect(giveUpIfCut);
      future.done.catch(() => {
        kernel.connectionStatusChanged.disconnect(giveUpIfCut);
        reject(new Error('The connection to the kernel was lost. Try again.'));
      });
    });
  }

  async query<T>(command: string, ...words: string[]): Promise<T[]> {
    return parse(await this.ask(command, '--json', ...words));
  }

  async preview<T>(command: string, ...words: string[]): Promise<T[]> {
    return parse(await this.ask(command, '--dry-run', '--json', ...words));
  }

  /** Runs a command that changes something. It waits its turn among the cells, and is recorded. */
  async perform<T>(command: string, ...words: string[]): Promise<T[]> {
    const code = ['%cellgate', ...[command, '--json', ...words].map(quote)].join(' ');
    const future = this.kernel.requestExecute({ code, store_history: false, stop_on_error: false });
    const printed = { stdout: '', stderr: '' };
    future.onIOPub = message => {
      if (KernelMessage.isStreamMsg(message)) {
        printed[message.content.name] += message.content.text;
      }
    };
    const { content } = await future.done;
    printed.stderr ||=
      content.status === 'error'
        ? content.evalue
        : 'It was not run, since a cell before it failed.';
    return parse({ ...printed, status: content.status === 'ok' ? 0 : 1 });
  }

  async runs(cellIds: Iterable<string | null | undefined>): Promise<Map<string, Run>> {
    const ids = [...new Set(cellIds)].filter(id => typeof id === 'string');
    const runs = ids.length > 0 ? await this.query<Run>('view', 'runs', ...ids) : [];
    return new Map(runs.map(run => [run.cell_id, run]));
  }

  place(): Promise<Place> {
    this._place ??= this.query<Place>('view', 'place').then(
      ([place]) => place as Place,
      (error: unknown) => {
        this._place = null;
        throw error;
      }
    );
    return this._place;
  }

  /** Of a path as the record spells it. Cells can change folder, so commands are given these. */
  async absolute(path: string): Promise<string> {
    return path.startsWith('/') ? path : `${(await this.place()).workspace}/${path}`;
  }

  async fromServer(path: string): Promise<string> {
    const { workspace, folder } = await this.place();
    return '/' + PathExt.join(workspace, folder, PathExt.relative(`/${this._folder}`, `/${path}`));
  }

  /** Null for a file that the server does not serve. */
  async toServer(path: string): Promise<string | null> {
    const { workspace, folder } = await this.place();
    const fromStart = PathExt.relative(`${workspace}/${folder}`, await this.absolute(path));
    const served = PathExt.join(this._folder, fromStart);
    return served.startsWith('../') ? null : served;
  }
}
