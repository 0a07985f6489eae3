/** The versions of a file, or of a folder's files. */
import { PathExt } from '@jupyterlab/coreutils';
import React, { type ReactElement, useState } from 'react';

import type { Run, Version } from './answers';
import { restore } from './changes';
import type { Host } from './host';
import { showLineage } from './lineage';
import { Difference } from './outputs';
import { Action, type Leave, Loaded, Note, showSheet } from './parts';
import { goToRun } from './run';
import { cellName, moment, size } from './words';

const VERSIONS_SHOWN = 200;

const MAKERS: Record<string, string> = {
  found: 'not made by a cell',
  restore: 'put back by a restore',
  background: 'written between cells'
};

async function load({ link }: Host, path: string) {
  const all = await link.query<Version>('versions', await link.absolute(path));
  const versions = all.slice(-VERSIONS_SHOWN).reverse();
  const runs = await link.runs(versions.map(version => version.cell_id));
  return { versions, runs, total: all.length, workspace: (await link.place()).workspace };
}

function Maker(props: { host: Host; version: Version; run: Run | undefined; leave: Leave }) {
  const { host, version, run, leave } = props;
  return run ? (
    <Action label={`${cellName(run)} ${run.summary}`} onClick={leave(() => goToRun(host, run))} />
  ) : (
    <>{MAKERS[version.made_by]}</>
  );
}

function Sheet({ host, path, leave }: { host: Host; path: string; leave: Leave }): ReactElement {
  const [compared, setCompared] = useState<number | null>(null);
  return (
    <Loaded load={() => load(host, path)} when={[path]}>
      {({ versions, runs, total, workspace }) => (
        <>
          <ul className="cg-Versions">
            {versions.map((version, i) => {
              const before = versions.slice(i + 1).find(other => other.path === version.path);
              const isFolder = versions.some(other => other.path !== version.path);
              const facts = [
                isFolder && version.path,
                `v${version.number}`,
                moment(version.time),
                size(version.size),
                !version.stored && `not kept: ${version.reason ?? ''}`
              ];
              const pair = [`${workspace}/${version.path}`, before?.version, version.version];
              const isCompared = compared === version.version;
              const putBack = () => restore(host.link, [version.path], version);
              return (
                <li key={version.version}>
                  <div>
                    {facts.filter(Boolean).join(' · ')} {version.current && <b>current</b>}
                    <div className="cg-Detail">
                      <Maker {...{ host, version, leave }} run={runs.get(version.cell_id ?? '')} />
                    </div>
                  </div>
                  {before && (
                    <Action
                      label="Changes"
                      onClick={() => setCompared(isCompared ? null : version.version)}
                    />
                  )}
                  {version.cell_id && (
                    <Action
                      label="Why"
                      onClick={leave(() => showLineage(host, version.path, version.version))}
                    />
                  )}
                  {version.stored && !version.current && (
                    <Action label="Restore…" onClick={leave(putBack)} />
                  )}
                  {isCompared && <Difference host={host} words={pair.map(String)} />}
                </li>
              );
            })}
          </ul>
          {total > versions.length && <Note>These are the latest of {total} versions.</Note>}
        </>
      )}
    </Loaded>
  );
}

export function showVersions(host: Host, path: string): Promise<void> {
  return showSheet(`Versions of ${PathExt.basename(path)}`, leave => (
    <Sheet host={host} path={path} leave={leave} />
  ));
}
