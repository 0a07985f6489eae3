/*
 * Reads {"language", "code", "user_expressions"} on each line, and prints what the hiding rule and
 * the safety rules say of it as {"hidden", "rule", "advice"}. No code is run.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"
#include "cell/hiding.h"
#include "safety/rules.h"

static const struct bounds bounds = {
    .workspace = "/home/user/project",
    .ledger = "/home/user/project/.cellgate",
    .home = "/home/user",
    .folder = "/home/user/project/notebooks",
    .settings = "/home/user/.config/cellgate",
    .connection_file = "/srv/kernel-1.json",
};

static void judge(const json_t *request)
{
    const json_t *code = json_object_get(request, "code");
    struct record *record = record_new();
    record->language = text_is(json_text(request, "language"), "r") ? LANGUAGE_R : LANGUAGE_PYTHON;
    record->code_size = json_string_length(code);
    record->code = xmemdup(json_string_value(code), record->code_size);
    record->user_expressions = json_dumps(json_object_get(request, "user_expressions"), 0);
    struct verdict verdict = rules_judge(&bounds, record);

    struct buf out = {0};
    buf_putc(&out, '{');
    json_add_flag_member(&out, "hidden",
                         is_completion_only(record->language, record->code, record->code_size));
    json_add_text_member(&out, "rule", verdict.rule);
    json_add_text_member(&out, "advice", verdict.advice);
    printf("%s}\n", out.data);
    buf_free(&out);
    free(verdict.advice);
    record_unref(record);
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
        json_t *request = json_parse(line, (size_t)size, NULL);
        judge(request);
        json_decref(request);
    }
    free(line);
    return 0;
}
