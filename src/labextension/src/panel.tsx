/** The side panel: the current notebook's history, variables and files. */
import { HTMLSelect, InputGroup, ReactWidget } from '@jupyterlab/ui-components';
import React, { type ReactElement, type ReactNode, useState } from 'react';

import type { Run, StaleFile } from './answers';
import { recover, refresh, rewind, runStaleCells } from './changes';
import type { Host } from './host';
import { showWhy } from './lineage';
import type { Memory } from './memory';
import { Action, Loaded, Note } from './parts';
import { showRun } from './run';
import { showVersions } from './versions';
import { cellName, duration, listed, moment, prompt, secondsOf, size, stateName } from './words';

export const TABS = ['History', 'Variables', 'Files'] as const;
export type Tab = (typeof TABS)[number];

const PAGE = 100;

interface Props {
  host: Host;
  memory: Memory;
  search: string;
}

function Item(props: {
  title: ReactNode;
  details: (string | false | null | undefined)[];
  warning?: string | false | undefined;
  onClick: () => Promise<void>;
}): ReactElement {
  const detail = props.details.filter(Boolean).join(' · ');
  return (
    <li>
      <button className="cg-Item" title={detail} onClick={() => void props.onClick()}>
        <div>{props.title}</div>
        {detail && <div className="cg-Detail">{detail}</div>}
        {props.warning && <div className="cg-Detail cg-mod-warning">{props.warning}</div>}
      </button>
    </li>
  );
}

interface Rows<T> {
  words: string[];
  children: (row: T) => ReactElement;
}

/** The latest rows of a view, and more of them on request. */
function Listing<T>(props: Props & Rows<T>): ReactElement {
  const { host, memory, search, words } = props;
  const [count, setCount] = useState(PAGE);
  const load = () => host.link.query<T>('view', ...words, `--last=${count}`, `--grep=${search}`);
  return (
    <Loaded load={load} when={[memory.latest, search, count, words.join()]}>
      {rows => (
        <ul className="cg-List">
          {rows.map(props.children)}
          {rows.length === 0 && <Note>{search ? 'Nothing matches.' : 'Nothing yet.'}</Note>}
          {rows.length === count && (
            <Action label="Show more" onClick={() => setCount(count * 2)} />
          )}
        </ul>
      )}
    </Loaded>
  );
}

function History(props: Props): ReactElement {
  const { host } = props;
  const [isEverywhere, setEverywhere] = useState(false);
  return (
    <>
      <div className="cg-Actions">
        <HTMLSelect
          aria-label="Whose history"
          onChange={event => setEverywhere(event.target.selectedIndex === 1)}
          options={['This notebook', 'All notebooks']}
        />
        <Action label="Undo…" onClick={() => void rewind(host.link, 'undo')} />
        <Action label="Redo…" onClick={() => void rewind(host.link, 'redo')} />
      </div>
      <Listing<Run> {...props} words={['history', ...(isEverywhere ? ['--everywhere'] : [])]}>
        {run => {
          const seconds = secondsOf(run);
          const written = listed(run.files_written, run.totals.files_written, 1);
          return (
            <Item
              key={run.cell_id}
              title={
                <>
                  <code>{isEverywhere ? cellName(run) : prompt(run)}</code> {run.summary}
                </>
              }
              details={[
                moment(run.milestones.allocated),
                seconds !== null && duration(seconds),
                run.cached_from && 'cached',
                written && `wrote ${written}`
              ]}
              warning={run.state !== 'completed' && stateName(run)}
              onClick={() => showRun(host, run)}
            />
          );
        }}
      </Listing>
    </>
  );
}

