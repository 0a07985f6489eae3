/*
 * The gateway's own comm, on which a frontend asks questions (question.h) without waiting for the
 * cell that runs or for a runner. It is always open, so a client has nothing to mend after a
 * restart. Each question runs as a child, like %cellgate, but is no cell.
 *
 * The answer is a comm_msg to the asker alone, on the channel that it used. No status is published:
 * an idle would tell every client, and a server that culls kernels, that a running cell has ended.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/text.h"
#include "kernel/internal.h"
#include "kernel/question.h"

enum { MOST_AT_ONCE = 16, ANSWER_LIMIT = 128 << 20, LONGEST_SECONDS = 120 };

struct question {
    struct kernel *kernel;
    struct message *message;
    struct job *job;
};

static void add_printed(struct buf *out, const char *key, const struct buf *text)
{
    json_add_key(out, key);
    json_add_string(out, buf_text(text), text->size);
}

/* Takes the message. */
static void answer(struct kernel *kernel, struct message *message, int status,
                   const struct job_result *printed)
{
    struct buf content = {0};
    buf_puts(&content, "{\"comm_id\":\"" QUESTION_COMM_ID "\",\"data\":{");
    json_add_count_member(&content, "status", status);
    add_printed(&content, "stdout", &printed->out);
    add_printed(&content, "stderr", &printed->err);
    add_printed(&content, "displays", &printed->extra);
    buf_puts(&content, "}}");
    const struct outgoing reply = {.type = "comm_msg",
                                   .parent = message->body[BODY_HEADER],
                                   .content = blob_from_buf(&content)};
    wire_send(kernel->wire, message->channel, message, &reply);
    blob_unref(reply.content);
    message_destroy(message);
}

static void refuse(struct kernel *kernel, struct message *message, const char *sentence)
{
    struct job_result printed = {0};
    buf_puts(&printed.err, sentence);
    answer(kernel, message, 2, &printed);
    job_result_free(&printed);
}

static const char *explain_failure(const struct job_result *result)
{
    if (result->start_error != 0)
        return "The cellgate program could not be started. If it has moved, restart the kernel.";
    if (result->cut_short || result->out.size + result->extra.size > ANSWER_LIMIT)
        return "The answer takes over two minutes or 128 MB. Run the command in a terminal.";
    return WIFEXITED(result->status) ? NULL : "The command ended on a signal.";
}

static void on_job_done(void *context, struct job_result *result)
{
    struct question *question = context;
    struct kernel *kernel = question->kernel;
    const char *failure = explain_failure(result);
    if (failure != NULL)
        refuse(kernel, question->message, failure);
    else
        answer(kernel, question->message, WEXITSTATUS(result->status), result);
    for (size_t i = 0; i < kernel->question_count; i++)
        if (kernel->questions[i] == question)
            kernel->questions[i] = kernel->questions[--kernel->question_count];
    free(question);
}

static void ask(struct kernel *kernel, struct message *message, const struct strv *words)
{
    const char *origin = json_text(json_object_get(message->metadata, "cellgate"), "origin");
    struct launch launch;
    own_program_launch_command(&launch, &kernel->runners[kernel->session.language],
                               kernel->runner_options.for_agent || text_is(origin, "agent"));
    /* A frontend cannot know where the cells have moved to, so paths start where the kernel did. */
    replace_string(&launch.folder, NULL);
    strv_extend(&launch.argv, words);
    if (text_is(words->items[0], "view"))
        unseen_note_extension(kernel, message);
    struct question *question = xmalloc(sizeof *question);
    *question = (struct question){kernel, message, NULL};
    ARRAY_ADD(kernel->questions, kernel->question_count, question);
    struct job *job =
        job_start(kernel->loop, &launch, NULL, LONGEST_SECONDS, on_job_done, question);
    if (job != NULL)
        question->job = job;
}

bool comm_take(struct kernel *kernel, struct message *message)
{
    const struct blob *content = message->body[BODY_CONTENT];
    if (!text_is(message->type, "comm_msg") || !question_is_addressed(content->data, content->size))
        return false;
    struct strv words = {0};
    const char *problem = message_decode(message);
    if (problem == NULL)
        problem = question_parse(message->content, &words);
    if (problem == NULL && kernel->question_count == MOST_AT_ONCE)
        problem = "Sixteen questions are being answered already. Ask again in a moment.";
    if (problem != NULL)
        refuse(kernel, message, problem);
    else
        ask(kernel, message, &words);
    strv_free(&words);
    return true;
}

void comm_free(struct kernel *kernel)
{
    for (size_t i = 0; i < kernel->question_count; i++) {
        job_abandon(kernel->questions[i]->job);
        message_destroy(kernel->questions[i]->message);
        free(kernel->questions[i]);
    }
    free((void *)kernel->questions);
}
