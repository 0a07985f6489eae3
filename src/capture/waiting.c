#include "capture/waiting.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

#define FIRST_NOTICE_SECONDS 1.0
#define NOTICE_SECONDS 5.0

enum { SMALLEST_LONG = 1 << 20 };

struct notice {
    const struct waiting *waiting;
    char *sentence;
};

void waiting_begin(struct waiting *waiting, const char *path, uint64_t position)
{
    waiting->path = path;
    waiting->position = position;
    waiting->notice_due = clock_monotonic() + FIRST_NOTICE_SECONDS;
}

void waiting_end(struct waiting *waiting)
{
    waiting->path = NULL;
    waiting->is_long = false;
}

static void show(void *context)
{
    struct notice *notice = context;
    if (notice->waiting->notice != NULL)
        notice->waiting->notice(notice->waiting->context, notice->sentence);
    free(notice->sentence);
    free(notice);
}

static void post_notice(struct waiting *waiting, int64_t done, int64_t total)
{
    struct buf text = {0};
    buf_puts(&text, "saving old bytes first, for ");
    text_add_one_line(&text, waiting->path, strlen(waiting->path));
    if (total >= SMALLEST_LONG) {
        buf_printf(&text, ": %d%% of ", (int)(100.0 * (double)done / (double)total));
        text_add_size(&text, (uint64_t)total);
    }
    buf_puts(&text, ". Interrupt to leave it as it is.");
    struct notice *notice = xmalloc(sizeof *notice);
    *notice = (struct notice){waiting, buf_take(&text)};
    loop_post(waiting->loop, show, notice);
}

bool waiting_goes_on(void *context, int64_t done, int64_t total)
{
    struct waiting *waiting = context;
    if (waiting->path == NULL)
        return true;
    double now = clock_monotonic();
    if (total >= SMALLEST_LONG || now >= waiting->notice_due)
        waiting->is_long = true;
    if (waiting->position < waiting->interrupted)
        return false;
    if (now >= waiting->notice_due) {
        waiting->notice_due = now + NOTICE_SECONDS;
        post_notice(waiting, done, total);
    }
    return true;
}

/* The writers learn of it first, so that none takes a save that was given up for one that was made.
 */
void waiting_interrupt(struct waiting *waiting, struct trace_area *area)
{
    if (!waiting->is_long)
        return;
    uint64_t head = area->head;
    area->interrupted = head;
    waiting->interrupted = head;
}
