#include "ledger/write/output_quota.h"

#include <string.h>

#include "base/text.h"

enum { ROW_OVERHEAD = 64 };

static const char past_limit[] = "\n[cellgate: output is missing here. The ledger keeps 256 MB a "
                                 "cell, and the end of its text.]\n";
static const char no_room[] =
    "\n[cellgate: output is missing here. The ledger could not be written for too long.]\n";

static struct entry *new_output(struct allowance *allowance, enum output_kind kind)
{
    struct entry *entry = entry_new(ENTRY_OUTPUT, allowance->record, allowance->position);
    entry->kind = kind;
    allowance->used += ROW_OVERHEAD;
    allowance->dropping = kind == OUTPUT_GAP;
    return entry;
}

static void add_text(struct allowance *allowance, struct entries *queue, enum output_kind kind,
                     const char *text, size_t size)
{
    struct entry *last = queue->last;
    allowance->used += size;
    if (last != NULL && last->type == ENTRY_OUTPUT && last->kind == kind &&
        last->record == allowance->record && last->position == allowance->position &&
        last->text.size + size <= OUTPUT_ROW_SIZE) {
        buf_add(&last->text, text, size);
        last->weight += size;
        queue->weight += size;
        return;
    }
    struct entry *entry = new_output(allowance, kind);
    buf_add(&entry->text, text, size);
    entries_add(queue, entry);
}

static void mark_gap(struct allowance *allowance, struct entries *queue, const char *sentence)
{
    if (!allowance->dropping)
        add_text(allowance, queue, OUTPUT_GAP, sentence, strlen(sentence));
    allowance->dropping = true;
}

static bool fits(const struct allowance *allowance, size_t size)
{
    return allowance->used + size <= CELL_OUTPUT_LIMIT;
}

static void trim_tail(struct buf *tail)
{
    size_t cut = tail->size > OUTPUT_TAIL_SIZE ? tail->size - OUTPUT_TAIL_SIZE : 0;
    while (cut < tail->size && ((unsigned char)tail->data[cut] & 0xC0) == 0x80)
        cut++;
    if (cut > 0)
        buf_consume(tail, cut);
}

static void add_tails(struct allowance *allowance, struct entries *queue, bool has_room)
{
    for (size_t i = 0; i < COUNT_OF(allowance->tails); i++) {
        struct buf *tail = &allowance->tails[i];
        trim_tail(tail);
        if (tail->size > 0 && has_room)
            add_text(allowance, queue, i ? OUTPUT_STDERR : OUTPUT_STDOUT, tail->data, tail->size);
        buf_free(tail);
    }
}

void allowance_add_text(struct allowance *allowance, struct entries *queue, bool has_room,
                        bool is_stderr, const char *text, size_t size)
{
    struct buf *tail = &allowance->tails[is_stderr];
    if (!fits(allowance, size)) {
        allowance->used = CELL_OUTPUT_LIMIT;
        mark_gap(allowance, queue, past_limit);
        buf_add(tail, text, size);
        if (tail->size > 2 * (size_t)OUTPUT_TAIL_SIZE)
            trim_tail(tail);
    } else if (!has_room) {
        mark_gap(allowance, queue, no_room);
    } else {
        add_text(allowance, queue, is_stderr ? OUTPUT_STDERR : OUTPUT_STDOUT, text, size);
    }
}

void allowance_add_content(struct allowance *allowance, struct entries *queue, bool has_room,
                           enum output_kind kind, struct blob *content)
{
    /* The traceback that ends a flood is what its reader most wants. */
    bool spared = !fits(allowance, content->size) && kind == OUTPUT_ERROR &&
                  !allowance->kept_error && content->size <= OUTPUT_ROW_SIZE;
    if (!has_room || !(spared || fits(allowance, content->size))) {
        mark_gap(allowance, queue, has_room ? past_limit : no_room);
        return;
    }
    allowance->kept_error = allowance->kept_error || spared;
    add_tails(allowance, queue, true);
    struct entry *entry = new_output(allowance, kind);
    entry->content = blob_ref(content);
    allowance->used += content->size;
    entries_add(queue, entry);
}

void allowance_close(struct allowance *allowance, struct entries *queue, bool has_room)
{
    add_tails(allowance, queue, has_room);
    *allowance = (struct allowance){.position = allowance->position};
}

void allowance_shed(struct entries *queue, size_t limit)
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
        struct allowance owner = {.record = entry->record, .position = entry->position};
        owner.dropping = last != NULL && last->type == ENTRY_OUTPUT && last->kind == OUTPUT_GAP &&
                         last->record == entry->record && last->position == entry->position;
        mark_gap(&owner, &kept, no_room);
        entry_free(entry);
    }
    *queue = kept;
}
