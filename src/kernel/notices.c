/* News that no running cell can carry, kept for the next cell that someone will see. */
#include <stdlib.h>

#include "kernel/internal.h"

enum { KEPT_NOTICES = 16 };

void keep_notice(struct kernel *kernel, char *sentence)
{
    if (kernel->notices.count < KEPT_NOTICES && !strv_contains(&kernel->notices, sentence))
        strv_push(&kernel->notices, sentence);
    else
        free(sentence);
}

void keep_notice_of_idle_death(struct kernel *kernel, const char *explanation)
{
    keep_notice(kernel,
                xasprintf("Since the last cell: %s\nIts variables are gone. To rebuild them from "
                          "the record, run %%cellgate recover",
                          explanation));
}

void keep_notice_of_ending(struct kernel *kernel, const char *type, const struct outcome *outcome)
{
    if (outcome->missed) {
        if (outcome->explanation[0] != '\0')
            keep_notice_of_idle_death(kernel, outcome->explanation);
        return;
    }
    const char *loss =
        outcome->frame ? "" : " Variables are gone; %cellgate recover rebuilds them.";
    keep_notice(kernel, xasprintf("Code that ran between cells (%s) ended as %s. %s%s", type,
                                  state_names[outcome->state], outcome->explanation, loss));
}

void show_notices(struct kernel *kernel, struct output_target *target)
{
    for (size_t i = 0; i < kernel->notices.count; i++)
        output_notice(target, kernel->notices.items[i]);
    strv_free(&kernel->notices);
}
