/*
 * Whether two files hold the same data. They are equivalent when they differ only where their
 * format keeps the time of writing or a generated id. What merely looks like a date or an id is
 * data.
 */
#ifndef CELLGATE_COMPARE_EQUIVALENCE_H
#define CELLGATE_COMPARE_EQUIVALENCE_H

#include "compare/side.h"

struct equivalence {
    bool holds;          /* for identical files too */
    struct strv ignored; /* when it holds: phrases such as "the creation date" */
    /* Else a phrase, on one line, on the first real difference or on why it cannot be found. */
    char *difference;
};

/* The path's ending tells some formats apart. */
void equivalence_of_sides(struct equivalence *result, const char *path, const struct side *old,
                          const struct side *new);
/* Of a recorded version, and the file that is at the same path below `top`. */
void equivalence_of_file(struct equivalence *result, const struct workspace *workspace,
                         const char *path, const struct version *version, const char *top);
/* What follows "it differs": as "only in a and b", or else the difference. */
char *equivalence_phrase(const struct equivalence *result);
void equivalence_free(struct equivalence *result);

#endif
