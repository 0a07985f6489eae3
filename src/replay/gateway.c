#include "replay/gateway.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/text.h"
#include "config/notebook.h"
#include "ledger/read/lineage.h"
#include "snapshot/receiver.h"

enum { RETRY_US = 10000 };

const char *recovery_original_id(const struct record *record)
{
    return record->replay_of[0] ? record->replay_of : record->cell_id;
}

struct name name_original(struct ledger *ledger, const struct record *record)
{
    return name_cell(ledger, recovery_original_id(record));
}

int64_t gateway_own_cell(struct ledger *ledger)
{
    const char *cell_id = getenv(NOTEBOOK_CELL_VARIABLE);
    return cell_id ? ledger_cell_by_id(ledger, cell_id) : 0;
}

/* Takes the order. Never NULL. */
static json_t *give(json_t *order, int enclosed)
{
    struct mailbox gateway = {.fd = dup(NOTEBOOK_ORDERS_FD)};
    json_t *answer = mailbox_ask(&gateway, order, enclosed);
    mailbox_close(&gateway);
    return answer ? answer : json_pack("{ss}", "error", "The kernel does not answer.");
}

void gateway_finish_saves(void)
{
    json_decref(give(json_pack("{ss}", "order", "settle"), -1));
}

void gateway_settle(struct ledger *ledger, int64_t session)
{
    if (getenv(NOTEBOOK_CELL_VARIABLE) == NULL)
        return;
    gateway_finish_saves();
    int64_t previous = ledger_previous_session(ledger, session);
    while (previous != 0 && receiver_is_at_work(ledger_workspace(ledger), previous))
        usleep(RETRY_US);
}

json_t *gateway_describe(void)
{
    return give(json_pack("{ss}", "order", "describe"), -1);
}

char *gateway_attach(int claim)
{
    json_t *answer = give(json_pack("{ss}", "order", "attach"), claim);
    char *problem = xstrdup(json_text(answer, "error"));
    json_decref(answer);
    return problem;
}

char *gateway_connect(struct runner_link *link, enum language language)
{
    int ends[2];
    mailbox_pair(ends);
    json_t *answer =
        give(json_pack("{ss ss}", "order", "load", "language", language_names[language]), ends[1]);
    fs_close(&ends[1]);
    char *problem = xstrdup(json_text(answer, "error"));
    *link = (struct runner_link){.mailbox = {.fd = ends[0]},
                                 .is_confined = json_flag(answer, "confined", false)};
    if (problem == NULL)
        snprintf(link->generation_id, UUID_SIZE, "%s", json_text(answer, "generation"));
    else
        mailbox_close(&link->mailbox);
    json_decref(answer);
    return problem;
}

char *gateway_replay(struct ledger *ledger, const struct record *record)
{
    const char *original = recovery_original_id(record);
    json_t *answer = give(json_pack("{ss ss ss so}", "order", "replay", "cell_id", original,
                                    "language", language_names[record->language], "code",
                                    json_from_bytes(record->code, record->code_size)),
                          -1);
    char *problem = xstrdup(json_text(answer, "error"));
    const char *state = json_text(answer, "state");
    if (problem == NULL && !text_is(state, state_names[STATE_COMPLETED]))
        problem =
            xasprintf("The replay of %s ended as %s; `%%cellgate show %s` has its output.",
                      name_original(ledger, record).text, state, json_text(answer, "cell_id"));
    json_decref(answer);
    return problem;
}
