/* Settings, as a file and as KEY=VALUE: what is accepted can be handed on to another process. */
#include "config/settings.h"
#include "fuzz.h"

static void assert_can_be_given_again(const struct settings *settings)
{
    struct settings again;
    settings_init(&again);
    for (size_t i = 0; i < settings->given.count; i++) {
        char *problem = settings_assign(&again, settings->given.items[i]);
        assert(problem == NULL);
    }
    assert(again.cell_timeout == settings->cell_timeout && again.cell_timeout >= 0);
    assert(again.memory_limit == settings->memory_limit);
    assert(again.runner.count == settings->runner.count);
    settings_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xmemdup(data, size);
    struct settings settings;
    settings_init(&settings);
    char *problem = text[strspn(text, "abcdefghijklmnopqrstuvwxyz_")] == '='
                        ? settings_assign(&settings, text)
                        : settings_apply_json(&settings, text, size);
    if (problem == NULL)
        assert_can_be_given_again(&settings);
    settings_free(&settings);
    free(problem);
    free(text);
    return 0;
}
