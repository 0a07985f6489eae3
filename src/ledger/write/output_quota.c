#include "ledger/write/output_quota.h"

#include <string.h>

#include "base/text.h"

enum { ROW_OVERHEAD = 64 };

static const char past_limit[] = "\n[cellgate: output is missing here. The ledger keeps 256 MB a "
                                 "cell, and the end of its text.]\n";
static const char no_room[] =
    "\n[cellgate: output is missing here. The ledger could not be written for too long.]\n";

static struct entry *new_output(struct output_quota *quota, enum output_kind kind)
{
    struct entry *entry = entry_new(ENTRY_OUTPUT, quota->record, quota->position);
    entry->kind = kind;
    quota->used += ROW_OVERHEAD;
    quota->dropping = kind == OUTPUT_GAP;
    return entry;
}

static void add_text(struct output_quota *quota, struct entries *queue, enum output_kind kind,
                     const char *text, size_t size)
{
    struct entry *last = queue->last;
    quota->used += size;
    if (last != NULL && last->type == ENTRY_OUTPUT && last->kind == kind &&
        last->record == quota->record && last->position == quota->position &&
        last->text.size + size <= OUTPUT_ROW_SIZE) {
        buf_add(&last->text, text, size);
        last->weight += size;
        queue->weight += size;
        return;
    }
    struct entry *entry = new_output(quota, kind);
    buf_add(&entry->text, text, size);
    entries_add(queue, entry);
}

static void mark_gap(struct output_quota *quota, struct entries *queue, const char *sentence)
{
    if (!quota->dropping)
        add_text(quota, queue, OUTPUT_GAP, sentence, strlen(sentence));
    quota->dropping = true;
}

static bool fits(const struct output_quota *quota, size_t size)
{
    return quota->used + size <= CELL_OUTPUT_LIMIT;
}

static void trim_tail(struct buf *tail)
{
    size_t cut = tail->size > OUTPUT_TAIL_SIZE ? tail->size - OUTPUT_TAIL_SIZE : 0;
    while (cut < tail->size && ((unsigned char)tail->data[cut] & 0xC0) == 0x80)
        cut++;
    if (cut > 0)
        buf_consume(tail, cut);
}

static void add_tails(struct output_quota *quota, struct entries *queue, bool has_room)
{
    for (size_t i = 0; i < COUNT_OF(quota->tails); i++) {
        struct buf *tail = &quota->tails[i];
        trim_tail(tail);
        if (tail->size > 0 && has_room)
            add_text(quota, queue, i ? OUTPUT_STDERR : OUTPUT_STDOUT, tail->data, tail->size);
        buf_free(tail);
    }
}

void output_quota_add_text(struct output_quota *quota, struct entries *queue, bool has_room,
                           bool is_stderr, const char *text, size_t size)
{
    struct buf *tail = &quota->tails[is_stderr];
    if (!fits(quota, size)) {
        quota->used = CELL_OUTPUT_LIMIT;
        mark_gap(quota, queue, past_limit);
        buf_add(tail, text, size);
        if (tail->size > 2 * (size_t)OUTPUT_TAIL_SIZE)
            trim_tail(tail);
    } else if (!has_room) {
        mark_gap(quota, queue, no_room);
    } else {
        add_text(quota, queue, is_stderr ? OUTPUT_STDERR : OUTPUT_STDOUT, text, size);
    }
}

void output_quota_add_content(struct output_quota *quota, struct entries *queue, bool has_room,
                              enum output_kind kind, struct blob *content)
{
    /* The traceback that ends a flood is what its reader most wants. */
    bool spared = !fits(quota, content->size) && kind == OUTPUT_ERROR && !quota->kept_error &&
                  content->size <= OUTPUT_ROW_SIZE;
    if (!has_room || !(spared || fits(quota, content->size))) {
        mark_gap(quota, queue, has_room ? past_limit : no_room);
        return;
    }
    quota->kept_error = quota->kept_error || spared;
    add_tails(quota, queue, true);
    struct entry *entry = new_output(quota, kind);
    entry->content = blob_ref(content);
    quota->used += content->size;
    entries_add(queue, entry);
}

void output_quota_close(struct output_quota *quota, struct entries *queue, bool has_room)
{
    add_tails(quota, queue, has_room);
    *quota = (struct output_quota){.position = quota->position};
}

void output_quota_shed(struct entries *queue, size_t limit)
{
    if (queue->weight <= limit)
        return;
    struct entries kept = {0};
    size_t used = 0;
    for (struct entry *entry; (entry = entries_take_first(queue)) != NULL;) {
        bool is_content = entry->type == ENTRY_OUTPUT && entry->kind != OUTPUT_GAP;
        if (!is_content || used + entry->weight <= limit) {
            used += is_content ? entry->weight : 0;
            entries_move(&kept, entry);
            continue;
        }
        const struct entry *last = kept.last;
        struct output_quota owner = {.record = entry->record, .position = entry->position};
        owner.dropping = last != NULL && last->type == ENTRY_OUTPUT && last->kind == OUTPUT_GAP &&
                         last->record == entry->record && last->position == entry->position;
        mark_gap(&owner, &kept, no_room);
        entry_free(entry);
    }
    *queue = kept;
}
