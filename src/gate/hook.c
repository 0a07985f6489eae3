#include "gate/hook.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fs.h"
#include "base/json.h"
#include "base/text.h"

enum { LONGEST_REASON = 2000, MOST_SECONDS = 10, FEWEST_SECONDS = 2 };

static char *absolute_if_file(const char *word)
{
    struct stat status;
    bool is_file = word[0] != '/' && stat(word, &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? realpath(word, NULL) : NULL;
}

void hook_init(struct hook *hook, const struct sandbox *sandbox)
{
    double limit = sandbox->settings->cell_timeout;
    hook->seconds = limit > 0 ? fmin(MOST_SECONDS, fmax(limit, FEWEST_SECONDS)) : MOST_SECONDS;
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
                  const struct record *record, struct launch *launch, struct buf *input)
{
    launch_init(launch);
    strv_extend(&launch->argv, &hook->command);
    /* The hook is not confined, so it must not load what a cell left in the workspace. */
    if (sandbox->settings->sandbox != SANDBOX_OFF) {
        launch->folder = xstrdup("/");
        if (hook->lives_in_workspace)
            launch_setenv(launch, "PYTHONSAFEPATH", "1");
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

static void add_reason(struct buf *out, const char *reason)
{
    size_t size = strnlen(reason, LONGEST_REASON);
    while (size > 0 && reason[size - 1] == '\n')
        size--;
    buf_puts(out, size ? " It said: " : "");
    text_add_utf8(out, reason, size);
}

/* Of several, the latest here counts, so an answer at odds with itself allows nothing. */
enum decision { DECISION_NONE, DECISION_ALLOW, DECISION_UNCLEAR, DECISION_REFUSE };

static enum decision decision_of_word(const char *word, size_t size)
{
    static const char *const refusals[] = {"refuse", "deny", "block", "reject"};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (size == strlen(refusals[i]) && strncasecmp(word, refusals[i], size) == 0)
            return DECISION_REFUSE;
    bool allows = size == strlen("allow") && strncasecmp(word, "allow", size) == 0;
    return allows ? DECISION_ALLOW : DECISION_UNCLEAR;
}

static enum decision decision_of_object(const json_t *object)
{
    static const char *const keys[] = {"decision", "verdict", "action", "allow", "allowed"};
    enum decision decision = DECISION_NONE;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = json_object_get(object, keys[i]);
        enum decision said = value ? DECISION_UNCLEAR : DECISION_NONE;
        if (json_is_boolean(value) && text_starts_with(keys[i], "allow"))
            said = json_is_true(value) ? DECISION_ALLOW : DECISION_REFUSE;
        else if (json_is_string(value))
            said = decision_of_word(json_string_value(value), json_string_length(value));
        decision = said > decision ? said : decision;
    }
    return decision;
}

/* The answer is a JSON object, or a word and the reason as plain text. */
static enum decision read_answer(const struct buf *answer, char **reason)
{
    const char *text = buf_text(answer) + strspn(buf_text(answer), " \t\r\n");
    if (*text != '{') {
        size_t size = strcspn(text, ": \t\r\n");
        enum decision decision = decision_of_word(text, size);
        if (decision != DECISION_UNCLEAR)
            text += size + strspn(text + size, ": \t\r\n");
        *reason = xstrdup(text);
        return decision;
    }
    json_t *object = json_parse(answer->data, answer->size, NULL);
    enum decision decision = decision_of_object(object);
    const char *given = json_text(object, "reason");
    *reason = xstrdup(given ? given : "");
    json_decref(object);
    return decision;
}

static void add_failure(struct buf *out, const struct hook *hook, const struct job_result *result)
{
    buf_puts(out, "The safety hook ");
    if (result->start_error)
        buf_printf(out, "could not start (%s)", strerror(result->start_error));
    else if (result->cut_short)
        buf_printf(out, "did not answer in %g seconds", hook->seconds);
    else if (WIFSIGNALED(result->status))
        buf_printf(out, "was ended by signal %d", WTERMSIG(result->status));
    else if (WEXITSTATUS(result->status) != 0)
        buf_printf(out, "exited with status %d", WEXITSTATUS(result->status));
    else
        buf_puts(out, "printed neither `allow` nor `refuse REASON`");
    buf_puts(out, ", and no cell runs unscreened. Try again, or ask whoever set `safety_hook` to "
                  "mend it.");
}

const char *hook_verdict(const struct hook *hook, const struct job_result *result, char **advice)
{
    char *reason = NULL;
    enum decision decision = read_answer(&result->out, &reason);
    const char *rule = NULL;
    struct buf out = {0};
    if (decision == DECISION_REFUSE) {
        rule = "safety_hook";
        buf_puts(&out, "The safety hook refused it.");
    } else if (decision != DECISION_ALLOW || !job_succeeded(result)) {
        rule = "safety_hook_failed";
        add_failure(&out, hook, result);
    }
    if (rule != NULL) {
        add_reason(&out, reason);
        *advice = buf_take(&out);
    }
    free(reason);
    return rule;
}
