/* Finds the kernel and claims it. The calling kernel does the rest (kernel/handover.c). */
#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "config/notebook.h"
#include "linger/card.h"
#include "replay/gateway.h"

/* The notebook's oldest kernel that has a client, and work to lose. */
static const json_t *find_taken(const json_t *cards, const json_t *own)
{
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        if (card_shares_notebook(card, own) && json_flag(card, "has_run", false) &&
            text_is(json_text(card, "state"), "attached"))
            return card;
    }
    return NULL;
}

static const json_t *choose(const json_t *cards, const json_t *own, char **problem)
{
    json_t *choices = cards_choose(cards, own);
    size_t count = json_array_size(choices);
    const json_t *card = count == 1 ? json_array_get(choices, 0) : NULL;
    const json_t *taken = find_taken(cards, own);
    struct buf text = {0};
    if (count > 1) {
        buf_puts(&text, "this notebook has several kernels; name one of these, the newest last:");
        for (size_t i = 0; i < count; i++)
            buf_printf(&text, " %.8s", json_text(json_array_get(choices, i), "session_id"));
    } else if (count == 0 && taken != NULL) {
        buf_printf(&text,
                   "session %.8s of this notebook has another client already; `%%cellgate attach "
                   "--force %.8s` takes the kernel from that one",
                   json_text(taken, "session_id"), json_text(taken, "session_id"));
    } else if (count == 0) {
        buf_puts(&text, "no kernel of this notebook is waiting for a client; `%cellgate kernels` "
                        "lists the others, and `%cellgate recover` brings back the variables of "
                        "one that has ended");
    }
    *problem = text.data;
    json_decref(choices);
    return card;
}

static char *claim(const json_t *card, json_t *own, bool force)
{
    const char *id = json_text(card, "session_id");
    if (text_is(cli_notebook_session(), id))
        return xasprintf("session %.8s is this kernel", id);
    /* This kernel is about to end. */
    gateway_finish_saves();
    json_t *letter =
        json_pack("{ss sO? sO? sb}", "ask", "claim", "kernel", json_object_get(own, "kernel"),
                  "connection_file", json_object_get(own, "connection_file"), "force", force);
    struct mailbox kernel;
    char *problem = card_ask(card, letter, &kernel);
    if (problem == NULL)
        problem = gateway_attach(kernel.fd);
    mailbox_close(&kernel);
    return problem;
}

static enum exit_status attach(const struct cli *cli, bool force)
{
    if (getenv(NOTEBOOK_CELL_VARIABLE) == NULL)
        return cli_fail(
            "attach needs a client to hand over: open the notebook or `jupyter console` "
            "on a cellgate kernel, and run %%cellgate attach there");
    json_t *own = gateway_describe();
    json_t *cards = cards_load();
    char *problem = xstrdup(json_text(own, "error"));
    const json_t *card = NULL;
    if (problem == NULL)
        card = cli->operands.count ? cards_find(cards, cli->operands.items[0], &problem)
                                   : choose(cards, json_object_get(own, "kernel"), &problem);
    if (card != NULL)
        problem = claim(card, own, force);
    enum exit_status status = problem ? cli_fail("%s", problem) : EXIT_FINE;
    free(problem);
    json_decref(cards);
    json_decref(own);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    bool force = false;
    const struct cli_option options[] = {{"force", .flag = &force}, {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, 1);
    return cli_end(&cli, status == EXIT_FINE ? attach(&cli, force) : status);
}

const struct command command_attach = {
    .name = "attach",
    .arguments = "[SESSION] [--force]",
    .summary = "In a notebook, go on with a kernel that has outlived its client",
    .options = "  SESSION  a session id from `cellgate kernels`, or the start of one;\n"
               "           by default, this notebook's\n"
               "  --force  take the kernel from a client that still has it\n",
    .access = NOTEBOOK_PEOPLE,
    .run = run,
};
