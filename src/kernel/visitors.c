/*
 * The socket of a kernel that can linger. A visitor sends a letter, whose answer has `error` if it
 * is refused:
 *
 *     {"ask": "stop"}                      the socket closes once the kernel has ended
 *     {"ask": "claim", "kernel": CARD,     nobody else can attach while the socket is open
 *      "connection_file", "force"}
 *
 * The next letter after a claim is the new kernel's (handover.c), and is not answered.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/text.h"
#include "kernel/internal.h"
#include "linger/card.h"
#include "linger/platform.h"

/* A claim puts the time limit off by this much at most. */
enum { CLAIM_SECONDS = 30 };

struct visitor {
    struct kernel *kernel;
    struct mailbox mailbox;
    json_t *claim; /* NULL unless it holds the claim */
    struct visitor *next;
};

struct visitors {
    struct visitor *first;
    struct visitor *claimant;
    struct strv connection_files; /* a thread may still be reading an earlier one */
};

static void dismiss(struct visitor *visitor)
{
    struct kernel *kernel = visitor->kernel;
    struct visitor **link = &kernel->visitors->first;
    while (*link != visitor)
        link = &(*link)->next;
    *link = visitor->next;
    if (visitor == kernel->visitors->claimant) {
        kernel->visitors->claimant = NULL;
        linger_set_limit(kernel, 0);
    }
    loop_unwatch(kernel->loop, visitor->mailbox.fd);
    mailbox_close(&visitor->mailbox);
    json_decref(visitor->claim);
    free(visitor);
}

static void answer(struct mailbox *mailbox, const char *error)
{
    mailbox_send(mailbox, json_pack("{ss*}", "error", error), -1);
}

/* A sandbox hides only the connection file that there was when it was built. */
static bool would_expose_key(const struct kernel *kernel, const char *connection_file)
{
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        const struct runner *runner = &kernel->runners[language];
        const struct supervisor *supervisor = runner->supervisor;
        if (runner->confined && supervisor_is_ready(supervisor) &&
            gate_exposes_file(supervisor_generation(supervisor)->pid, connection_file))
            return true;
    }
    return false;
}

/* NULL, or the rest of a sentence that starts with this kernel's name. */
static const char *judge_claim(const struct kernel *kernel, const json_t *claim)
{
    const json_t *other = json_object_get(claim, "kernel");
    const char *connection_file = json_text(claim, "connection_file");
    if (kernel->closing)
        return "is ending; %cellgate recover then brings its variables back";
    if (connection_file == NULL || json_flag(other, "is_confined", true))
        return "takes no client of an agent's or a sandboxed kernel";
    if (!text_is(json_text(other, "language"), language_names[kernel->session.language]))
        return kernel->session.language == LANGUAGE_R
                   ? "is an R kernel; change to an R kernel, and attach from there"
                   : "is a Python kernel; change to a Python kernel, and attach from there";
    if (would_expose_key(kernel, connection_file))
        return "has a sandbox that could read this client's key; attach from a client whose "
               "connection file is in Jupyter's runtime folder";
    if ((kernel->visitors->claimant || kernel->linger.left == 0) &&
        !json_flag(claim, "force", false))
        return "has another client already; --force takes the kernel from that one";
    return NULL;
}

static void claim(struct visitor *visitor, json_t *letter)
{
    struct kernel *kernel = visitor->kernel;
    const char *refusal = judge_claim(kernel, letter);
    answer(&visitor->mailbox, refusal);
    if (refusal != NULL)
        return;
    if (kernel->visitors->claimant != NULL)
        dismiss(kernel->visitors->claimant);
    if (kernel->linger.left == 0) {
        tether_release(&kernel->linger.tether, "another client has taken this kernel");
        linger_begin(kernel);
    }
    kernel->visitors->claimant = visitor;
    visitor->claim = json_incref(letter);
    linger_set_limit(kernel, CLAIM_SECONDS);
}

static char *take_ports(struct kernel *kernel, const json_t *letter)
{
    struct connection connection;
    struct buf text = {0};
    json_add_value(&text, json_object_get(letter, "connection"));
    char *problem = connection_parse(&connection, buf_text(&text), text.size);
    buf_free(&text);
    if (problem == NULL)
        problem = wire_open(kernel->wire, &connection);
    connection_free(problem ? &connection : &kernel->connection);
    if (problem == NULL)
        kernel->connection = connection;
    return problem;
}

