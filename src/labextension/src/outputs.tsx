/** Outputs outside a notebook, drawn by the application's own renderers. */
import type { IOutput } from '@jupyterlab/nbformat';
import { OutputArea, OutputAreaModel } from '@jupyterlab/outputarea';
import { Widget } from '@lumino/widgets';
import React, { type ReactElement, useEffect, useRef } from 'react';

import type { Host } from './host';
import { Loaded } from './parts';

export function Outputs(props: { host: Host; outputs: IOutput[]; trusted: boolean }): ReactElement {
  const { host, outputs, trusted } = props;
  const holder = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const model = new OutputAreaModel({ values: outputs, trusted });
    const area = new OutputArea({ model, rendermime: host.rendermime, maxNumberOutputs: 50 });
    if (holder.current?.isConnected) {
      Widget.attach(area, holder.current);
    }
    return () => {
      // React has taken the node out of the page, and Lumino detaches only one that is in it.
      document.body.appendChild(area.node);
      area.dispose();
      model.dispose();
      area.node.remove();
    };
  }, [outputs, trusted]);
  return <div className="cg-Outputs" ref={holder} />;
}

/** What `diff` shows of two versions or two runs. The HTML is its own, with recorded text escaped. */
export function Difference({ host, words }: { host: Host; words: string[] }): ReactElement {
  const load = async (): Promise<IOutput[]> => {
    const answer = await host.link.ask('diff', ...words);
    const streams = (['stdout', 'stderr'] as const).filter(name => answer[name]);
    const displays = answer.displays.split('\n').filter(Boolean);
    return [
      ...streams.map(name => ({ output_type: 'stream', name, text: answer[name] })),
      ...displays.map(line => ({ ...(JSON.parse(line) as object), output_type: 'display_data' }))
    ];
  };
  return (
    <Loaded load={load} when={[words.join('\0')]}>
      {outputs => <Outputs host={host} outputs={outputs} trusted />}
    </Loaded>
  );
}
