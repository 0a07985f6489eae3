/*
 * cellgate receive: the process that takes a kernel's snapshots into the store. It is apart from
 * the gateway so that it can run at a low priority, and finish after a restart or a kill.
 *
 * Its stdin is a mailbox. Each letter encloses a saver's socket, and is answered when that is done.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fs.h"
#include "cli/cli.h"
#include "process/mailbox.h"
#include "snapshot/receiver.h"
#include "snapshot/secrets.h"

/* Not the lowest: an undo waits for it, and on a busy machine it would then wait for long. */
enum { NICENESS = 10 };

static void read_texts(const json_t *letter, const char *key, struct strv *texts,
                       void (*add)(struct strv *texts, const char *text))
{
    size_t i;
    json_t *text;
    json_array_foreach (json_object_get(letter, key), i, text)
        if (json_is_string(text))
            add(texts, json_string_value(text));
}

static json_t *answer(struct cli *cli, struct store *store, const json_t *letter, int socket,
                      struct strv *secrets)
{
    struct strv suspects = {0};
    struct strv unsaved = {0};
    read_texts(letter, "passwords", secrets, secrets_add_password);
    read_texts(letter, "credentials", secrets, secrets_add_file);
    read_texts(letter, "suspects", &suspects, strv_add);
    ledger_clear_fault(cli->ledger);
    const struct save_order order = {
        .generation_id = json_text(letter, "generation"),
        .cell = ledger_cell_by_id(cli->ledger, json_text(letter, "cell_id")),
        .checks_all = json_flag(letter, "checks_all", true),
        .limit = cli->settings.snapshot_limit,
        .secrets = secrets,
        .suspects = &suspects};
    const char *problem = receive_snapshot(cli->ledger, store, &order, socket, &unsaved);
    json_t *names = json_array();
    for (size_t i = 0; i < unsaved.count; i++)
        json_array_append_new(names, json_from_text(unsaved.items[i]));
    strv_free(&unsaved);
    strv_free(&suspects);
    return json_pack("{ss? so}", "problem", problem, "unsaved", names);
}

static enum exit_status receive(struct cli *cli)
{
    struct mailbox gateway = {.fd = STDIN_FILENO};
    struct strv secrets = {0};
    int lock = receiver_lock(&cli->workspace, cli_find_session(cli, "this"));
    struct store *store = store_new(&cli->workspace, &cli->settings);
    secrets_add_environment(&secrets);
    /* With the cache, cells wait for saves. */
    if (!cli->settings.cache)
        setpriority(PRIO_PROCESS, 0, NICENESS);
    for (json_t *letter; (letter = mailbox_receive(&gateway)) != NULL; json_decref(letter))
        mailbox_send(&gateway,
                     answer(cli, store, letter, mailbox_take_enclosed(&gateway), &secrets), -1);
    store_destroy(store);
    fs_close(&lock);
    strv_free(&secrets);
    mailbox_close(&gateway);
    return EXIT_FINE;
}

static enum exit_status run(int argc, char **argv)
{
    /* VS Code sends these to every descendant of a kernel that it interrupts or restarts. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    struct cli cli;
    enum exit_status status = cli_begin(&cli, argc, argv, NULL, 0, 0);
    cli.needs_no_hashes = true;
    if (status == EXIT_FINE)
        status = cli_open_ledger(&cli) ? receive(&cli) : EXIT_NO;
    return cli_end(&cli, status);
}

const struct command command_receive = {.name = "receive", .access = NOTEBOOK_PEOPLE, .run = run};
