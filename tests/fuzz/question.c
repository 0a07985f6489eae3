/* The content of a comm_msg. What is let through must not be able to change anything. */
#include "kernel/question.h"
#include "base/alloc.h"
#include "base/text.h"
#include "fuzz.h"

static void assert_only_reads(const struct strv *words)
{
    static const char *const writers[] = {"doctor",    "export",  "forget", "gc",      "install",
                                          "kernel",    "recover", "redo",   "refresh", "report",
                                          "reproduce", "restore", "run",    "undo",    "uninstall"};
    assert(words->count > 0);
    if (text_choice(words->items[0], writers, COUNT_OF(writers)) >= 0)
        assert(text_is(words->items[1], "--dry-run"));
    for (size_t i = 0; i < words->count; i++)
        assert(!text_is(words->items[i], "--set") && !text_is(words->items[i], "--output") &&
               !text_starts_with(words->items[i], "-o"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xmemdup((const char *)data, size);
    if (question_is_addressed(text, size)) {
        json_t *content = json_parse(text, size, NULL);
        struct strv words = {0};
        assert(json_is_object(content));
        if (question_parse(content, &words) == NULL)
            assert_only_reads(&words);
        strv_free(&words);
        json_decref(content);
    }
    free(text);
    return 0;
}
