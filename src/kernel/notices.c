/* News that no running cell can carry, kept for the next cell that someone will see. */
#include <stdlib.h>

#include "config/resources.h"
#include "kernel/internal.h"
#include "ledger/read/sessions.h"
#include "ledger/read/snapshots.h"

enum { KEPT_NOTICES = 16 };

void keep_notice(struct kernel *kernel, char *sentence)
{
    if (kernel->notices.count < KEPT_NOTICES && !strv_contains(&kernel->notices, sentence))
        strv_push(&kernel->notices, sentence);
    else
        free(sentence);
}

void keep_notice_of_idle_death(const struct runner *runner, const char *explanation)
{
    struct buf text = {0};
    buf_printf(&text, "Since the last cell: %s\nIts variables are gone. ", explanation);
    saving_describe_loss(&text, runner);
    keep_notice(runner->kernel, buf_take(&text));
}

void keep_notice_of_ending(const struct runner *runner, const char *type,
                           const struct outcome *outcome)
{
    if (outcome->missed) {
        if (outcome->explanation[0] != '\0')
            keep_notice_of_idle_death(runner, outcome->explanation);
        return;
    }
    const char *loss =
        outcome->frame ? "" : " Variables are gone; %cellgate recover rebuilds them.";
    keep_notice(runner->kernel,
                xasprintf("Code that ran between cells (%s) ended as %s. %s%s", type,
                          state_names[outcome->state], outcome->explanation, loss));
}

struct look_back {
    struct kernel *kernel;
    bool counts_variables;
    size_t variables;
    struct strv cut_off;
};

static void look_back(void *context, struct ledger *ledger, int64_t session, const char *notebook)
{
    struct look_back *look = context;
    if (look->counts_variables)
        look->variables = ledger_count_left_variables(ledger, session);
    ledger_list_cut_off(ledger, &look->cut_off);
}

static void on_looked_back(void *context)
{
    struct look_back *look = context;
    struct kernel *kernel = look->kernel;
    size_t variables = look->variables;
    for (size_t i = 0; i < look->cut_off.count; i++)
        keep_notice(kernel, xasprintf("The kernel of %s is an older cellgate, which cannot record "
                                      "in this ledger any more. Restart it.",
                                      look->cut_off.items[i]));
    strv_free(&look->cut_off);
    free(look);
    if (variables > 0 && !kernel->has_greeted)
        kernel->greeting =
            xasprintf("This notebook's last kernel left %zu variable%s. To get %s "
                      "back, run %%cellgate recover",
                      variables, variables == 1 ? "" : "s", variables == 1 ? "it" : "them");
}

void notices_look_back(struct kernel *kernel)
{
    struct look_back *look = xmalloc(sizeof *look);
    *look = (struct look_back){.kernel = kernel,
                               .counts_variables = settings_keep_snapshots(kernel->settings)};
    recorder_read(kernel->recorder, look_back, on_looked_back, look);
}

void show_notices(struct kernel *kernel, struct output_target *target, bool is_heard)
{
    if (is_heard && !kernel->has_looked_for_kernels) {
        char *sentence = listing_name_earlier_kernel(kernel);
        kernel->has_looked_for_kernels = true;
        if (sentence != NULL)
            replace_string(&kernel->greeting, sentence);
    }
    if (kernel->greeting != NULL && is_heard)
        output_notice(target, kernel->greeting);
    replace_string(&kernel->greeting, NULL);
    kernel->has_greeted = true;
    const char *change = kernel->has_told_of_change ? NULL : resource_change();
    if (change != NULL) {
        output_notice(target, change);
        kernel->has_told_of_change = true;
    }
    for (size_t i = 0; i < kernel->notices.count; i++)
        output_notice(target, kernel->notices.items[i]);
    strv_free(&kernel->notices);
}
