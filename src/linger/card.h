/*
 * How kernels that can linger are found. Each keeps a card and a socket in the user's state folder,
 * which outlasts a logout. A card is a JSON object:
 *
 *     session_id, language, notebook, folder    whose kernel it is; `notebook` may be null
 *     host, pid, started                        which process
 *     state                                     attached, working, waiting or ending
 *     has_run                                   whether it has run a cell
 *     is_confined                               an agent's, or in a sandbox
 *     left, ends                                when its client went, and its limit; else 0
 *
 * kernel/visitors.c says what the socket takes.
 */
#ifndef CELLGATE_LINGER_CARD_H
#define CELLGATE_LINGER_CARD_H

#include "base/json.h"
#include "process/mailbox.h"

char *card_folder(void);
/* -1 and false leave the cause in errno. The socket comes first: a card without one is stale. */
int card_listen(const char *session_id);
bool card_write(const json_t *card);
bool card_has_socket(const char *session_id);
void card_remove(const char *session_id);

/* An array of the living kernels' cards, oldest first. Those of other machines have `is_far`. */
json_t *cards_load(void);
/* The card whose id starts so, borrowed. NULL sets `problem`. */
json_t *cards_find(const json_t *cards, const char *start, char **problem);
/* An array of those that linger for the notebook of `own`; the unused only if there is no other. */
json_t *cards_choose(const json_t *cards, const json_t *own);
/* Whether it is another kernel of the same notebook as `own`. */
bool card_shares_notebook(const json_t *card, const json_t *own);
/* Whether it has lost its client, and can be given one. */
bool card_is_lingering(const json_t *card);
double card_time(const json_t *card, const char *member);

/* Takes the letter. Returns NULL with `kernel` connected, or else a sentence. Close it either way.
 */
char *card_ask(const json_t *card, json_t *letter, struct mailbox *kernel);
/* After it was asked to stop. False when it takes far too long. */
bool card_await_exit(struct mailbox *kernel);

#endif
