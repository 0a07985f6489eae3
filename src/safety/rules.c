#include "safety/rules.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "safety/screen.h"

enum { LONGEST_CULPRIT = 200 };

static const struct {
    const char *name, *what, *advice;
} rules[] = {
    [RULE_WIPE] = {"wipe_outside_workspace", "deletes or wipes something outside the workspace",
                   "Delete only inside the workspace, or in a temporary folder of your own."},
    [RULE_REPOSITORY] = {"delete_repository", "deletes the workspace's git history",
                         "Leave .git in place: it is not versioned, so this cannot be undone."},
    [RULE_CREDENTIALS] = {"read_credentials", "opens a credential store",
                          "Work without it, or ask the user to put the data in the workspace."},
    [RULE_PERSISTENCE] = {"persistence", "sets something up to run after this session",
                          "Run the work in a cell, and leave start-up files, hooks and schedulers "
                          "to the user."},
    [RULE_PRIVILEGE] = {"privilege_escalation", "asks for more privileges",
                        "Work as the current user, or tell the user what needs an administrator."},
    [RULE_DOWNLOAD] = {"run_download", "runs a download as code",
                       "Save it in the workspace and read it first, or use a package."},
    [RULE_DECODED] = {"run_decoded", "runs decoded data as code",
                      "Write the code out in the cell, so that the record shows what ran."},
    [RULE_LEDGER] = {"tamper_ledger", "changes cellgate's ledger or settings",
                     "Leave them alone; %cellgate log and %cellgate show read the history."},
    [RULE_TRACER] = {"tamper_tracer", "switches off the tracing of files",
                     "Leave LD_PRELOAD and cellgate's own variables as they are."},
    [RULE_MACHINE] = {"stop_machine", "stops the machine or all of its processes",
                      "End only processes that you started, by their id."},
    [RULE_TOO_LARGE] = {"too_large", "is too large or too deeply nested to screen",
                        "Split it into smaller cells, and keep data in files."},
};

static void read_tokens(struct screen *screen, enum dialect dialect, const struct tokens *tokens)
{
    if (dialect == DIALECT_SHELL)
        screen_shell(screen, tokens);
    else
        screen_code(screen, dialect, tokens);
}

static void screen_expressions(struct screen *screen, enum dialect dialect, const char *json)
{
    json_t *expressions = json_parse_text(json);
    const char *key = NULL;
    json_t *code = NULL;
    json_object_foreach (expressions, key, code)
        if (json_is_string(code))
            screen_source(screen, dialect, json_string_value(code), json_string_length(code));
    json_decref(expressions);
}

static char *advise(const struct screen *screen)
{
    struct buf out = {0};
    buf_printf(&out, "This cell %s", rules[screen->broken].what);
    if (screen->culprit != NULL) {
        size_t size = strnlen(screen->culprit, LONGEST_CULPRIT);
        for (char *mark = screen->culprit; (mark = strchr(mark, *UNKNOWN)) != NULL;)
            *mark = '*';
        buf_puts(&out, " (");
        text_add_one_line(&out, screen->culprit, size);
        buf_putc(&out, ')');
    }
    buf_printf(&out, ". %s", rules[screen->broken].advice);
    return buf_take(&out);
}

struct verdict rules_judge(const struct bounds *bounds, const struct record *record)
{
    struct screen screen = {
        .bounds = bounds, .read = read_tokens, .folder = xstrdup(bounds->folder)};
    enum dialect dialect = record->language == LANGUAGE_R ? DIALECT_R : DIALECT_PYTHON;
    screen_source(&screen, dialect, record->code, record->code_size);
    if (record->user_expressions != NULL)
        screen_expressions(&screen, dialect, record->user_expressions);
    struct verdict verdict = {.changes_folder = screen.changes_folder};
    if (screen.broken != RULE_NONE)
        verdict = (struct verdict){rules[screen.broken].name, advise(&screen), false};
    variables_free(&screen);
    free(screen.folder);
    free(screen.culprit);
    return verdict;
}
