#include "capture/announce.h"

#include <string.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/text.h"

enum { MOST_ANNOUNCED = 10 };

static void add_fact(struct buf *text, const char *before, const char *fact)
{
    if (fact == NULL)
        return;
    buf_puts(text, before);
    text_add_one_line(text, fact, strlen(fact));
}

static void add_heading(struct buf *text, const struct record *record, const char *environment)
{
    size_t count = record->capture.written.count;
    json_t *facts = json_parse_text(environment);
    buf_printf(text, "%zu file%s written by %s", count, count == 1 ? "" : "s",
               language_names[record->language]);
    add_fact(text, " ", json_text(facts, "version"));
    add_fact(text, " at ", json_text(facts, "interpreter"));
    buf_putc(text, ':');
    json_decref(facts);
}

static void add_files(struct buf *text, const struct capture *capture)
{
    size_t shown = 0;
    for (size_t i = 0; i < capture->change_count && shown < MOST_ANNOUNCED; i++) {
        const struct file_change *change = &capture->changes[i];
        if (change->after.mode == 0 || S_ISDIR(change->after.mode))
            continue;
        add_fact(text, "\n  ", change->path);
        buf_puts(text, " (");
        text_add_size(text, (uint64_t)change->after.fingerprint.size);
        buf_puts(text, change->before.mode ? ", changed)" : ", new)");
        shown++;
    }
    if (capture->written.count > shown)
        buf_printf(text, "\n  and %zu more", capture->written.count - shown);
    add_fact(text, "\nThere may be others: ", capture->evidence_reason);
}

struct blob *announce_files(const struct record *record, const char *environment)
{
    if (record->capture.written.count == 0)
        return NULL;
    struct buf text = {0};
    add_heading(&text, record, environment);
    add_files(&text, &record->capture);
    struct buf content = {0};
    buf_puts(&content, "{\"data\":{");
    json_add_text_member(&content, "text/plain", text.data);
    buf_puts(&content, "},\"metadata\":{},\"transient\":{}}");
    buf_free(&text);
    return blob_from_buf(&content);
}
