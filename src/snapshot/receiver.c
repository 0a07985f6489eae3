#include "snapshot/receiver.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "ledger/write/snapshots.h"
#include "process/mailbox.h"
#include "process/memory.h"
#include "snapshot/secrets.h"
#include "store/platform.h"

enum {
    LEAST_HEADROOM = 48 << 20,
    LOOK_MS = 20,
    LONGEST_SILENCE_SECONDS = 600,
    MOST_GROUPS = 100000,
    LONGEST_FRAME_KEPT = 4 << 20,
    LONGEST_DIGEST = 128
};

/* A group that takes less than this is looked at each time, whatever the cells are said to do. */
static const double cheap_seconds = 0.002;

static const char broken[] = "the runner sent a frame that makes no sense";

struct earlier_group {
    int64_t id;
    json_t *manifest;
    bool is_untouched;
};

struct receiver {
    struct ledger *ledger;
    struct store *store;
    const struct save_order *order;
    struct mailbox saver;
    struct map earlier; /* of struct earlier_group, by first name: the latest snapshot's */
    struct map pieces;  /* of json_t *, by the runner's digest: what need not be sent again */
    struct buf bytes;
    double headroom_seen_at;

    /* Since `begin`, which a saver sends again when it starts over. */
    json_t *format;
    struct row_list kept;
    json_t *manifests;
    struct map names;
    /* Of the group under way. */
    json_t *group_pieces;
    uint64_t group_size;
    const char *refusal;
};

static void remember_piece(struct receiver *receiver, json_t *piece)
{
    const char *digest = json_text(piece, "digest");
    json_t **known = digest ? map_get(&receiver->pieces, digest, sizeof(json_t *)) : NULL;
    if (known != NULL && *known == NULL)
        *known = json_incref(piece);
}

static bool has_name_in(const json_t *manifest, const struct map *names)
{
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(manifest, "names"), i, entry)
        if (map_find(names, json_text(entry, "name")) != NULL)
            return true;
    return false;
}

/* Only this generation's, since its digests say nothing that another could rely on. */
static void read_latest_snapshot(struct receiver *receiver)
{
    const struct save_order *order = receiver->order;
    int64_t latest = ledger_snapshot_before(receiver->ledger, order->generation_id, ROW_END);
    struct map touched = {0};
    struct row_list groups = {0};
    bool is_known = latest != 0 && !order->checks_all &&
                    ledger_list_touched_names(receiver->ledger, order->generation_id, latest + 1,
                                              order->cell, &touched);
    ledger_list_groups(receiver->ledger, order->generation_id, latest, &groups);
    for (size_t i = 0; i < groups.count; i++) {
        json_t *manifest = manifest_load(receiver->ledger, groups.rows[i]);
        if (manifest == NULL)
            continue;
        struct earlier_group *group =
            map_get(&receiver->earlier, manifest_first_name(manifest), sizeof *group);
        json_decref(group->manifest);
        *group = (struct earlier_group){
            groups.rows[i], manifest,
            is_known && json_number_value(json_object_get(manifest, "seconds")) > cheap_seconds &&
                !has_name_in(manifest, &touched) &&
                manifest_presence(manifest, receiver->store) == STORE_OK};
        size_t j;
        json_t *piece;
        json_array_foreach (json_object_get(manifest, "pieces"), j, piece)
            remember_piece(receiver, piece);
    }
    row_list_free(&groups);
    map_free(&touched);
}

static void start_group(struct receiver *receiver)
{
    json_decref(receiver->group_pieces);
    receiver->group_pieces = json_array();
    receiver->group_size = 0;
    receiver->refusal = NULL;
}

static json_t *list_names(const json_t *manifest)
{
    json_t *names = json_array();
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(manifest, "names"), i, entry)
        json_array_append(names, json_object_get(entry, "name"));
    return names;
}

static const char *on_begin(struct receiver *receiver, json_t *frame)
{
    json_decref(receiver->format);
    receiver->format = json_from_text(json_text(frame, "format"));
    json_array_clear(receiver->manifests);
    receiver->kept.count = 0;
    map_free(&receiver->names);
    start_group(receiver);
    json_t *untouched = json_array();
    for (size_t i = 0; i < receiver->earlier.count; i++) {
        const struct earlier_group *group = map_at(&receiver->earlier, i);
        if (group->is_untouched)
            json_array_append_new(untouched, list_names(group->manifest));
    }
    mailbox_send(
        &receiver->saver,
        json_pack("{sI so}", "limit", (json_int_t)receiver->order->limit, "untouched", untouched),
        -1);
    return NULL;
}

static void store_piece(struct receiver *receiver, const char *digest)
{
    const struct buf *bytes = &receiver->bytes;
    if (secrets_found_in(receiver->order->secrets, bytes->data, bytes->size)) {
        receiver->refusal = "it holds a password or a credential";
        return;
    }
    char sha256[SHA256_TEXT_SIZE];
    int64_t size = 0;
    struct store_writer *writer = store_writer_new(receiver->store);
    store_writer_add(writer, bytes->data, bytes->size);
    enum store_result result = store_writer_finish(writer, sha256, &size);
    if (result != STORE_OK) {
        receiver->refusal = result == STORE_NO_ROOM ? "the store has no room for it"
                                                    : "the store could not be written";
        return;
    }
    json_t *piece =
        json_pack("{ss sI ss*}", "sha256", sha256, "size", (json_int_t)size, "digest", digest);
    remember_piece(receiver, piece);
    json_array_append_new(receiver->group_pieces, piece);
}

