/** One run in full: its code, its output, its files, and how it differs from the run before. */
import React, { type ReactElement, useState } from 'react';

import type { Run, RunWithOutputs } from './answers';
import { rewind } from './changes';
import type { Host } from './host';
import { RUNS_SEARCHED } from './memory';
import { Difference, Outputs } from './outputs';
import { Action, type Leave, Loaded, Note, showSheet } from './parts';
import { cellName, duration, listed, moment, secondsOf, size, stateName } from './words';

/** Recorded HTML runs only as far as the run's own cell is trusted in this notebook. */
function isTrusted({ memory }: Host, run: RunWithOutputs): boolean {
  return run.trusted && run.origin === 'user' && memory?.cellOf(run)?.model.trusted === true;
}

function Facts({ run }: { run: Run }): ReactElement {
  const seconds = secondsOf(run);
  const facts = [
    stateName(run),
    moment(run.milestones.allocated),
    seconds !== null && duration(seconds),
    run.peak_rss_kb !== null && size(run.peak_rss_kb * 1024),
    run.cached_from && 'cached'
  ];
  const files = (['read', 'written', 'deleted'] as const).map(how => {
    const [paths, total] = [run[`files_${how}`], run.totals[`files_${how}`]];
    return total > 0 && <Note key={how}>{`Files ${how}: ${listed(paths, total, 10)}`}</Note>;
  });
  return (
    <>
      <Note>{facts.filter(Boolean).join(' · ')}</Note>
      {files}
      {run.evidence === 'partial' && <Note>It may have used more: {run.evidence_reason}</Note>}
    </>
  );
}

async function load({ link }: Host, id: string) {
  const [[run], history, place] = await Promise.all([
    link.query<RunWithOutputs>('view', 'outputs', id),
    link.query<Run>('view', 'history', `--last=${RUNS_SEARCHED}`),
    link.place()
  ]);
  if (!run) {
    throw new Error('This run is no longer on record.');
  }
  const earlier = history.find(
    other =>
      other.frontend_cell_id !== null &&
      other.frontend_cell_id === run.frontend_cell_id &&
      other.milestones.allocated < run.milestones.allocated
  );
  return { run, earlier, isOfThisKernel: run.session_id === place.session_id };
}

function Sheet({ host, id, leave }: { host: Host; id: string; leave: Leave }): ReactElement {
  const [isComparing, setComparing] = useState(false);
  return (
    <Loaded load={() => load(host, id)} when={[id]}>
      {({ run, earlier, isOfThisKernel }) => (
        <>
          <Facts run={run} />
          <div className="cg-Actions">
            {host.memory?.cellOf(run) && (
              <Action label="Go to the cell" onClick={leave(() => host.openCell(run))} />
            )}
            {earlier && (
              <Action
                label={isComparing ? 'Show this run' : 'Compare with the run before'}
                onClick={() => setComparing(!isComparing)}
              />
            )}
            {isOfThisKernel && (
              <Action
                label="Go back to before this…"
                onClick={leave(() => rewind(host.link, 'undo', run))}
              />
            )}
          </div>
          {isComparing && earlier ? (
            <Difference host={host} words={[earlier.cell_id, run.cell_id]} />
          ) : (
            <>
              <pre className="cg-Code">{run.code}</pre>
              {run.has_outputs ? (
                <Outputs host={host} outputs={run.outputs} trusted={isTrusted(host, run)} />
              ) : (
                <Note>No output is kept.</Note>
              )}
            </>
          )}
        </>
      )}
    </Loaded>
  );
}

export function showRun(host: Host, run: Run): Promise<void> {
  return showSheet(`${cellName(run)}  ${run.summary}`, leave => (
    <Sheet host={host} id={run.cell_id} leave={leave} />
  ));
}

export async function goToRun(host: Host, run: Run): Promise<void> {
  if (!(await host.openCell(run))) {
    await showRun(host, run);
  }
}
