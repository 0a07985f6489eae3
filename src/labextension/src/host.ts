/** What a view needs of the application around it. */
import type { IRenderMimeRegistry } from '@jupyterlab/rendermime';

import type { Run } from './answers';
import type { Link } from './link';
import type { Memory } from './memory';

export interface Host {
  link: Link;
  /** Null in a file browser that has no notebook on its page. */
  memory: Memory | null;
  rendermime: IRenderMimeRegistry;
  /** These two are false when it is no longer there to be shown. */
  openCell: (run: Run) => Promise<boolean>;
  openFile: (path: string) => Promise<boolean>;
}
