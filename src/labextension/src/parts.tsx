/** The pieces that the panel and the dialogs share. */
import { Dialog } from '@jupyterlab/apputils';
import { Button } from '@jupyterlab/ui-components';
import React, { type ReactElement, type ReactNode, useEffect, useState } from 'react';

import { messageOf } from './words';

/** Shows what `load` answers, or why it failed. The last answer stays while the next is awaited. */
export function Loaded<T>(props: {
  load: () => Promise<T>;
  when: unknown[];
  children: (answer: T) => ReactNode;
}): ReactElement {
  const [outcome, setOutcome] = useState<{ answer: T } | { problem: string } | null>(null);
  useEffect(() => {
    let isWanted = true;
    void props
      .load()
      .then(
        answer => ({ answer }),
        (error: unknown) => ({ problem: messageOf(error) })
      )
      .then(next => {
        if (isWanted) {
          setOutcome(next);
        }
      });
    return () => {
      isWanted = false;
    };
  }, props.when);
  if (outcome === null) {
    return <Note>Reading the record…</Note>;
  }
  return 'answer' in outcome ? (
    <>{props.children(outcome.answer)}</>
  ) : (
    <Note>{outcome.problem}</Note>
  );
}

export function Note({ children }: { children: ReactNode }): ReactElement {
  return <p className="cg-Note">{children}</p>;
}

export function Action(props: { label: string; onClick: () => void }): ReactElement {
  return (
    <Button minimal small className="cg-Link" onClick={props.onClick}>
      {props.label}
    </Button>
  );
}

/** A dialog takes Enter for its default button, even from another button that has the focus. */
class Sheet extends Dialog<unknown> {
  override handleEvent(event: Event): void {
    const isInside = event.target instanceof Element && event.target.closest('.cg-Sheet');
    if (!(isInside && event instanceof KeyboardEvent && event.key === 'Enter')) {
      super.handleEvent(event);
    }
  }
}

/** JupyterLab shows one dialog at a time, so what opens another closes this one first. */
export type Leave = (next: () => unknown) => () => void;

export async function showSheet(title: string, body: (leave: Leave) => ReactElement) {
  const leave: Leave = next => () => {
    dialog.reject();
    void next();
  };
  const dialog: Dialog<unknown> = new Sheet({
    title,
    body: <div className="cg-Sheet">{body(leave)}</div>,
    buttons: [Dialog.cancelButton({ label: 'Close' })],
    hasClose: true
  });
  dialog.addClass('cg-Dialog');
  await dialog.launch();
}
