#include "versions/lease.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "ledger/read/cells.h"
#include "ledger/read/naming.h"
#include "store/platform.h"
#include "store/safe_path.h"

#define PATIENCE_SECONDS 2.0

/* Cells share both bytes. A command takes the first for itself, an exclusive cell the second. */
enum { COMMAND_BYTE, EXCLUSIVE_BYTE, BYTES };
enum { RETRY_US = 20000 };

static void open_lease(struct lease *lease, const struct workspace *workspace)
{
    struct stat status;
    if (lease->fd >= 0 && fstat(lease->fd, &status) == 0 && status.st_nlink > 0)
        return;
    fs_close(&lease->fd);
    struct safe_path place = {.folder = -1};
    if (workspace_make_ledger(workspace) &&
        safe_path_make(&place, workspace->ledger, "lease", S_IRWXU))
        lease->fd = openat(place.folder, place.name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                           S_IRUSR | S_IWUSR);
    safe_path_close(&place);
}

static bool is_refused(const struct lease *lease, short type, int first_byte, int count)
{
    return !platform_try_lock(lease->fd, type, first_byte, count) &&
           (errno == EAGAIN || errno == EACCES);
}

static enum lease_answer try_for_cell(const struct lease *lease, enum lease_kind kind)
{
    if (is_refused(lease, F_RDLCK, COMMAND_BYTE, BYTES))
        return is_refused(lease, F_RDLCK, COMMAND_BYTE, 1)     ? LEASE_COMMAND_RUNS
               : is_refused(lease, F_RDLCK, EXCLUSIVE_BYTE, 1) ? LEASE_CELL_RUNS
                                                               : LEASE_COMMAND_RUNS;
    bool refused = kind == LEASE_EXCLUSIVE_CELL && is_refused(lease, F_WRLCK, EXCLUSIVE_BYTE, 1);
    return refused ? LEASE_CELL_RUNS : LEASE_GRANTED;
}

enum lease_answer lease_try(struct lease *lease, const struct workspace *workspace,
                            enum lease_kind kind)
{
    open_lease(lease, workspace);
    if (lease->fd < 0)
        return LEASE_GRANTED;
    enum lease_answer answer = LEASE_GRANTED;
    if (kind != LEASE_COMMAND)
        answer = try_for_cell(lease, kind);
    else if (is_refused(lease, F_WRLCK, COMMAND_BYTE, 1))
        answer = LEASE_CELL_RUNS;
    lease->held = true;
    if (answer != LEASE_GRANTED)
        lease_release(lease);
    return answer;
}

void lease_release(struct lease *lease)
{
    if (lease->held)
        platform_try_lock(lease->fd, F_UNLCK, COMMAND_BYTE, BYTES);
    lease->held = false;
}

void lease_close(struct lease *lease)
{
    fs_close(&lease->fd);
    lease->held = false;
}

static char *name_the_obstacle(struct ledger *ledger)
{
    struct row_list running = {0};
    struct cell_filter filter = {.all = true, .states = 1U << STATE_RUNNING};
    ledger_select_cells(ledger, &filter, &running);
    char *sentence = NULL;
    for (size_t i = 0; i < running.count && sentence == NULL; i++) {
        struct record *record = ledger_load_cell(ledger, running.rows[i]);
        if (record != NULL && !record->is_command)
            sentence = xasprintf("%s is running in this workspace; wait for it or "
                                 "interrupt it, then try again",
                                 name_cell(ledger, record->cell_id).text);
        record_unref(record);
    }
    row_list_free(&running);
    return sentence ? sentence
                    : xstrdup("a cell, a restore or a gc is at work in this workspace; try again");
}

char *lease_wait(struct lease *lease, struct ledger *ledger)
{
    double deadline = clock_monotonic() + PATIENCE_SECONDS;
    while (lease_try(lease, ledger_workspace(ledger), LEASE_COMMAND) != LEASE_GRANTED) {
        if (clock_monotonic() > deadline)
            return name_the_obstacle(ledger);
        usleep(RETRY_US);
    }
    return NULL;
}
