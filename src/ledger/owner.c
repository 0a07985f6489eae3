/*
 * A running session's owner holds a mark on the ledger's folder, which the system drops when the
 * process dies. That shows life across containers and through pid reuse, but only on one machine,
 * so the lack of a mark proves death only with one of these:
 * - the owner's process ids are ours, and its pid is gone or belongs to a later process;
 * - the folder is local to both, so the owner would have to be on this machine to write to it;
 * - the owner ran on this machine before its latest boot.
 * Otherwise the session is left running, until an opener on the owner's machine can tell.
 */
#include "ledger/owner.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "ledger/connection.h"
#include "ledger/platform.h"
#include "ledger/row_list.h"
#include "record/record.h"

enum { MARK_DIGITS = 12, MACHINE_DIGITS = 8 };

#define ABANDON_PATIENCE 0.5

struct machine {
    struct utsname names;
    char *id;
    char *boot;
    int64_t pid_space;
};

static void machine_read(struct machine *machine)
{
    *machine = (struct machine){
        .id = platform_machine_id(), .boot = platform_boot_id(), .pid_space = platform_pid_space()};
    uname(&machine->names);
    /* The whole id is confidential, and ledgers are shared. */
    if (machine->id != NULL && strlen(machine->id) > MACHINE_DIGITS)
        machine->id[MACHINE_DIGITS] = '\0';
}

static void machine_free(struct machine *machine)
{
    free(machine->id);
    free(machine->boot);
}

static int64_t mark_of(const char *session_id)
{
    size_t size = strlen(session_id);
    const char *digits = session_id + (size > MARK_DIGITS ? size - MARK_DIGITS : 0);
    return llabs(strtoll(digits, NULL, 16));
}

void owner_claim(struct ledger *ledger, int64_t session, const char *session_id)
{
    struct machine here;
    machine_read(&here);
    bool marked = platform_hold_mark(ledger->folder, mark_of(session_id));
    sql_run(ledger,
            "UPDATE sessions SET state = 'running', host = ?, machine = ?, boot = ?, pid_space = ?,"
            " pid = ?, pid_start = ?, holds_lock = ? WHERE id = ?",
            SQL_TEXT(here.names.nodename), SQL_TEXT(here.id), SQL_TEXT(here.boot),
            sql_unless_zero(here.pid_space), SQL_INT(getpid()),
            sql_unless_zero(platform_process_start(getpid())),
            SQL_INT(marked && !ledger->on_network), SQL_INT(session));
    machine_free(&here);
}

enum { ROW, SESSION_ID, HOST, MACHINE, BOOT, PID_SPACE, PID, PID_START, HOLDS_LOCK, STARTED };

static bool ran_before_this_boot(const struct machine *here, struct query *owner)
{
    const char *machine = sql_text(owner, MACHINE);
    return text_is(sql_text(owner, HOST), here->names.nodename) &&
           text_is(machine ? machine : "", here->id ? here->id : "") &&
           sql_real(owner, STARTED) < platform_boot_time();
}

static bool is_dead(const struct ledger *ledger, const struct machine *here, struct query *owner)
{
    const char *id = sql_text(owner, SESSION_ID);
    bool marks_count = sql_int(owner, HOLDS_LOCK) && !ledger->on_network;
    if (id == NULL || (marks_count && platform_mark_is_held(ledger->folder, mark_of(id))))
        return false;
    bool boots_known = here->boot != NULL && !sql_is_null(owner, BOOT);
    bool same_boot = boots_known && text_is(sql_text(owner, BOOT), here->boot);
    if (same_boot && here->pid_space != 0 && here->pid_space == sql_int(owner, PID_SPACE)) {
        int64_t start = platform_process_start(sql_int(owner, PID));
        int64_t noted = sql_int(owner, PID_START);
        if (start < 0 || (start > 0 && noted > 0))
            return start != noted;
    }
    return marks_count || (boots_known && !same_boot && ran_before_this_boot(here, owner));
}