static const char *on_piece(struct receiver *receiver, json_t *frame)
{
    json_int_t size = json_count(frame, "size", -1);
    const char *digest = json_text(frame, "digest");
    if (size <= 0 || size > MANIFEST_PIECE_LIMIT || (digest && strlen(digest) > LONGEST_DIGEST))
        return broken;
    /* A group may hold several variables, each of which the saver holds to the limit. */
    receiver->group_size += (uint64_t)size;
    if (receiver->group_size > store_allowance(receiver->store))
        receiver->refusal = "the store has no room for it";
    json_t **known = digest ? map_find(&receiver->pieces, digest) : NULL;
    bool is_there = known != NULL && json_count(*known, "size", 0) == size &&
                    store_presence_of(receiver->store, json_text(*known, "sha256")) == STORE_OK;
    bool is_wanted = !is_there && receiver->refusal == NULL;
    mailbox_send(&receiver->saver, json_pack("{sb}", "send", is_wanted), -1);
    if (is_there)
        json_array_append(receiver->group_pieces, *known);
    if (!is_wanted)
        return NULL;
    buf_resize(&receiver->bytes, 0);
    if (!mailbox_receive_bytes(&receiver->saver, buf_reserve(&receiver->bytes, (size_t)size),
                               (size_t)size))
        return NULL;
    buf_resize(&receiver->bytes, (size_t)size);
    store_piece(receiver, digest);
    return NULL;
}

static bool claim_names(struct receiver *receiver, const json_t *manifest)
{
    bool are_new = receiver->names.count < MOST_GROUPS;
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(manifest, "names"), i, entry)
        are_new &= map_add(&receiver->names, json_text(entry, "name"));
    return are_new;
}

static const char *reason_to_withhold(const struct receiver *receiver, const json_t *names)
{
    size_t i;
    json_t *entry;
    json_array_foreach (names, i, entry) {
        const char *name = json_text(entry, "name");
        if (name == NULL)
            continue;
        struct binding binding = ledger_binding(receiver->ledger, receiver->order->generation_id,
                                                name, receiver->order->cell + 1);
        if (binding.cell != 0 && ledger_cell_place(receiver->ledger, binding.cell).forgotten != 0)
            return "its cell was forgotten";
        if (json_flag(entry, "is_text", false) && strv_contains(receiver->order->suspects, name))
            return "it came from a password or a credential";
    }
    return NULL;
}

/* Says which names the pieces that follow are of, so that some need never reach the store. */
static const char *on_names(struct receiver *receiver, json_t *frame)
{
    start_group(receiver);
    receiver->refusal = reason_to_withhold(receiver, json_object_get(frame, "names"));
    return NULL;
}

static void copy_member(json_t *to, const json_t *from, const char *key)
{
    json_t *value = json_object_get(from, key);
    if (value != NULL && !text_is(json_string_value(value), ""))
        json_object_set(to, key, value);
}

static const char *on_group(struct receiver *receiver, json_t *frame)
{
    json_t *manifest = json_object();
    copy_member(manifest, frame, "names");
    copy_member(manifest, frame, "seconds");
    if (receiver->refusal != NULL) {
        json_object_set_new(manifest, "reason", json_string(receiver->refusal));
    } else if (json_text(frame, "reason") != NULL) {
        copy_member(manifest, frame, "reason");
        copy_member(manifest, frame, "kind");
        const char *reason = json_text(frame, "reason");
        if (secrets_found_in(receiver->order->secrets, reason, strlen(reason)))
            json_object_set_new(manifest, "reason", json_string("it cannot be saved"));
    } else {
        json_object_set(manifest, "pieces", receiver->group_pieces);
        json_object_set(manifest, "format", receiver->format);
        copy_member(manifest, frame, "layout");
        copy_member(manifest, frame, "needs");
        copy_member(manifest, frame, "remark");
    }
    start_group(receiver);
    bool is_sound = manifest_is_sound(manifest) && claim_names(receiver, manifest) &&
                    json_dumpb(frame, NULL, 0, JSON_COMPACT) <= LONGEST_FRAME_KEPT;
    const struct earlier_group *earlier =
        is_sound ? map_find(&receiver->earlier, manifest_first_name(manifest)) : NULL;
    if (earlier != NULL && manifest_equal(earlier->manifest, manifest))
        row_list_add(&receiver->kept, earlier->id);
    else
        json_array_append(receiver->manifests, manifest);
    json_decref(manifest);
    return is_sound ? NULL : broken;
}

