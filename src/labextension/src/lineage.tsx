/** What `why` answers, as a graph from the inputs at the top to the result at the bottom. */
import { PathExt } from '@jupyterlab/coreutils';
import React, { type ReactElement } from 'react';

import type { FileNode, Lineage, StaleRun } from './answers';
import type { Host } from './host';
import { type Leave, Loaded, Note, showSheet } from './parts';
import { goToRun } from './run';
import { showVersions } from './versions';
import { cellName } from './words';

const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [200, 42, 20, 26];
const CELLS_SHOWN = 200;
const FILES_A_CELL = 6;

interface Node {
  kind: 'cell' | 'file';
  label: string;
  detail: string;
  /** Why it is stale, or a doubt about it. */
  remark?: string;
  isStale: boolean;
  sources: Node[];
  open: () => Promise<void>;
  row: number;
  x: number;
}

/** The nodes, each after its sources. */
async function load(host: Host, words: string[]): Promise<{ nodes: Node[]; leftOut: number }> {
  const { link } = host;
  const [answer] = await link.query<Lineage>('why', ...words);
  const { inputs = [], intermediates = [], cells: allCells = [] } = answer ?? {};
  const cells = allCells.slice(-CELLS_SHOWN);
  const ids = cells.map(cell => cell.cell_id);
  const runs = await link.runs(ids);
  const staleRuns = await link.query<StaleRun>('view', 'stale', ...ids);
  const changed = new Set(staleRuns.flatMap(run => run.versions));
  const reasonOf = (id: string | null) =>
    staleRuns.find(run => run.cell_id === id)?.why.join(', ') ??
    host.memory?.staleRuns.get(id ?? '');
  const nodes: Node[] = [];
  const add = (node: Omit<Node, 'row' | 'x'>): Node => {
    const row = Math.max(-1, ...node.sources.map(source => source.row)) + 1;
    const placed = { ...node, row, x: 0 };
    nodes.push(placed);
    return placed;
  };
  const addFile = ({ path, version, cell_id }: FileNode, sources: Node[]): Node => {
    const why = reasonOf(cell_id);
    const remark = changed.has(version) ? 'changed since' : why && `stale: ${why}`;
    const open = async () => {
      if (!(await host.openFile(path))) {
        await showVersions(host, path);
      }
    };
    const detail = remark ?? (cell_id ? 'made by a cell' : 'input');
    return add({ kind: 'file', label: path, detail, isStale: Boolean(remark), sources, open });
  };
  const made =
    answer?.path && answer.version ? [...intermediates, answer as FileNode] : intermediates;
  const files = new Map<string, Node>();
  const ofCell = new Map<string, Node>();
  for (const { cell_id, files_read, needs, doubts } of cells) {
    const sources = needs.flatMap(id => ofCell.get(id) ?? []);
    for (const path of files_read.slice(0, FILES_A_CELL)) {
      const input = files.has(path) ? undefined : inputs.find(file => file.path === path);
      const file = input ? addFile(input, []) : files.get(path);
      if (file) {
        files.set(path, file);
        sources.push(file);
      }
    }
    const run = runs.get(cell_id);
    const stale = reasonOf(cell_id);
    const node = add({
      kind: 'cell',
      label: run?.summary ?? cell_id,
      detail: (run ? cellName(run) : '') + (doubts.length > 0 ? ' · uncertain' : ''),
      remark: [stale && `stale: ${stale}`, ...doubts].filter(Boolean).join('\n'),
      isStale: stale !== undefined,
      sources,
      open: async () => run && goToRun(host, run)
    });
    ofCell.set(cell_id, node);
    for (const file of made.filter(each => each.cell_id === cell_id).slice(-FILES_A_CELL)) {
      files.set(file.path, addFile(file, [node]));
    }
  }
  return { nodes, leftOut: allCells.length + inputs.length + made.length - nodes.length };
}

