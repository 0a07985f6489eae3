/* This kernel's card (linger/card.h), and what it has to say of the others'. */
#include <ctype.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "base/time_text.h"
#include "kernel/internal.h"
#include "linger/card.h"

static const char *state_of(const struct kernel *kernel)
{
    if (kernel->closing)
        return "ending";
    if (kernel->linger.left == 0)
        return "attached";
    return shells_have_work(kernel) ? "working" : "waiting";
}

static bool is_confined(const struct kernel *kernel)
{
    return kernel->runner_options.for_agent || kernel->settings->sandbox != SANDBOX_OFF;
}

json_t *listing_card(const struct kernel *kernel)
{
    const struct listing *listing = &kernel->listing;
    double left = kernel->linger.left;
    struct utsname here;
    uname(&here);
    return json_pack("{ss ss so so so si sf ss sb sb sf sf}", "session_id", kernel->session.id,
                     "language", language_names[kernel->session.language], "notebook",
                     json_from_path(listing->notebook), "folder", json_from_path(listing->folder),
                     "host", json_from_text(here.nodename), "pid", (int)getpid(), "started",
                     listing->started, "state", state_of(kernel), "has_run",
                     kernel->session.execution_count > 0, "is_confined", is_confined(kernel),
                     "left", left, "ends", left ? left + kernel->settings->linger : 0);
}

void listing_init(struct kernel *kernel)
{
    char *folder = realpath(".", NULL);
    kernel->listing = (struct listing){.notebook = xstrdup(getenv("JPY_SESSION_NAME")),
                                       .folder = folder ? folder : xstrdup(kernel->workspace.root),
                                       .started = clock_wall(),
                                       .socket = -1};
}

/* Also after the state folder was tidied away, or the kernel would run unseen. */
static bool listen_for_visitors(struct kernel *kernel)
{
    struct listing *listing = &kernel->listing;
    if (card_has_socket(kernel->session.id))
        return true;
    loop_unwatch(kernel->loop, listing->socket);
    fs_close(&listing->socket);
    listing->socket = card_listen(kernel->session.id);
    if (listing->socket >= 0)
        loop_watch(kernel->loop, listing->socket, POLLIN, listing->on_visitor, kernel);
    return listing->socket >= 0;
}

bool listing_write(struct kernel *kernel)
{
    kernel->listing.state = state_of(kernel);
    kernel->listing.has_run = kernel->session.execution_count > 0;
    json_t *card = listing_card(kernel);
    bool is_written = listen_for_visitors(kernel) && card_write(card);
    json_decref(card);
    return is_written;
}

void listing_update(struct kernel *kernel)
{
    const struct listing *listing = &kernel->listing;
    if (listing->state != NULL && (!text_is(listing->state, state_of(kernel)) ||
                                   listing->has_run != (kernel->session.execution_count > 0)))
        listing_write(kernel);
}

/* VS Code names its notebook only in each cell's id: vscode-notebook-cell://HOST/PATH#CELL. */
void listing_learn_notebook(struct kernel *kernel, const char *cell_id)
{
    static const char scheme[] = "vscode-notebook-cell:";
    if (kernel->listing.notebook != NULL || cell_id == NULL || !text_starts_with(cell_id, scheme))
        return;
    const char *at = cell_id + strlen(scheme);
    if (text_starts_with(at, "//"))
        at += 2 + strcspn(at + 2, "/#");
    struct buf path = {0};
    for (; *at != '\0' && *at != '#'; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            buf_putc(&path, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
            at += 2;
        } else {
            buf_putc(&path, *at);
        }
    }
    kernel->listing.notebook = buf_take(&path);
}

static char *describe(const struct kernel *kernel, const json_t *card, size_t count)
{
    const char *id = json_text(card, "session_id");
    struct buf line = {0};
    buf_printf(&line, "This notebook's earlier kernel, session %.8s, is still there", id);
    if (json_flag(card, "is_far", false))
        buf_printf(&line, " on %s", json_text(card, "host"));
    buf_printf(&line, ", %s, for another ", json_text(card, "state"));
    format_duration(&line, card_time(card, "ends") - clock_wall());
    if (is_confined(kernel) || json_flag(card, "is_far", false))
        buf_printf(&line, ". To go on with it, run %%cellgate attach %.8s in a kernel %s", id,
                   is_confined(kernel) ? "that has no sandbox" : "on that machine");
    else
        buf_printf(&line, ". To go on with it, run %%cellgate attach%s%.8s", count > 1 ? " " : "",
                   count > 1 ? id : "");
    return buf_take(&line);
}

char *listing_name_earlier_kernel(const struct kernel *kernel)
{
    json_t *own = listing_card(kernel);
    json_t *cards = cards_load();
    json_t *choices = cards_choose(cards, own);
    size_t count = json_array_size(choices);
    char *sentence = count ? describe(kernel, json_array_get(choices, count - 1), count) : NULL;
    json_decref(choices);
    json_decref(cards);
    json_decref(own);
    return sentence;
}

void listing_free(struct kernel *kernel)
{
    if (kernel->listing.state != NULL)
        card_remove(kernel->session.id);
    fs_close(&kernel->listing.socket);
    free(kernel->listing.notebook);
    free(kernel->listing.folder);
}
