/* What is known of one runner process. */
#ifndef CELLGATE_RECORD_GENERATION_H
#define CELLGATE_RECORD_GENERATION_H

#include <sys/types.h>

#include "record/record.h"

struct generation {
    char id[UUID_SIZE];
    char parent_id[UUID_SIZE]; /* the one it replaced; empty for the first */
    enum language language;
    double started; /* wall time */
    double ended;   /* 0 while it lives */
    /* Static: shutdown, exited, died, protocol_error, reset, not_reset, never_ready or unconfined.
     */
    const char *end_reason;
    char *posture;     /* a JSON object: the sandbox as measured; NULL when there is none */
    char *environment; /* a JSON object with interpreter, version and packages; NULL until known */
    pid_t pid;         /* while a local runner is up, else 0; not recorded */
};

#endif