/** Each node sits just above its first user, and each row in the order of what it leads to. */
function layOut(nodes: Node[]): { width: number; height: number } {
  const usersOf = (node: Node) => nodes.filter(other => other.sources.includes(node));
  const rows: Node[][] = [];
  for (const node of nodes.toReversed()) {
    const below = usersOf(node).map(user => user.row);
    node.row = below.length > 0 ? Math.min(...below) - 1 : node.row;
    (rows[node.row] ??= []).push(node);
  }
  const width = Math.max(1, ...rows.filter(Boolean).map(row => row.length)) * (WIDTH + GAP_X);
  for (const row of rows.filter(Boolean).reverse()) {
    const pull = (node: Node) =>
      usersOf(node).reduce((sum, u, _, all) => sum + u.x / all.length, 0);
    row.reverse().sort((one, other) => pull(one) - pull(other));
    const margin = (width - row.length * (WIDTH + GAP_X) + GAP_X) / 2;
    row.forEach((node, i) => (node.x = margin + i * (WIDTH + GAP_X)));
  }
  return { width: width + 2 * GAP_X, height: rows.length * (HEIGHT + GAP_Y) - GAP_Y };
}

const top = (node: Node) => node.row * (HEIGHT + GAP_Y);

function edge(from: Node, to: Node): string {
  const [x1, y1, x2, y2] = [from.x + WIDTH / 2, top(from) + HEIGHT, to.x + WIDTH / 2, top(to)];
  if (to.row === from.row + 1) {
    return `M${x1},${y1} C${x1},${y1 + GAP_Y / 2} ${x2},${y2 - GAP_Y / 2} ${x2},${y2}`;
  }
  // Past other rows it goes round by the side, so that it does not seem to pass through them.
  const [side1, side2] = [from.x + WIDTH, to.x + WIDTH];
  const [level1, level2, bend] = [y1 - HEIGHT / 2, y2 + HEIGHT / 2, Math.max(side1, side2) + 50];
  return `M${side1},${level1} C${bend},${level1} ${bend},${level2} ${side2},${level2}`;
}

function Graph({ nodes, leave }: { nodes: Node[]; leave: Leave }): ReactElement {
  const extent = layOut(nodes);
  return (
    <div className="cg-Graph" style={extent}>
      <svg {...extent} aria-hidden>
        <marker
          id="cg-arrow"
          viewBox="0 0 6 6"
          refX="6"
          refY="3"
          markerWidth="7"
          markerHeight="7"
          orient="auto"
        >
          <polygon points="0,0 6,3 0,6" />
        </marker>
        {nodes.flatMap((to, i) =>
          to.sources.map((from, j) => (
            <path key={`${i} ${j}`} d={edge(from, to)} markerEnd="url(#cg-arrow)" />
          ))
        )}
      </svg>
      {nodes.map((node, i) => (
        <button
          key={i}
          className={`cg-Node cg-mod-${node.kind}${node.isStale ? ' cg-mod-stale' : ''}`}
          style={{ left: node.x, top: top(node), width: WIDTH, height: HEIGHT }}
          title={[node.label, node.detail, node.remark].filter(Boolean).join('\n')}
          onClick={leave(node.open)}
        >
          <div>{node.label}</div>
          <div className="cg-Detail">{node.detail}</div>
        </button>
      ))}
    </div>
  );
}

/** `words` name the subject as `why` takes it. */
export function showWhy(host: Host, name: string, words: string[]): Promise<void> {
  return showSheet(`What went into ${name}`, leave => (
    <Loaded load={() => load(host, words)} when={[]}>
      {({ nodes, leftOut }) => (
        <>
          <Graph nodes={nodes} leave={leave} />
          {nodes.some(node => node.isStale) && <Note>What is orange has changed or is stale.</Note>}
          {leftOut > 0 && (
            <Note>{leftOut} more files or cells are not drawn; %cellgate why lists them.</Note>
          )}
        </>
      )}
    </Loaded>
  ));
}

export async function showLineage(host: Host, path: string, version?: number): Promise<void> {
  const options = version === undefined ? [] : [`--version=${version}`];
  await showWhy(host, PathExt.basename(path), [...options, await host.link.absolute(path)]);
}
