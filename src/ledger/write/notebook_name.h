/*
 * Following a notebook through a rename. Jupyter names the notebook once, as the kernel starts, but
 * it renames and saves the very same file, so a descriptor on that tells where it has gone.
 */
#ifndef CELLGATE_LEDGER_WRITE_NOTEBOOK_NAME_H
#define CELLGATE_LEDGER_WRITE_NOTEBOOK_NAME_H

#include "ledger/ledger.h"

struct notebook_name {
    char *given; /* by the client; NULL when it did not say */
    char *now;
    char *real; /* `now` as the system spells it */
    int fd;     /* -1 when there is no file to follow */
    bool is_renamed;
};

void notebook_name_init(struct notebook_name *name, const char *given);
void notebook_name_free(struct notebook_name *name);

/* Both are for inside a transaction, and may be repeated if that is rolled back. */
/* Before a session is entered: an older server goes on giving the first name after a restart. */
void notebook_name_recall(struct notebook_name *name, struct ledger *ledger);
/* Gives the present name to the session, and to the earlier sessions of the same file. */
void notebook_name_follow(struct notebook_name *name, struct ledger *ledger, int64_t session);

#endif
