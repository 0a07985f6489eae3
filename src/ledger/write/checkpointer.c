#include "ledger/write/checkpointer.h"

#include <stdlib.h>

#include "base/worker.h"
#include "ledger/wal.h"

/* With the recorder's own delay, this leaves the disk a quarter of the promised second. */
#define SYNC_DELAY 0.5

enum { CHECKPOINT_FRAMES = 3000, RETRY_FRAMES = 500 };

struct checkpointer {
    struct loop *loop;
    const struct workspace *workspace;
    struct worker *worker;
    struct timer sync_timer;
    bool checkpointing;
    int tried_at; /* the frames at the latest checkpoint, which a reader may have held up */
};

struct checkpointer *checkpointer_new(struct loop *loop, const struct workspace *workspace)
{
    struct checkpointer *checkpointer = xmalloc(sizeof *checkpointer);
    *checkpointer =
        (struct checkpointer){.loop = loop, .workspace = workspace, .worker = worker_new(loop)};
    return checkpointer;
}

void checkpointer_destroy(struct checkpointer *checkpointer)
{
    loop_timer_stop(checkpointer->loop, &checkpointer->sync_timer);
    worker_destroy(checkpointer->worker);
    free(checkpointer);
}

static void sync_wal(void *context)
{
    const struct checkpointer *checkpointer = context;
    wal_sync(checkpointer->workspace);
}

static void sync_is_due(void *context)
{
    struct checkpointer *checkpointer = context;
    worker_submit(checkpointer->worker, sync_wal, NULL, checkpointer);
}

static void checkpoint(void *context)
{
    const struct checkpointer *checkpointer = context;
    wal_checkpoint_apart(checkpointer->workspace);
}

static void checkpointed(void *context)
{
    struct checkpointer *checkpointer = context;
    checkpointer->checkpointing = false;
}

void checkpointer_note_commit(struct checkpointer *checkpointer, int frames)
{
    if (!checkpointer->sync_timer.armed)
        loop_timer_start(checkpointer->loop, &checkpointer->sync_timer, SYNC_DELAY, sync_is_due,
                         checkpointer);
    if (frames < checkpointer->tried_at)
        checkpointer->tried_at = 0;
    if (checkpointer->checkpointing || frames < CHECKPOINT_FRAMES ||
        frames < checkpointer->tried_at + RETRY_FRAMES)
        return;
    checkpointer->checkpointing = true;
    checkpointer->tried_at = frames;
    worker_submit(checkpointer->worker, checkpoint, checkpointed, checkpointer);
}
