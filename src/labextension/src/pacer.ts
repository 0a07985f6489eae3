const RETRY_MS = 1000;
const MOST_RETRIES = 4;

/** Runs a task on request, never twice at once, and rests in proportion to the time it took. */
export class Pacer {
  private _timer: number | undefined;
  private _due = Infinity;
  private _restUntil = 0;
  private _failures = 0;
  private _isWorking = false;
  private _isDisposed = false;

  constructor(
    private readonly _task: () => Promise<void>,
    private readonly _restFactor: number,
    private readonly _longestRestMs = 1500
  ) {}

  /** An earlier request that is still waiting serves for this one too. */
  request(delayMs = 0): void {
    this._due = Math.min(this._due, performance.now() + delayMs);
    this._schedule();
  }

  dispose(): void {
    this._isDisposed = true;
    clearTimeout(this._timer);
  }

  private _schedule(): void {
    clearTimeout(this._timer);
    if (!this._isWorking && !this._isDisposed && this._due < Infinity) {
      const wait = Math.max(this._due, this._restUntil) - performance.now();
      this._timer = window.setTimeout(() => void this._work(), wait);
    }
  }

  private async _work(): Promise<void> {
    const started = performance.now();
    this._due = Infinity;
    this._isWorking = true;
    try {
      await this._task();
      this._failures = 0;
    } catch (error) {
      // Nobody asked for it, so nobody is told. A new kernel may not have opened its ledger yet.
      console.debug('cellgate:', error);
      if (++this._failures <= MOST_RETRIES) {
        this.request(RETRY_MS * this._failures);
      }
    }
    const ended = performance.now();
    this._restUntil = ended + Math.min((ended - started) * this._restFactor, this._longestRestMs);
    this._isWorking = false;
    this._schedule();
  }
}
