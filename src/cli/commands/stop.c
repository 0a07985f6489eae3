#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "linger/card.h"

/* Takes the problem. */
static enum exit_status fail(char *problem)
{
    cli_fail("%s", problem);
    free(problem);
    return EXIT_NO;
}

static void report(const struct cli *cli, const char *id)
{
    struct buf line = {0};
    if (!cli->json) {
        print_note(STYLE_PLAIN, "Stopped session %.8s.", id);
        return;
    }
    buf_putc(&line, '{');
    json_add_text_member(&line, "session_id", id);
    buf_putc(&line, '}');
    print_line(&line);
}

/* All are asked before any is waited for, since each may take seconds to save its variables. */
static enum exit_status stop(const struct cli *cli, const json_t *cards)
{
    enum exit_status status = EXIT_FINE;
    size_t count = json_array_size(cards);
    struct mailbox *kernels = xcalloc(count, sizeof *kernels);
    for (size_t i = 0; i < count; i++) {
        char *problem =
            card_ask(json_array_get(cards, i), json_pack("{ss}", "ask", "stop"), &kernels[i]);
        /* One that has just ended by itself is as good as stopped. */
        if (problem != NULL && !kernels[i].is_closed) {
            status = fail(problem);
            mailbox_close(&kernels[i]);
        } else {
            free(problem);
        }
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *card = json_array_get(cards, i);
        const char *id = json_text(card, "session_id");
        if (kernels[i].fd >= 0 && card_await_exit(&kernels[i]))
            report(cli, id);
        else if (kernels[i].fd >= 0)
            status = cli_fail("session %.8s has not ended yet; its process is %lld", id,
                              (long long)json_count(card, "pid", 0));
        mailbox_close(&kernels[i]);
    }
    free(kernels);
    return status;
}

static void choose_all(const struct cli *cli, const json_t *cards, json_t *chosen)
{
    for (size_t i = 0; i < json_array_size(cards); i++) {
        json_t *card = json_array_get(cards, i);
        const char *id = json_text(card, "session_id");
        if (!text_is(json_text(card, "state"), "attached"))
            json_array_append(chosen, card);
        else if (!cli->json && !text_is(cli_notebook_session(), id))
            print_note(STYLE_FAINT, "Session %.8s has a client, so it is stopped only by name.",
                       id);
    }
    if (!cli->json && json_array_size(chosen) == 0)
        print_note(STYLE_PLAIN, "No kernel is without its client.");
}

static enum exit_status choose_named(const struct cli *cli, const json_t *cards, json_t *chosen)
{
    for (size_t i = 0; i < cli->operands.count; i++) {
        char *problem = NULL;
        json_t *card = cards_find(cards, cli->operands.items[i], &problem);
        if (card == NULL)
            return fail(problem);
        if (text_is(cli_notebook_session(), json_text(card, "session_id")))
            return cli_fail("that is this kernel; shut it down from the client");
        json_array_append(chosen, card);
    }
    return EXIT_FINE;
}

static enum exit_status choose_and_stop(const struct cli *cli, bool all)
{
    if (all == (cli->operands.count > 0))
        return cli_usage_error(cli, "stop needs either a session or --all");
    json_t *cards = cards_load();
    json_t *chosen = json_array();
    enum exit_status status = choose_named(cli, cards, chosen);
    if (all)
        choose_all(cli, cards, chosen);
    if (status == EXIT_FINE)
        status = stop(cli, chosen);
    json_decref(chosen);
    json_decref(cards);
    return status;
}

static enum exit_status run(int argc, char **argv)
{
    struct cli cli;
    bool all = false;
    const struct cli_option options[] = {{"all", 'a', .flag = &all}, {0}};
    enum exit_status status = cli_begin(&cli, argc, argv, options, 0, SIZE_MAX);
    return cli_end(&cli, status == EXIT_FINE ? choose_and_stop(&cli, all) : status);
}

const struct command command_stop = {
    .name = "stop",
    .arguments = "SESSION... | --all",
    .summary = "End kernels that have outlived their client, and save their variables",
    .options = "  SESSION    a session id from `cellgate kernels`, or the start of one\n"
               "  -a, --all  every kernel that has no client\n",
    .access = NOTEBOOK_PEOPLE,
    .run = run,
};
