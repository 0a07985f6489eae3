/* The safety rules, and the rest that the gateway reads in a cell's text before a runner does. */
#include "safety/rules.h"
#include "base/text.h"
#include "cell/command_line.h"
#include "cell/source.h"
#include "fuzz.h"

static void judge(struct record *record, enum language language)
{
    static const struct bounds bounds = {.workspace = "/home/u/project",
                                         .ledger = "/home/u/project/.cellgate",
                                         .home = "/home/u",
                                         .folder = "/home/u/project/notebooks",
                                         .settings = "/home/u/.config/cellgate",
                                         .connection_file = "/run/kernel.json"};
    record->language = language;
    struct verdict verdict = rules_judge(&bounds, record);
    assert(verdict.rule == NULL || verdict.advice != NULL);
    free(verdict.advice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf code = {0};
    text_add_utf8(&code, (const char *)data, size);
    struct record *record = record_new();
    record->code_size = code.size;
    record->code = xmemdup(buf_text(&code), code.size);
    judge(record, LANGUAGE_PYTHON);
    judge(record, LANGUAGE_R);

    struct language_line line = source_language_line(record->code, code.size);
    assert(line.start + line.size <= code.size);
    struct strv commands = {0};
    source_commands(record->code, code.size, &commands);
    for (size_t i = 0; i < commands.count; i++) {
        struct strv words = {0};
        struct strv names = {0};
        command_line_split(commands.items[i], record->language, NULL, &words, &names);
        strv_free(&words);
        strv_free(&names);
    }
    strv_free(&commands);
    free(source_title(record->code, code.size, 1));
    record_unref(record);
    buf_free(&code);
    return 0;
}
