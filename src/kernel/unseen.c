/*
 * Word of output that a closed page missed, for a client without the extension.
 *
 * Jupyter's server hides a closing tab from the kernel, and a page shows only what answers its own
 * requests. So the record is compared with the saved notebook whenever a client arrives, and the
 * news goes with the first cell that a person runs from a new page.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "kernel/internal.h"
#include "ledger/read/notebooks.h"

struct search {
    struct kernel *kernel;
    double since;
    struct unseen_output found;
};

static double time_of_writing(const char *path)
{
    struct stat status;
    if (path == NULL || stat(path, &status) != 0)
        return INFINITY;
    return (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
}

/* A restart keeps the connection file, and the page, which has seen the earlier kernel's output. */
static void search_ledger(void *context, struct ledger *ledger, int64_t session,
                          const char *notebook)
{
    struct search *search = context;
    double since = fmin(search->since, time_of_writing(notebook));
    if (isfinite(since))
        ledger_find_unseen_output(ledger, session, since,
                                  time_of_writing(search->kernel->runner_options.connection_file),
                                  &search->found);
}

static char *describe(const struct unseen_output *found)
{
    const struct unseen_cell *latest = &found->cells[0];
    struct buf text = {0};
    buf_puts(&text, "This page may lack output of");
    for (size_t i = 0; i < found->count && i < UNSEEN_KEPT; i++)
        buf_printf(&text, "%s [%lld]", i ? "," : "", (long long)found->cells[i].prompt);
    if (found->count > UNSEEN_KEPT)
        buf_printf(&text, " and %zu more", found->count - UNSEEN_KEPT);
    buf_puts(&text,
             ", from before it was opened. All of it is kept. To see it, run %cellgate show ");
    /* This kernel is about to use an earlier one's numbers again. */
    if (latest->is_of_this_session)
        buf_printf(&text, "[%lld]", (long long)latest->prompt);
    else
        buf_puts(&text, latest->cell_id);
    buf_puts(&text, found->count > 1 ? ", or %cellgate export for a whole notebook" : "");
    return buf_take(&text);
}

static void on_searched(void *context)
{
    struct search *search = context;
    replace_string(&search->kernel->unseen.news,
                   search->found.count > 0 ? describe(&search->found) : NULL);
    free(search);
}

void unseen_look(struct kernel *kernel)
{
    struct search *search = xmalloc(sizeof *search);
    double since = kernel->unseen.since;
    *search = (struct search){.kernel = kernel, .since = since > 0 ? since : INFINITY};
    recorder_read(kernel->recorder, search_ledger, on_searched, search);
}

static bool is_a_persons(const struct execution *execution)
{
    return execution->cell.record->origin == ORIGIN_USER && execution->cell.store_history &&
           json_flag(execution->request->message->content, "allow_stdin", false);
}

void unseen_note_lost_reply(const struct execution *execution)
{
    struct unseen *unseen = &execution->kernel->unseen;
    if (!is_a_persons(execution))
        return;
    if (unseen->since == 0)
        unseen->since = execution->cell.record->milestones[MILESTONE_ALLOCATED];
    unseen_look(execution->kernel);
}

void unseen_note_extension(struct kernel *kernel, const struct message *question)
{
    enum { PAGES_KEPT = 16 };
    struct strv *pages = &kernel->unseen.pages_with_extension;
    if (strv_contains(pages, question->client))
        return;
    if (pages->count == PAGES_KEPT)
        strv_remove(pages, 0);
    strv_add(pages, question->client);
}

void unseen_tell(struct execution *execution)
{
    struct unseen *unseen = &execution->kernel->unseen;
    const char *client = execution->request->message->client;
    if (!is_a_persons(execution) || text_is(unseen->page, client))
        return;
    const struct record *record = execution->cell.record;
    bool knows = strv_contains(&unseen->pages_with_extension, client) ||
                 (record->is_command && strstr(record->code, "%cellgate show") != NULL);
    if (unseen->news != NULL && !knows)
        output_notice(&execution->target, unseen->news);
    replace_string(&unseen->page, xstrdup(client));
    replace_string(&unseen->news, NULL);
    unseen->since = 0;
}

void unseen_free(struct unseen *unseen)
{
    free(unseen->page);
    free(unseen->news);
    strv_free(&unseen->pages_with_extension);
}
