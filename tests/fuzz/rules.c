/* The safety rules, and the rest that the gateway reads in a cell's text before a runner does. */
#include "safety/rules.h"
#include "base/text.h"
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
    free(source_command(record->code, code.size));
    free(source_title(record->code, code.size, 1));
    record_unref(record);
    buf_free(&code);
    return 0;
}
