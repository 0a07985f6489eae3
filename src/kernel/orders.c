/*
 * What a running %cellgate command has the gateway do, since only the gateway reaches the runners.
 * Each order is a letter, and is answered by one before the next is read.
 *
 *     settle   save what is unsaved, and answer when all that is being saved is in the ledger
 *     load     hand the enclosed socket to the runner of `language`; answers with its `generation`,
 *              and whether it is `confined`
 *     replay   run `code` in `language`, as a replay of `cell_id`; answers with `state` and
 * `cell_id`
 *     describe answers with the card of this `kernel`, and its `connection_file`
 *     attach   when the cell has ended, hand the client to the kernel behind the enclosed socket
 *
 * An answer has `error` when the order could not be carried out.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fs.h"
#include "base/text.h"
#include "kernel/internal.h"
#include "process/mailbox.h"

struct orders {
    struct execution *execution;
    struct loop *loop;
    struct mailbox command;
    bool is_busy;
    struct timer next_turn;
    struct runner *loader; /* these two while a load is under way */
    int socket;
    struct output_target unheard;
    bool has_loaded[LANGUAGE_COUNT];
    loop_fn *ended;
    void *context;
};

static void take_turn(void *context);

static void become_free(struct orders *orders)
{
    orders->is_busy = false;
    loop_timer_start(orders->loop, &orders->next_turn, 0, take_turn, orders);
}

static void refuse(struct orders *orders, const char *sentence)
{
    mailbox_send(&orders->command, json_pack("{so}", "error", json_from_text(sentence)), -1);
    become_free(orders);
}

static void on_settled(void *context)
{
    struct orders *orders = context;
    mailbox_send(&orders->command, json_object(), -1);
    become_free(orders);
}

static void settle(struct orders *orders, const json_t *order)
{
    saving_settle(orders->execution->kernel, on_settled, orders);
}

static void on_loaded(void *context, const struct outcome *outcome)
{
    struct orders *orders = context;
    orders->loader->load_target = NULL;
    if (outcome->explanation[0] != '\0')
        output_notice(&orders->execution->target, outcome->explanation);
    become_free(orders);
}

static void on_prepared(void *context, enum readiness readiness, const char *detail)
{
    struct orders *orders = context;
    struct runner *runner = orders->loader;
    bool is_passed =
        readiness == RUNNER_READY && supervisor_pass_socket(runner->supervisor, orders->socket);
    fs_close(&orders->socket);
    runner->is_awaited = false;
    if (!is_passed) {
        refuse(orders, detail ? detail : "The runner cannot load snapshots.");
        return;
    }
    orders->has_loaded[runner->spec.language] = true;
    runner->load_target = &orders->unheard;
    mailbox_send(&orders->command,
                 json_pack("{ss sb}", "generation", supervisor_generation(runner->supervisor)->id,
                           "confined", runner->confined),
                 -1);
    const struct task task = {.kind = TASK_REQUEST,
                              .members = "\"msg_type\":\"load\"",
                              .timeout = orders->execution->cell.timeout,
                              .for_agent = orders->execution->cell.record->origin == ORIGIN_AGENT};
    supervisor_run(runner->supervisor, &task, on_loaded, orders);
}

static enum language language_of(const json_t *order)
{
    return text_is(json_text(order, "language"), language_names[LANGUAGE_R]) ? LANGUAGE_R
                                                                             : LANGUAGE_PYTHON;
}

static void load(struct orders *orders, const json_t *order)
{
    orders->loader = &orders->execution->kernel->runners[language_of(order)];
    orders->socket = mailbox_take_enclosed(&orders->command);
    runners_guard_ledger(orders->execution->kernel);
    orders->loader->is_awaited = true;
    supervisor_prepare(orders->loader->supervisor, on_prepared, orders);
}

static void on_replayed(struct execution *replay)
{
    struct orders *orders = replay->outer->orders;
    const struct record *record = replay->cell.record;
    if (replay->cell.admitted) {
        mailbox_send(
            &orders->command,
            json_pack("{ss ss}", "state", state_names[record->state], "cell_id", record->cell_id),
            -1);
        become_free(orders);
    } else {
        refuse(orders, replay->cell.detail);
    }
    execution_free(replay);
}