function Variables({ host, memory, search }: Props): ReactElement {
  const [count, setCount] = useState(PAGE);
  const found = memory.variables.filter(({ name }) =>
    name.toLowerCase().includes(search.toLowerCase())
  );
  return (
    <>
      <div className="cg-Actions">
        <Action label="Recover…" onClick={() => void recover(host.link)} />
        <Action label="Run stale cells…" onClick={() => void runStaleCells(memory)} />
      </div>
      <ul className="cg-List">
        {found.slice(0, count).map(variable => {
          const { name } = variable;
          const maker = memory.makers.get(variable.cell_id ?? '');
          const original = memory.makers.get(maker?.replay_of ?? '') ?? maker;
          return (
            <Item
              key={`${variable.language} ${name}`}
              title={name}
              details={[
                variable.type,
                variable.size !== null && size(variable.size),
                original && `from ${prompt(original)}`,
                variable.saved ? 'saved' : `not saved: ${variable.reason ?? ''}`
              ]}
              warning={variable.defined ? variable.stale && 'stale' : 'lost'}
              onClick={() => showWhy(host, name, [`--variable=${name}`])}
            />
          );
        })}
        {found.length === 0 && (
          <Note>{memory.problem ?? (search ? 'Nothing matches.' : 'Nothing yet.')}</Note>
        )}
        {found.length > count && <Action label="Show more" onClick={() => setCount(count * 2)} />}
      </ul>
    </>
  );
}

function Files(props: Props): ReactElement {
  const { host, memory } = props;
  return (
    <Loaded load={() => host.link.query<StaleFile>('status')} when={[memory.staleRuns]}>
      {staleFiles => {
        const stale = new Map(staleFiles.map(file => [file.path, `stale: ${file.why}`]));
        return (
          <>
            {stale.size > 0 && (
              <div className="cg-Actions">
                <Action label="Refresh stale files…" onClick={() => void refresh(host.link)} />
              </div>
            )}
            <Listing<string> {...props} words={['files']}>
              {path => (
                <Item
                  key={path}
                  title={path}
                  details={[]}
                  warning={stale.get(path)}
                  onClick={() => showVersions(host, path)}
                />
              )}
            </Listing>
          </>
        );
      }}
    </Loaded>
  );
}

function Searchable({ tab, ...props }: Omit<Props, 'search'> & { tab: Tab }): ReactElement {
  const [search, setSearch] = useState('');
  const View = { History, Variables, Files }[tab];
  return (
    <div className="cg-Tab" role="tabpanel" aria-label={tab}>
      <InputGroup
        type="search"
        rightIcon="ui-components:search"
        placeholder={tab === 'History' ? 'Search the code' : 'Search the names'}
        aria-label={`Search the ${tab.toLowerCase()}`}
        value={search}
        onChange={event => setSearch(event.target.value)}
      />
      <View {...props} search={search} />
    </div>
  );
}

export class Panel extends ReactWidget {
  private _tab: Tab = 'History';

  constructor(private readonly _currentHost: () => Host | null) {
    super();
    this.id = 'cellgate-panel';
    this.addClass('cg-Panel');
  }

  choose(tab: Tab): void {
    this._tab = tab;
    this.update();
  }

  protected override onAfterShow(): void {
    this.update();
  }

  protected override onAfterHide(): void {
    this.update();
  }

  protected override onActivateRequest(): void {
    this.node.querySelector<HTMLElement>('[role=tab][aria-selected=true]')?.focus();
  }

  protected render(): ReactElement {
    const host = this._currentHost();
    if (!host?.memory) {
      return <Note>A notebook on a cellgate kernel shows its history here.</Note>;
    }
    return (
      <>
        <div className="cg-Tabs" role="tablist">
          {TABS.map(tab => (
            <button
              key={tab}
              role="tab"
              aria-selected={tab === this._tab}
              onClick={() => this.choose(tab)}
            >
              {tab}
            </button>
          ))}
        </div>
        {this.isVisible && (
          <Searchable
            key={host.memory.panel.id + this._tab}
            tab={this._tab}
            host={host}
            memory={host.memory}
          />
        )}
      </>
    );
  }
}