static struct query *query_owners(struct ledger *ledger)
{
    return sql_query(ledger, "SELECT id, session_id, host, machine, boot, pid_space,"
                             " pid, pid_start, holds_lock, started FROM sessions"
                             " WHERE state = 'running'");
}

static void find_dead(struct ledger *ledger, struct row_list *dead)
{
    struct machine here;
    machine_read(&here);
    struct query *owners = query_owners(ledger);
    while (sql_next(owners))
        if (is_dead(ledger, &here, owners))
            row_list_add(dead, sql_int(owners, ROW));
    machine_free(&here);
}

void owner_list_alive(struct ledger *ledger, struct strv *session_ids)
{
    struct machine here;
    machine_read(&here);
    struct query *owners = query_owners(ledger);
    while (sql_next(owners))
        if (!is_dead(ledger, &here, owners) && !sql_is_null(owners, SESSION_ID))
            strv_add(session_ids, sql_text(owners, SESSION_ID));
    machine_free(&here);
}

/* No milestone is invented: nobody saw these attempts finish. */
void owner_abandon_attempts(struct ledger *ledger, int64_t session)
{
    struct record *ending = record_new();
    record_set_state(ending, STATE_ABANDONED);
    sql_run(ledger,
            "UPDATE attempts SET state = 'abandoned', error_kind = ?, error_code = ?,"
            " error_sentence = ?, request_id = 'r-' || lower(hex(randomblob(6)))"
            " WHERE state = 'running' AND cell IN (SELECT id FROM cells WHERE session = ?)",
            SQL_TEXT(ending->error.kind), SQL_TEXT(ending->error.code),
            SQL_TEXT(ending->error.sentence), SQL_INT(session));
    record_unref(ending);
}

static char *note_path(const struct workspace *workspace, const char *session_id)
{
    return xasprintf("%s/unwritten-%012llx", workspace->ledger, (long long)mark_of(session_id));
}

void owner_note_unwritten(const struct workspace *workspace, const char *session_id, bool present)
{
    char *path = note_path(workspace, session_id);
    int fd = present ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    fs_close(&fd);
    if (!present)
        unlink(path);
    free(path);
}

static void abandon_session(struct ledger *ledger, int64_t session, struct strv *notes)
{
    char *id = sql_string(ledger,
                          "UPDATE sessions SET state = 'abandoned'"
                          " WHERE id = ? AND state = 'running' RETURNING session_id",
                          SQL_INT(session));
    if (id == NULL)
        return;
    owner_abandon_attempts(ledger, session);
    sql_run(ledger,
            "UPDATE generations SET end_reason = 'abandoned' WHERE session = ? AND ended IS NULL",
            SQL_INT(session));
    strv_push(notes, note_path(ledger->workspace, id));
    if (access(notes->items[notes->count - 1], F_OK) == 0)
        sql_run(ledger,
                "INSERT INTO gaps (session, first_position, last_position, cause, noted)"
                " SELECT ?1, coalesce(max(position), 0) + 1, 0, 'unwritten', ?2"
                " FROM cells WHERE session = ?1",
                SQL_INT(session), SQL_REAL(clock_wall()));
    free(id);
}

static void abandon_sessions(struct ledger *ledger, const struct row_list *dead)
{
    struct strv notes = {0};
    double patience = ledger->patience;
    ledger->patience = patience < ABANDON_PATIENCE ? patience : ABANDON_PATIENCE;
    sql_begin(ledger);
    for (size_t i = 0; i < dead->count; i++)
        abandon_session(ledger, dead->rows[i], &notes);
    bool committed = sql_commit(ledger);
    for (size_t i = 0; committed && i < notes.count; i++)
        unlink(notes.items[i]);
    if (ledger->fault != FAULT_DAMAGED)
        ledger_clear_fault(ledger);
    ledger->patience = patience;
    strv_free(&notes);
}

void owner_abandon_dead(struct ledger *ledger)
{
    struct row_list dead = {0};
    find_dead(ledger, &dead);
    if (dead.count > 0 && ledger->fault == FAULT_NONE)
        abandon_sessions(ledger, &dead);
    row_list_free(&dead);
}
