/*
 * Carries out a restoration in the kernel's runners. Until staging_keep they can put everything
 * back, and the gateway has them do so if this command ends first.
 */
#ifndef CELLGATE_REPLAY_STAGING_H
#define CELLGATE_REPLAY_STAGING_H

#include "replay/restoration.h"

/* Starts with only its first member set. */
struct staging {
    struct restoration *restoration;
    struct runner_link links[LANGUAGE_COUNT];
    bool is_connected[LANGUAGE_COUNT];
    struct map staged[LANGUAGE_COUNT]; /* by name, where the value that it has now came from */
    size_t replayed;
    char *failure;      /* NULL, or a sentence on the first thing that went wrong */
    bool is_lost;       /* a runner ended or refused, so nothing can be kept */
    json_t *stands_for; /* NULL, or the `cell` of the close frame; it stays the caller's */
};

/* Loads and replays. A group that fails to load changes the plan, and so may unsettle a goal. */
void staging_prepare(struct staging *staging);
/* In its place: meets each goal from its group, with no other plan. NULL, or a phrase. */
char *staging_load_exactly(struct staging *staging);
/* Sets the goals and keeps those that are met, then records that with the command's cell. */
void staging_keep(struct staging *staging, int64_t own_cell, const struct rewind *rewind);
void staging_free(struct staging *staging);

#endif