static const char *on_keep(struct receiver *receiver, json_t *frame)
{
    const char *name = json_text(frame, "name");
    const struct earlier_group *earlier = name ? map_find(&receiver->earlier, name) : NULL;
    if (earlier == NULL || !claim_names(receiver, earlier->manifest))
        return broken;
    row_list_add(&receiver->kept, earlier->id);
    return NULL;
}

static const struct {
    const char *type;
    const char *(*handle)(struct receiver *receiver, json_t *frame);
} handlers[] = {{"begin", on_begin},
                {"keep", on_keep},
                {"names", on_names},
                {"piece", on_piece},
                {"group", on_group}};

/* The saver's pages grow apart from the runner's, and it is the saver that must give way. */
static const char *await_frame(struct receiver *receiver)
{
    struct pollfd saver = {.fd = receiver->saver.fd, .events = POLLIN};
    double began = clock_monotonic();
    do {
        double now = clock_monotonic();
        if (now - began > LONGEST_SILENCE_SECONDS)
            return "the runner did not answer";
        if (now - receiver->headroom_seen_at < LOOK_MS / 1000.0)
            continue;
        receiver->headroom_seen_at = now;
        if (memory_headroom() < LEAST_HEADROOM)
            return "memory was running out";
    } while (receiver->saver.unread.size == 0 && poll(&saver, 1, LOOK_MS) <= 0);
    return NULL;
}

static const char *take_frames(struct receiver *receiver)
{
    const char *problem = NULL;
    bool has_ended = false;
    while (!has_ended && problem == NULL && (problem = await_frame(receiver)) == NULL) {
        json_t *frame = mailbox_receive(&receiver->saver);
        const char *type = json_text(frame, "type");
        if (frame == NULL)
            problem = "saving was cut short";
        else if (receiver->format == NULL && !text_is(type, "begin"))
            problem = broken;
        for (size_t i = 0; i < COUNT_OF(handlers) && problem == NULL; i++)
            if (text_is(type, handlers[i].type))
                problem = handlers[i].handle(receiver, frame);
        has_ended = text_is(type, "end");
        json_decref(frame);
    }
    return problem;
}

static void list_unsaved(const struct receiver *receiver, struct strv *unsaved)
{
    struct row_list groups = {0};
    ledger_list_groups(receiver->ledger, receiver->order->generation_id, receiver->order->cell,
                       &groups);
    for (size_t i = 0; i < groups.count; i++) {
        json_t *manifest = manifest_load(receiver->ledger, groups.rows[i]);
        size_t j;
        json_t *entry;
        json_array_foreach (json_object_get(manifest, "names"), j, entry)
            if (manifest_reason(manifest) != NULL && json_text(entry, "name")[0] != '<')
                strv_add(unsaved, json_text(entry, "name"));
        json_decref(manifest);
    }
    row_list_free(&groups);
}

static void receiver_free(struct receiver *receiver)
{
    for (size_t i = 0; i < receiver->earlier.count; i++)
        json_decref(((struct earlier_group *)map_at(&receiver->earlier, i))->manifest);
    for (size_t i = 0; i < receiver->pieces.count; i++)
        json_decref(*(json_t **)map_at(&receiver->pieces, i));
    map_free(&receiver->earlier);
    map_free(&receiver->pieces);
    map_free(&receiver->names);
    buf_free(&receiver->bytes);
    row_list_free(&receiver->kept);
    json_decref(receiver->format);
    json_decref(receiver->manifests);
    json_decref(receiver->group_pieces);
    mailbox_close(&receiver->saver);
}

const char *receive_snapshot(struct ledger *ledger, struct store *store,
                             const struct save_order *order, int socket, struct strv *unsaved)
{
    static const char unwritten[] = "the ledger could not be written";
    struct receiver receiver = {.ledger = ledger,
                                .store = store,
                                .order = order,
                                .saver = {.fd = socket},
                                .manifests = json_array()};
    buf_reserve(&receiver.bytes, 1);
    const char *problem = order->cell == 0 ? unwritten : NULL;
    if (problem == NULL) {
        read_latest_snapshot(&receiver);
        problem = take_frames(&receiver);
    }
    mailbox_close(&receiver.saver);
    if (problem == NULL && !ledger_record_snapshot(ledger, order->generation_id, order->cell,
                                                   &receiver.kept, receiver.manifests))
        problem = unwritten;
    if (problem == NULL)
        list_unsaved(&receiver, unsaved);
    receiver_free(&receiver);
    return problem;
}

static int open_lock(const struct workspace *workspace, int flags)
{
    char *path = xasprintf("%s/saving", workspace->ledger);
    int fd = open(path, flags | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    free(path);
    return fd;
}

int receiver_lock(const struct workspace *workspace, int64_t session)
{
    int fd = open_lock(workspace, O_RDWR | O_CREAT);
    platform_try_lock(fd, F_RDLCK, (int)session, 1);
    return fd;
}

bool receiver_is_at_work(const struct workspace *workspace, int64_t session)
{
    int fd = open_lock(workspace, O_RDONLY);
    bool is_locked = fd >= 0 && platform_find_lock(fd, (int)session, 1) >= 0;
    fs_close(&fd);
    return is_locked;
}
