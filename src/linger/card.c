#include "linger/card.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "linger/platform.h"

enum { CARD_LIMIT = 1 << 16, ANSWER_SECONDS = 10, EXIT_MS = 60000 };

char *card_folder(void)
{
    return fs_user_path(USER_STATE, "kernels");
}

static char *path_of(const char *session_id, const char *suffix)
{
    char *path = card_folder();
    replace_string(&path, xasprintf("%s/%s%s", path, session_id, suffix));
    return path;
}

int card_listen(const char *session_id)
{
    char *path = path_of(session_id, ".socket");
    int fd = fs_make_parents(path, 0700) ? platform_listen(path) : -1;
    free(path);
    return fd;
}

bool card_write(const json_t *card)
{
    char *path = path_of(json_text(card, "session_id"), ".json");
    struct buf text = {0};
    json_add_value(&text, card);
    bool is_written = fs_replace_file(path, text.data, text.size, 0600);
    buf_free(&text);
    free(path);
    return is_written;
}

bool card_has_socket(const char *session_id)
{
    char *path = path_of(session_id, ".socket");
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

void card_remove(const char *session_id)
{
    static const char *const suffixes[] = {".json", ".socket"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *path = path_of(session_id, suffixes[i]);
        unlink(path);
        free(path);
    }
}

static int connect_to(const json_t *card)
{
    char *path = path_of(json_text(card, "session_id"), ".socket");
    int fd = platform_connect(path);
    free(path);
    return fd;
}

double card_time(const json_t *card, const char *member)
{
    return json_number_value(json_object_get(card, member));
}

/* A home that machines share shows each the others' sockets, but none of them answers. */
static bool check_life(json_t *card)
{
    int fd = connect_to(card);
    bool is_silent = fd < 0 && (errno == ECONNREFUSED || errno == ENOENT);
    fs_close(&fd);
    if (!is_silent)
        return true;
    struct utsname here;
    uname(&here);
    double ends = card_time(card, "ends");
    if (text_is(json_text(card, "host"), here.nodename)) {
        card_remove(json_text(card, "session_id"));
        return false;
    }
    json_object_set_new(card, "is_far", json_true());
    return ends > clock_wall();
}

/* NULL unless the file is a whole card, under its own name. */
static json_t *read_card(const char *folder, const char *name)
{
    static const char *const texts[] = {"session_id", "language", "folder", "host", "state"};
    char *path = xasprintf("%s/%s", folder, name);
    struct buf text = {0};
    json_t *card = fs_read_file(path, CARD_LIMIT, &text) ? json_parse_text(buf_text(&text)) : NULL;
    bool is_whole = true;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        is_whole = is_whole && json_text(card, texts[i]) != NULL;
    char *own_path = is_whole ? path_of(json_text(card, "session_id"), ".json") : NULL;
    if (!text_is(own_path, path)) {
        json_decref(card);
        card = NULL;
    }
    free(own_path);
    buf_free(&text);
    free(path);
    return card;
}

static void insert_by_age(json_t *cards, json_t *card)
{
    size_t at = json_array_size(cards);
    while (at > 0 &&
           card_time(json_array_get(cards, at - 1), "started") > card_time(card, "started"))
        at--;
    json_array_insert(cards, at, card);
}

json_t *cards_load(void)
{
    json_t *cards = json_array();
    char *folder = card_folder();
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;) {
        json_t *card =
            text_ends_with(entry->d_name, ".json") ? read_card(folder, entry->d_name) : NULL;
        if (card != NULL && check_life(card))
            insert_by_age(cards, card);
        json_decref(card);
    }
    if (listing != NULL)
        closedir(listing);
    free(folder);
    return cards;
}

json_t *cards_find(const json_t *cards, const char *start, char **problem)
{
    json_t *found = NULL;
    size_t count = 0;
    for (size_t i = 0; *start != '\0' && i < json_array_size(cards); i++) {
        if (text_starts_with(json_text(json_array_get(cards, i), "session_id"), start)) {
            found = json_array_get(cards, i);
            count++;
        }
    }
    if (count == 1)
        return found;
    *problem =
        xasprintf("%s a session that starts with '%s'; `cellgate kernels` lists them",
                  count ? "several running kernels have" : "no kernel with linger set has", start);
    return NULL;
}

static bool agree_on(const json_t *one, const json_t *other, const char *member)
{
    return json_equal(json_object_get(one, member), json_object_get(other, member));
}

/* A kernel is told its notebook's name only as it starts, which is often Untitled.ipynb. */
static bool may_be_renamed(const json_t *card, const json_t *own)
{
    const char *before = json_text(card, "notebook");
    const char *now = json_text(own, "notebook");
    return before != NULL && now != NULL && before[0] == '/' && access(before, F_OK) != 0 &&
           access(now, F_OK) == 0;
}

/* Where the client names no notebook, the folder and the language have to stand for it. */
bool card_shares_notebook(const json_t *card, const json_t *own)
{
    return !agree_on(card, own, "session_id") && agree_on(card, own, "folder") &&
           agree_on(card, own, "language") && agree_on(card, own, "is_confined") &&
           (agree_on(card, own, "notebook") || may_be_renamed(card, own));
}

bool card_is_lingering(const json_t *card)
{
    const char *state = json_text(card, "state");
    return text_is(state, "working") || text_is(state, "waiting");
}

json_t *cards_choose(const json_t *cards, const json_t *own)
{
    json_t *choices = json_array();
    for (int has_run = 1; has_run >= 0 && json_array_size(choices) == 0; has_run--) {
        for (size_t i = 0; i < json_array_size(cards); i++) {
            json_t *card = json_array_get(cards, i);
            if (card_is_lingering(card) && card_shares_notebook(card, own) &&
                json_flag(card, "has_run", false) == has_run)
                json_array_append(choices, card);
        }
    }
    return choices;
}

char *card_ask(const json_t *card, json_t *letter, struct mailbox *kernel)
{
    const char *id = json_text(card, "session_id");
    *kernel = (struct mailbox){.fd = connect_to(card)};
    if (kernel->fd < 0) {
        const char *cause = strerror(errno);
        json_decref(letter);
        return json_flag(card, "is_far", false)
                   ? xasprintf("session %.8s runs on %s, and can be reached only from there", id,
                               json_text(card, "host"))
                   : xasprintf("cannot reach session %.8s: %s", id, cause);
    }
    const struct timeval patience = {.tv_sec = ANSWER_SECONDS};
    fcntl(kernel->fd, F_SETFL, 0);
    setsockopt(kernel->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(kernel->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    /* A refusal may have been sent, and the socket closed, before the letter. */
    mailbox_send(kernel, letter, -1);
    json_t *answer = mailbox_receive(kernel);
    char *problem = NULL;
    if (answer == NULL && kernel->is_closed)
        problem = xasprintf("session %.8s has just ended", id);
    else if (answer == NULL)
        problem = xasprintf("session %.8s does not answer; its process is %lld", id,
                            (long long)json_count(card, "pid", 0));
    else if (json_text(answer, "error") != NULL)
        problem = xasprintf("session %.8s %s", id, json_text(answer, "error"));
    json_decref(answer);
    return problem;
}

bool card_await_exit(struct mailbox *kernel)
{
    return poll(&(struct pollfd){.fd = kernel->fd, .events = POLLIN}, 1, EXIT_MS) == 1;
}
