/* A %cellgate command's way to its kernel. kernel/orders.c is the other end. */
#ifndef CELLGATE_REPLAY_GATEWAY_H
#define CELLGATE_REPLAY_GATEWAY_H

#include "ledger/read/cells.h"
#include "ledger/read/naming.h"
#include "process/mailbox.h"

/* The row of the cell that holds this command, or 0 when it runs in none and can give no orders. */
int64_t gateway_own_cell(struct ledger *ledger);

/* Waits until the ledger has the variables as they are now. */
void gateway_finish_saves(void);
/* Waits until the ledger has all that the session, or its notebook's last, was saving. */
void gateway_settle(struct ledger *ledger, int64_t session);

/* The kernel's card as `kernel`, and its `connection_file`; or an `error`. */
json_t *gateway_describe(void);
/* Leaves it the socket of a kernel that was claimed. Returns NULL, or a sentence. */
char *gateway_attach(int claim);

struct runner_link {
    struct mailbox mailbox;
    char generation_id[UUID_SIZE];
    bool is_confined;
};
/* Connects to the runner, starting it if need be. Close the mailbox before the next order. */
char *gateway_connect(struct runner_link *link, enum language language);

/* Runs a recorded cell again. Both of these return NULL, or a sentence. */
char *gateway_replay(struct ledger *ledger, const struct record *record);

/* The cell that a recovery cell repeats, or else the cell itself. */
const char *recovery_original_id(const struct record *record);
/* The name of that cell. */
struct name name_original(struct ledger *ledger, const struct record *record);

#endif