static void replay(struct orders *orders, const json_t *order)
{
    struct execution *execution = orders->execution;
    enum language language = language_of(order);
    json_t *content = json_pack("{sO? sb}", "code", json_object_get(order, "code"), "silent", true);
    json_t *metadata = json_pack("{s{ss ss}}", "cellgate", "origin", "recovery", "language",
                                 language_names[language]);
    struct execution *replay =
        execution_new(execution->request, execution->cell.ports, content, metadata);
    const char *original = json_text(order, "cell_id");
    snprintf(replay->cell.record->replay_of, SHORT_ID_SIZE, "%s", original ? original : "");
    /* A silent cell would skip IPython's events, and with them the closing of figures. */
    replay->cell.silent = false;
    replay->target.muted = true;
    replay->is_staged = orders->has_loaded[language];
    replay->finished = on_replayed;
    json_decref(content);
    json_decref(metadata);
    execution_begin(replay);
}

static void describe(struct orders *orders, const json_t *order)
{
    const struct kernel *kernel = orders->execution->kernel;
    mailbox_send(&orders->command,
                 json_pack("{so so}", "kernel", listing_card(kernel), "connection_file",
                           json_from_text(kernel->runner_options.connection_file)),
                 -1);
    become_free(orders);
}

static void attach(struct orders *orders, const json_t *order)
{
    struct execution *execution = orders->execution;
    /* No client asked for a cell that was left behind, or is being replayed. */
    if (execution->outer != NULL || execution->kernel->catchup.is_keeping ||
        execution->kernel->catchup.request != NULL) {
        refuse(orders, "The client that sent this cell has gone.");
        return;
    }
    fs_close(&execution->claim);
    execution->claim = mailbox_take_enclosed(&orders->command);
    on_settled(orders);
}

/* A command that was interrupted, or failed, may have left its loads neither kept nor undone. */
static void end(struct orders *orders)
{
    struct execution *execution = orders->execution;
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        struct runner *runner = &execution->kernel->runners[language];
        if (!orders->has_loaded[language] || !supervisor_can(runner->supervisor, "snapshots"))
            continue;
        supervisor_notify(runner->supervisor, "abandon");
        if (execution->cell.record->is_command)
            saving_note_load(runner, execution->cell.record->cell_id);
    }
    loop_fn *ended = orders->ended;
    void *context = orders->context;
    loop_timer_stop(orders->loop, &orders->next_turn);
    output_target_close(&orders->unheard);
    mailbox_close(&orders->command);
    execution->orders = NULL;
    free(orders);
    ended(context);
}

static void take_turn(void *context)
{
    static const char *const names[] = {"settle", "load", "replay", "describe", "attach"};
    static void (*const carry_out[])(struct orders *, const json_t *) = {settle, load, replay,
                                                                         describe, attach};
    struct orders *orders = context;
    loop_unwatch(orders->loop, orders->command.fd);
    if (orders->is_busy)
        return;
    if (orders->ended != NULL) {
        end(orders);
        return;
    }
    json_t *order = mailbox_receive(&orders->command);
    if (order == NULL) {
        if (!orders->command.is_closed)
            loop_watch(orders->loop, orders->command.fd, POLLIN, take_turn, orders);
        return;
    }
    int kind = text_choice(json_text(order, "order"), names, COUNT_OF(names));
    orders->is_busy = true;
    if (kind < 0 || orders->execution->cell.cancelled)
        refuse(orders, "The kernel does not take that order now.");
    else
        carry_out[kind](orders, order);
    json_decref(order);
}

void orders_begin(struct execution *execution, int *commands_end)
{
    int ends[2];
    bool is_joined = mailbox_pair(ends);
    struct orders *orders = xmalloc(sizeof *orders);
    *orders = (struct orders){.execution = execution,
                              .loop = execution->kernel->loop,
                              .command = {.fd = ends[0], .is_closed = !is_joined},
                              .socket = -1};
    *commands_end = ends[1];
    execution->orders = orders;
    output_target_open(&orders->unheard, execution->kernel->output, NULL, 0);
    orders->unheard.muted = orders->unheard.unrecorded = true;
    fs_set_nonblocking(ends[0]);
    take_turn(orders);
}

void orders_end(struct orders *orders, loop_fn *ended, void *context)
{
    orders->ended = ended;
    orders->context = context;
    if (saves_stop_awaiting(orders->execution->kernel))
        orders->is_busy = false;
    take_turn(orders);
}
