#include "ledger/write/checkpointer.h"

#include <stdlib.h>

#include "base/worker.h"
#include "ledger/wal.h"

/* With the recorder's own delay, this leaves the disk a quarter of the promised second. */
#define SYNC_DELAY 0.5

enum { CHECKPOINT_FRAMES = 3000, RETRY_FRAMES = 500 };

struct keeper {
    struct loop *loop;
    const struct workspace *workspace;
    struct worker *worker;
    struct timer sync_timer;
    bool checkpointing;
    int tried_at; /* the frames at the latest checkpoint, which a reader may have held up */
};

struct keeper *keeper_new(struct loop *loop, const struct workspace *workspace)
{
    struct keeper *keeper = xmalloc(sizeof *keeper);
    *keeper = (struct keeper){.loop = loop, .workspace = workspace, .worker = worker_new(loop)};
    return keeper;
}

void keeper_destroy(struct keeper *keeper)
{
    loop_timer_stop(keeper->loop, &keeper->sync_timer);
    worker_destroy(keeper->worker);
    free(keeper);
}

static void sync_wal(void *context)
{
    const struct keeper *keeper = context;
    upkeep_sync(keeper->workspace);
}

static void sync_is_due(void *context)
{
    struct keeper *keeper = context;
    worker_submit(keeper->worker, sync_wal, NULL, keeper);
}

static void checkpoint(void *context)
{
    const struct keeper *keeper = context;
    upkeep_checkpoint_apart(keeper->workspace);
}

static void checkpointed(void *context)
{
    struct keeper *keeper = context;
    keeper->checkpointing = false;
}

void keeper_note_commit(struct keeper *keeper, int frames)
{
    if (!keeper->sync_timer.armed)
        loop_timer_start(keeper->loop, &keeper->sync_timer, SYNC_DELAY, sync_is_due, keeper);
    if (frames < keeper->tried_at)
        keeper->tried_at = 0;
    if (keeper->checkpointing || frames < CHECKPOINT_FRAMES ||
        frames < keeper->tried_at + RETRY_FRAMES)
        return;
    keeper->checkpointing = true;
    keeper->tried_at = frames;
    worker_submit(keeper->worker, checkpoint, checkpointed, keeper);
}
