#include "gate/hook.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fs.h"
#include "base/json.h"
#include "base/text.h"

enum { LONGEST_REASON = 2000 };

static char *absolute_if_file(const char *word)
{
    struct stat status;
    bool is_file = word[0] != '/' && stat(word, &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? realpath(word, NULL) : NULL;
}

void hook_init(struct hook *hook, const struct sandbox *sandbox)
{
    const struct strv *words = &sandbox->settings->safety_hook;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        char *path = i == 0 ? fs_find_program(word) : absolute_if_file(word);
        strv_add(&hook->command, path ? path : word);
        if (fs_path_within(sandbox->workspace->root, hook->command.items[i]) != NULL)
            hook->lives_in_workspace = true;
        free(path);
    }
}

void hook_free(struct hook *hook)
{
    strv_free(&hook->command);
    while (hook->recent_count > 0)
        record_unref(hook->recent[--hook->recent_count]);
}

void hook_remember(struct hook *hook, struct record *record)
{
    if (hook->command.count == 0)
        return;
    if (hook->recent_count == HOOK_RECENT_CELLS) {
        record_unref(hook->recent[0]);
        hook->recent_count--;
        for (size_t i = 0; i < hook->recent_count; i++)
            hook->recent[i] = hook->recent[i + 1];
    }
    hook->recent[hook->recent_count++] = record_ref(record);
}

static void add_cell(struct buf *out, const struct record *record)
{
    buf_putc(out, '{');
    json_add_text_member(out, "cell_id", record->cell_id);
    json_add_count_member(out, "index", record->index);
    json_add_text_member(out, "language", language_names[record->language]);
    json_add_text_member(out, "origin", origin_names[record->origin]);
    json_add_text_member(out, "state", state_names[record->state]);
    json_add_key(out, "code");
    json_add_string(out, record->code, record->code_size);
    json_add_key(out, "user_expressions");
    buf_puts(out, record->user_expressions ? record->user_expressions : "{}");
    buf_putc(out, '}');
}

void hook_prepare(const struct hook *hook, const struct sandbox *sandbox,
                  const struct record *record, struct plan *plan, struct buf *input)
{
    plan_init(plan);
    strv_extend(&plan->argv, &hook->command);
    /* The hook is not confined, so it must not load what a cell left in the workspace. */
    if (sandbox->settings->sandbox != SANDBOX_OFF) {
        plan->folder = xstrdup("/");
        if (hook->lives_in_workspace)
            plan_setenv(plan, "PYTHONSAFEPATH", "1");
    }
    buf_putc(input, '{');
    json_add_text_member(input, "session_id", record->session_id);
    json_add_text_member(input, "workspace", sandbox->workspace->root);
    json_add_key(input, "cell");
    add_cell(input, record);
    json_add_key(input, "recent");
    buf_putc(input, '[');
    for (size_t i = 0; i < hook->recent_count; i++) {
        if (i > 0)
            buf_putc(input, ',');
        add_cell(input, hook->recent[i]);
    }
    buf_puts(input, "]}\n");
}

static char *say_refused(const char *reason)
{
    struct buf out = {0};
    size_t size = strnlen(reason, LONGEST_REASON);
    while (size > 0 && reason[size - 1] == '\n')
        size--;
    buf_puts(&out, size ? "The safety hook refused it: " : "The safety hook refused it.");
    text_add_utf8(&out, reason, size);
    return buf_take(&out);
}

/* The answer is {"decision": WORD, "reason": TEXT}, or the word and the reason as plain text. */
static char *read_answer(const struct buf *answer, char **reason)
{
    const char *text = buf_text(answer) + strspn(buf_text(answer), " \t\r\n");
    if (*text != '{') {
        size_t size = strcspn(text, ": \t\r\n");
        *reason = xstrdup(text + size + strspn(text + size, ": \t\r\n"));
        return xmemdup(text, size);
    }
    json_t *object = json_parse(answer->data, answer->size, NULL);
    char *decision = xstrdup(json_text(object, "decision"));
    *reason = xstrdup(json_text(object, "reason"));
    json_decref(object);
    return decision;
}

static char *say_failed(const struct job_result *result)
{
    char *cause = NULL;
    if (result->start_error)
        cause = xasprintf("could not start (%s)", strerror(result->start_error));
    else if (result->cut_short)
        cause = xasprintf("did not answer in %d seconds", HOOK_SECONDS);
    else if (WIFSIGNALED(result->status))
        cause = xasprintf("was ended by signal %d", WTERMSIG(result->status));
    else if (WEXITSTATUS(result->status) != 0)
        cause = xasprintf("exited with status %d", WEXITSTATUS(result->status));
    else
        cause = xstrdup("answered neither allow nor refuse");
    char *advice = xasprintf("The safety hook %s, and no cell runs unscreened. Try again, or ask "
                             "whoever set `safety_hook` to mend it.",
                             cause);
    free(cause);
    return advice;
}

const char *hook_verdict(const struct job_result *result, char **advice)
{
    char *reason = NULL;
    char *decision = read_answer(&result->out, &reason);
    const char *rule = NULL;
    if (text_is(decision, "refuse")) {
        rule = "safety_hook";
        *advice = say_refused(reason ? reason : "");
    } else if (!text_is(decision, "allow") || !job_succeeded(result)) {
        rule = "safety_hook_failed";
        *advice = say_failed(result);
    }
    free(decision);
    free(reason);
    return rule;
}
