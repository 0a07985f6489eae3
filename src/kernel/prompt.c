/* input(): a runner's question goes to the client that ran the cell. Answers are never stored. */
#include <stdlib.h>

#include "base/text.h"
#include "kernel/internal.h"

static const double retry_seconds = 0.05;

void prompt_stop_waiting(struct shell *shell)
{
    struct prompt *prompt = &shell->prompt;
    if (prompt->runner == NULL)
        return;
    supervisor_await_input(prompt->runner->supervisor, execution_subshell(shell->execution), false);
    loop_timer_stop(shell->kernel->loop, &prompt->retry);
}

void prompt_withdraw(struct shell *shell)
{
    struct prompt *prompt = &shell->prompt;
    prompt_stop_waiting(shell);
    blob_unref(prompt->content);
    *prompt = (struct prompt){0};
}

/* A client's stdin socket may connect later than its shell socket. */
static void send_question(void *context)
{
    struct shell *shell = context;
    const struct catchup *catchup = &shell->kernel->catchup;
    if (catchup->is_keeping)
        return;
    const struct message *request =
        (catchup->request ? catchup->request : shell->execution->request)->message;
    const struct outgoing question = {.type = "input_request",
                                      .parent = request->body[BODY_HEADER],
                                      .content = shell->prompt.content};
    if (!wire_send(shell->kernel->wire, CHANNEL_STDIN, request, &question))
        loop_timer_start(shell->kernel->loop, &shell->prompt.retry, retry_seconds, send_question,
                         shell);
}

void prompt_repeat(struct shell *shell)
{
    if (shell->prompt.runner != NULL)
        send_question(shell);
}

void prompt_ask(struct runner *runner, const struct frame *frame)
{
    struct execution *execution = running_execution(runner, json_text(frame->members, "subshell"));
    json_int_t call = json_count(frame->members, "call", 0);
    if (execution != NULL)
        execution->is_interactive = true;
    if (execution == NULL || execution->target.muted ||
        !json_flag(execution->request->message->content, "allow_stdin", false)) {
        supervisor_answer(runner->supervisor, call, NULL,
                          "This client cannot be asked for input. Put the value in the code.");
        return;
    }
    struct shell *shell = execution->shell;
    if (shell->prompt.runner != NULL)
        supervisor_answer(runner->supervisor, shell->prompt.call, NULL,
                          "Another prompt has replaced this one.");
    prompt_withdraw(shell);
    /* An answer to an interrupted prompt must not be taken for this one's. */
    for (struct message *late; (late = wire_receive(shell->kernel->wire, CHANNEL_STDIN)) != NULL;)
        prompt_take_reply(shell->kernel, late);

    const char *text = json_text(frame->members, "prompt");
    struct buf content = {0};
    buf_putc(&content, '{');
    json_add_text_member(&content, "prompt", text ? text : "");
    json_add_flag_member(&content, "password", json_flag(frame->members, "password", false));
    buf_putc(&content, '}');
    shell->prompt = (struct prompt){.runner = runner,
                                    .call = call,
                                    .is_password = json_flag(frame->members, "password", false),
                                    .content = blob_from_buf(&content)};
    output_target_flush(&execution->target);
    supervisor_await_input(runner->supervisor, execution_subshell(execution), true);
    send_question(shell);
}

/* A reply need not name its question, so it goes by who was asked, or else to the first. */
static struct shell *find_asker(struct kernel *kernel, const struct message *reply)
{
    struct shell *first = NULL;
    for (struct shell *shell = &kernel->shell; shell != NULL; shell = shell->next) {
        if (shell->prompt.runner == NULL)
            continue;
        if (text_is(shell->execution->request->message->client, reply->client))
            return shell;
        first = first ? first : shell;
    }
    return first;
}

void prompt_take_reply(struct kernel *kernel, struct message *message)
{
    struct shell *shell = find_asker(kernel, message);
    if (shell != NULL && text_is(message->type, "input_reply")) {
        const struct prompt *prompt = &shell->prompt;
        const char *problem = message_decode(message);
        const json_t *value = json_object_get(message->content, "value");
        if (problem == NULL && !json_is_string(value))
            problem = "The client's input_reply holds no text.";
        if (problem == NULL && prompt->is_password)
            saving_note_password(shell->execution, json_string_value(value));
        supervisor_answer(prompt->runner->supervisor, prompt->call, value, problem);
        prompt_withdraw(shell);
    }
    message_destroy(message);
}
