/* Transactions: opening when need be, committing in slices, and what each failure calls for. */
#include "ledger/write/writer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "ledger/connection.h"
#include "ledger/owner.h"
#include "ledger/schema.h"
#include "ledger/wal.h"

enum {
    SLICE_WEIGHT = 2 << 20, /* other kernels get the lock between slices */
    FLOOD_FRAMES = 16384,   /* a WAL that the keeper cannot keep up with */
    CHECKED_SIZE = 2 << 20  /* a database this small is checked whole on opening */
};

void writer_init(struct writer *writer, const struct workspace *workspace,
                 const struct settings *settings, const struct session *session)
{
    char *here = realpath(".", NULL);
    const char *folder = here ? fs_path_within(workspace->root, here) : NULL;
    *writer = (struct writer){.workspace = workspace,
                              .settings = settings,
                              .folder = xstrdup(folder ? folder : ""),
                              .language = session->language,
                              .started = clock_wall()};
    snprintf(writer->session_id, sizeof writer->session_id, "%s", session->id);
    notebook_name_init(&writer->notebook, session->notebook);
    free(here);
}

static void disconnect(struct writer *writer)
{
    ledger_close(writer->ledger);
    writer->ledger = NULL;
    writer->session = 0;
}

void writer_free(struct writer *writer)
{
    disconnect(writer);
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        generation_destroy(writer->generations[i]);
    notebook_name_free(&writer->notebook);
    free(writer->folder);
    free(writer->problem);
    free(writer->refused_file);
}

static char *file_state(const struct writer *writer)
{
    char *path = xasprintf("%s/" LEDGER_DATABASE, writer->workspace->ledger);
    struct stat status = {0};
    lstat(path, &status);
    free(path);
    return xasprintf("%llu %lld %lld.%ld", (unsigned long long)status.st_ino,
                     (long long)status.st_size, (long long)status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

static bool file_is_still_refused(struct writer *writer)
{
    char *state = writer->refused_file ? file_state(writer) : NULL;
    if (state != NULL && !text_is(state, writer->refused_file))
        replace_string(&writer->refused_file, NULL);
    free(state);
    return writer->refused_file != NULL;
}

static void check_if_small(struct ledger *ledger)
{
    if (ledger->opened.st_size > CHECKED_SIZE)
        return;
    char *verdict = sql_string(ledger, "PRAGMA quick_check(1)");
    if (!text_is(verdict, "ok"))
        ledger_fail_damaged(ledger, "it fails SQLite's check");
    free(verdict);
}

static bool connect_to_ledger(struct writer *writer, double patience)
{
    struct ledger *ledger = ledger_new(writer->workspace, patience);
    writer->ledger = ledger;
    ledger_connect(ledger, LEDGER_CREATE);
    check_if_small(ledger);
    if (writer->settings->durability == DURABILITY_FULL)
        sql_script(ledger, "PRAGMA synchronous = EXTRA");
    /* Output passes through once, so a big cache would only be memory. */
    sql_script(ledger, "PRAGMA cache_size = -1024");
    owner_abandon_dead(ledger);
    return ledger->fault == FAULT_NONE;
}

static void remember(struct writer *writer, struct entry *entry)
{
    if (entry->record != NULL && entry->position > writer->written)
        writer->written = entry->position;
    if (entry->generation == NULL)
        return;
    struct generation **known = &writer->generations[entry->generation->language];
    if (*known == NULL || (*known)->started <= entry->generation->started) {
        generation_destroy(*known);
        *known = entry->generation;
        entry->generation = NULL;
    }
}

static bool commit_slice(struct writer *writer, struct entries *batch, struct entries *written)
{
    struct ledger *ledger = writer->ledger;
    ledger_confirm_file(ledger);
    sql_begin(ledger);
    schema_confirm(ledger);
    int64_t session = writer->session;
    if (session == 0 && ledger->fault == FAULT_NONE)
        session = writer_put_session(writer);
    size_t count = 0;
    size_t weight = 0;
    for (const struct entry *entry = batch->first; entry != NULL; entry = entry->next, count++) {
        weight += entry->weight;
        if (count > 0 && weight > SLICE_WEIGHT)
            break;
        writer_put(writer, session, entry);
    }
    if (!sql_commit(ledger))
        return false;
    writer->session = session;
    while (count-- > 0) {
        struct entry *entry = entries_take_first(batch);
        remember(writer, entry);
        entries_move(written, entry);
    }
    return true;
}

bool writer_try(struct writer *writer, struct entries *batch, struct entries *written)
{
    struct ledger *ledger = writer->ledger;
    if (writer->session == 0 || writer->fault != FAULT_NONE || !ledger->uses_wal ||
        writer->settings->durability == DURABILITY_FULL)
        return false;
    ledger->patience = 0;
    commit_slice(writer, batch, written);
    ledger_clear_fault(ledger);
    return batch->first == NULL;
}

static void commit_all(struct writer *writer, struct entries *batch, struct entries *written)
{
    struct ledger *ledger = writer->ledger;
    do {
        bool committed = commit_slice(writer, batch, written);
        /* The WAL holds a page many times over, so folding it in can make room. */
        if (ledger->fault == FAULT_NO_ROOM && ledger->uses_wal) {
            ledger_clear_fault(ledger);
            wal_empty(ledger);
            ledger_clear_fault(ledger);
            committed = commit_slice(writer, batch, written);
        }
        if (committed && ledger->wal_frames > FLOOD_FRAMES)
            wal_checkpoint(ledger);
    } while (batch->first != NULL && ledger->fault == FAULT_NONE);
}

static void take_fault(struct writer *writer, bool connected)
{
    writer->fault = writer->ledger->fault;
    replace_string(&writer->problem, xstrdup(writer->ledger->problem));
    bool untouchable = writer->fault == FAULT_DAMAGED || writer->fault == FAULT_NEWER;
    if (untouchable || writer->fault == FAULT_REMOVED || !connected)
        disconnect(writer);
    else
        ledger_clear_fault(writer->ledger);
    if (writer->fault == FAULT_DAMAGED)
        replace_string(&writer->refused_file, file_state(writer));
    bool unwritten = writer->fault != FAULT_NONE && writer->session != 0;
    if (unwritten != writer->noted_unwritten)
        owner_note_unwritten(writer->workspace, writer->session_id, unwritten);
    writer->noted_unwritten = unwritten;
}

bool writer_write(struct writer *writer, struct entries *batch, struct entries *written,
                  double patience)
{
    if (file_is_still_refused(writer))
        return false;
    bool connected = writer->ledger != NULL || connect_to_ledger(writer, patience);
    writer->ledger->patience = patience;
    if (connected)
        commit_all(writer, batch, written);
    take_fault(writer, connected);
    return writer->fault == FAULT_NONE;
}

void writer_end_session(struct writer *writer, double patience)
{
    struct ledger *ledger = writer->ledger;
    if (writer->session == 0)
        return;
    ledger->patience = patience;
    ledger_confirm_file(ledger);
    sql_begin(ledger);
    schema_confirm(ledger);
    owner_abandon_attempts(ledger, writer->session);
    notebook_name_follow(&writer->notebook, ledger, writer->session);
    sql_run(ledger, "UPDATE sessions SET state = 'ended', ended = ? WHERE id = ?",
            SQL_REAL(clock_wall()), SQL_INT(writer->session));
    sql_commit(ledger);
    if (ledger->uses_wal)
        wal_sync(writer->workspace);
}