static void take_names(struct kernel *kernel, const json_t *claim)
{
    struct strv *files = &kernel->visitors->connection_files;
    const json_t *other = json_object_get(claim, "kernel");
    strv_add(files, json_text(claim, "connection_file"));
    kernel->runner_options.connection_file = files->items[files->count - 1];
    gate_set_connection_file(kernel->gate, kernel->runner_options.connection_file);
    /* It is this notebook that will look for it next time. */
    if (json_text(other, "notebook") != NULL && json_text(other, "folder") != NULL) {
        replace_string(&kernel->listing.notebook, xstrdup(json_text(other, "notebook")));
        replace_string(&kernel->listing.folder, xstrdup(json_text(other, "folder")));
    }
}

static void take_requests(struct kernel *kernel, const json_t *requests)
{
    for (size_t i = 0; i < json_array_size(requests); i++) {
        struct message *message = message_from_json(json_array_get(requests, i));
        if (message != NULL && message->channel == CHANNEL_CONTROL)
            queue_add(&kernel->control, request_new(kernel, message));
        else if (message != NULL)
            shell_accept(kernel, message);
    }
}

static void take_over(struct visitor *visitor, const json_t *letter)
{
    struct kernel *kernel = visitor->kernel;
    struct mailbox tether = {.fd = mailbox_take_enclosed(&visitor->mailbox)};
    struct message *attach = message_from_json(json_object_get(letter, "attach"));
    char *problem = attach != NULL && tether.fd >= 0
                        ? take_ports(kernel, letter)
                        : xstrdup("the two kernels are of different versions");
    if (problem != NULL) {
        replace_string(&problem, xasprintf("could not attach to session %.8s, which is still "
                                           "there: %s",
                                           kernel->session.id, problem));
        tether_release(&tether, problem);
        mailbox_close(&tether);
        message_destroy(attach);
        free(problem);
        return;
    }
    const char *metadata = json_text(letter, "reply_metadata");
    iopub_await(wire_iopub(kernel->wire), (size_t)json_count(letter, "subscribers", 0));
    catchup_begin(kernel, attach, metadata ? blob_copy(metadata, strlen(metadata)) : NULL);
    linger_take_tether(kernel, tether.fd);
    take_names(kernel, visitor->claim);
    take_requests(kernel, json_object_get(letter, "requests"));
    for (struct shell *shell = &kernel->shell; shell != NULL; shell = shell->next)
        prompt_repeat(shell);
    kernel->has_looked_for_kernels = true;
    listing_write(kernel);
}

static void on_letter(void *context)
{
    struct visitor *visitor = context;
    json_t *letter = mailbox_receive(&visitor->mailbox);
    const char *ask = json_text(letter, "ask");
    bool is_done = letter == NULL ? visitor->mailbox.is_closed : visitor->claim != NULL;
    if (letter != NULL && visitor->claim != NULL) {
        take_over(visitor, letter);
    } else if (text_is(ask, "claim")) {
        claim(visitor, letter);
    } else if (text_is(ask, "stop")) {
        answer(&visitor->mailbox, NULL);
        lifecycle_save_and_close(visitor->kernel, "The kernel was ended with cellgate stop.");
    } else if (letter != NULL) {
        answer(&visitor->mailbox, "was started by another version of cellgate");
    }
    json_decref(letter);
    if (is_done)
        dismiss(visitor);
}

static void on_arrival(void *context)
{
    struct kernel *kernel = context;
    struct mailbox mailbox = {
        .fd = accept4(kernel->listing.socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (mailbox.fd < 0)
        return;
    if (!platform_peer_is_equal(mailbox.fd)) {
        answer(&mailbox, "answers only its own user, and no process in a sandbox or in another "
                         "container");
        mailbox_close(&mailbox);
        return;
    }
    struct visitor *visitor = xmalloc(sizeof *visitor);
    *visitor = (struct visitor){kernel, mailbox, NULL, kernel->visitors->first};
    kernel->visitors->first = visitor;
    loop_watch(kernel->loop, mailbox.fd, POLLIN, on_letter, visitor);
}

char *visitors_open(struct kernel *kernel)
{
    kernel->visitors = xcalloc(1, sizeof *kernel->visitors);
    kernel->listing.on_visitor = on_arrival;
    if (listing_write(kernel))
        return NULL;
    const char *cause = strerror(errno);
    char *problem = card_folder();
    replace_string(&problem, xasprintf("linger needs a socket and a file in %s: %s; set "
                                       "XDG_STATE_HOME to another folder, or linger to 0",
                                       problem, cause));
    return problem;
}

void visitors_close(struct kernel *kernel)
{
    struct visitors *visitors = kernel->visitors;
    if (visitors == NULL)
        return;
    for (struct visitor *each = visitors->first, *next; each != NULL; each = next) {
        next = each->next;
        /* Those who asked for the end are told of it by the exit. */
        each->mailbox.fd = -1;
        dismiss(each);
    }
    strv_free(&visitors->connection_files);
    free(visitors);
}
