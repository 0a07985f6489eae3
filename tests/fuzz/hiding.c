/* The hiding rule: a hidden cell names submit_output, and one more statement makes it visible. */
#include "cell/hiding.h"
#include "fuzz.h"

static void try(enum language language, const char *code, size_t size)
{
    if (!is_completion_only(language, code, size))
        return;
    assert(memmem(code, size, "submit_output", strlen("submit_output")) != NULL);
    struct buf longer = {0};
    buf_add(&longer, code, size);
    buf_puts(&longer, "\nunlink(path)");
    assert(!is_completion_only(language, longer.data, longer.size));
    buf_free(&longer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try(LANGUAGE_PYTHON, (const char *)data, size);
    try(LANGUAGE_R, (const char *)data, size);
    return 0;
}
