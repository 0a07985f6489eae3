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

void scribe_init(struct scribe *scribe, const struct workspace *workspace,
                 const struct settings *settings, const struct session *session)
{
    char *here = realpath(".", NULL);
    const char *folder = here ? fs_path_within(workspace->root, here) : NULL;
    *scribe = (struct scribe){.workspace = workspace,
                              .settings = settings,
                              .notebook = xstrdup(session->notebook),
                              .folder = xstrdup(folder ? folder : ""),
                              .language = session->language,
                              .started = clock_wall()};
    snprintf(scribe->session_id, sizeof scribe->session_id, "%s", session->id);
    free(here);
}

static void disconnect(struct scribe *scribe)
{
    ledger_close(scribe->ledger);
    scribe->ledger = NULL;
    scribe->session = 0;
}

void scribe_free(struct scribe *scribe)
{
    disconnect(scribe);
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        generation_destroy(scribe->generations[i]);
    free(scribe->notebook);
    free(scribe->folder);
    free(scribe->problem);
    free(scribe->refused_file);
}

static char *file_state(const struct scribe *scribe)
{
    char *path = xasprintf("%s/" LEDGER_DATABASE, scribe->workspace->ledger);
    struct stat status = {0};
    lstat(path, &status);
    free(path);
    return xasprintf("%llu %lld %lld.%ld", (unsigned long long)status.st_ino,
                     (long long)status.st_size, (long long)status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

static bool file_is_still_refused(struct scribe *scribe)
{
    char *state = scribe->refused_file ? file_state(scribe) : NULL;
    if (state != NULL && !text_is(state, scribe->refused_file))
        replace_string(&scribe->refused_file, NULL);
    free(state);
    return scribe->refused_file != NULL;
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

static bool connect_to_ledger(struct scribe *scribe, double patience)
{
    struct ledger *ledger = ledger_new(scribe->workspace, patience);
    scribe->ledger = ledger;
    ledger_connect(ledger, LEDGER_CREATE);
    check_if_small(ledger);
    if (scribe->settings->durability == DURABILITY_FULL)
        sql_script(ledger, "PRAGMA synchronous = EXTRA");
    /* Output passes through once, so a big cache would only be memory. */
    sql_script(ledger, "PRAGMA cache_size = -1024");
    owner_abandon_dead(ledger);
    return ledger->fault == FAULT_NONE;
}

static void remember(struct scribe *scribe, struct entry *entry)
{
    if (entry->record != NULL && entry->position > scribe->written)
        scribe->written = entry->position;
    if (entry->generation == NULL)
        return;
    struct generation **known = &scribe->generations[entry->generation->language];
    if (*known == NULL || (*known)->started <= entry->generation->started) {
        generation_destroy(*known);
        *known = entry->generation;
        entry->generation = NULL;
    }
}

static bool commit_slice(struct scribe *scribe, struct entries *batch, struct entries *written)
{
    struct ledger *ledger = scribe->ledger;
    ledger_confirm_file(ledger);
    sql_begin(ledger);
    schema_confirm(ledger);
    int64_t session = scribe->session;
    if (session == 0 && ledger->fault == FAULT_NONE)
        session = scribe_put_session(scribe);
    size_t count = 0;
    size_t weight = 0;
    for (const struct entry *entry = batch->first; entry != NULL; entry = entry->next, count++) {
        weight += entry->weight;
        if (count > 0 && weight > SLICE_WEIGHT)
            break;
        scribe_put(scribe, session, entry);
    }
    if (!sql_commit(ledger))
        return false;
    scribe->session = session;
    while (count-- > 0) {
        struct entry *entry = entries_take_first(batch);
        remember(scribe, entry);
        entries_move(written, entry);
    }
    return true;
}

bool scribe_try(struct scribe *scribe, struct entries *batch, struct entries *written)
{
    struct ledger *ledger = scribe->ledger;
    if (scribe->session == 0 || scribe->fault != FAULT_NONE || !ledger->uses_wal ||
        scribe->settings->durability == DURABILITY_FULL)
        return false;
    ledger->patience = 0;
    commit_slice(scribe, batch, written);
    ledger_clear_fault(ledger);
    return batch->first == NULL;
}

static void commit_all(struct scribe *scribe, struct entries *batch, struct entries *written)
{
    struct ledger *ledger = scribe->ledger;
    do {
        bool committed = commit_slice(scribe, batch, written);
        /* The WAL holds a page many times over, so folding it in can make room. */
        if (ledger->fault == FAULT_NO_ROOM && ledger->uses_wal) {
            ledger_clear_fault(ledger);
            upkeep_empty_wal(ledger);
            committed = commit_slice(scribe, batch, written);
        }
        if (committed && ledger->wal_frames > FLOOD_FRAMES)
            upkeep_checkpoint(ledger);
    } while (batch->first != NULL && ledger->fault == FAULT_NONE);
}

static void take_fault(struct scribe *scribe, bool connected)
{
    scribe->fault = scribe->ledger->fault;
    replace_string(&scribe->problem, xstrdup(scribe->ledger->problem));
    bool untouchable = scribe->fault == FAULT_DAMAGED || scribe->fault == FAULT_NEWER;
    if (untouchable || scribe->fault == FAULT_REMOVED || !connected)
        disconnect(scribe);
    else
        ledger_clear_fault(scribe->ledger);
    if (scribe->fault == FAULT_DAMAGED)
        replace_string(&scribe->refused_file, file_state(scribe));
    bool unwritten = scribe->fault != FAULT_NONE && scribe->session != 0;
    if (unwritten != scribe->noted_unwritten)
        owner_note_unwritten(scribe->workspace, scribe->session_id, unwritten);
    scribe->noted_unwritten = unwritten;
}

bool scribe_write(struct scribe *scribe, struct entries *batch, struct entries *written,
                  double patience)
{
    if (file_is_still_refused(scribe))
        return false;
    bool connected = scribe->ledger != NULL || connect_to_ledger(scribe, patience);
    scribe->ledger->patience = patience;
    if (connected)
        commit_all(scribe, batch, written);
    take_fault(scribe, connected);
    return scribe->fault == FAULT_NONE;
}

void scribe_end_session(struct scribe *scribe, double patience)
{
    struct ledger *ledger = scribe->ledger;
    if (scribe->session == 0)
        return;
    ledger->patience = patience;
    ledger_confirm_file(ledger);
    sql_begin(ledger);
    schema_confirm(ledger);
    owner_abandon_attempts(ledger, scribe->session);
    sql_run(ledger, "UPDATE sessions SET state = 'ended', ended = ? WHERE id = ?",
            SQL_REAL(clock_wall()), SQL_INT(scribe->session));
    sql_commit(ledger);
    if (ledger->uses_wal)
        upkeep_sync(scribe->workspace);
}
