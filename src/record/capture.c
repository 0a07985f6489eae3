#include "record/capture.h"

#include "base/json.h"
#include "base/text.h"

const char *const evidence_names[EVIDENCE_COUNT] = {"none", "partial", "complete"};

bool capture_touched_files(const struct capture *capture)
{
    return capture->read.count + capture->written.count + capture->deleted.count > 0;
}

static void add_paths(struct buf *out, const char *key, const struct strv *paths, size_t limit)
{
    json_add_key(out, key);
    buf_putc(out, '[');
    for (size_t i = 0; i < paths->count && i < limit; i++) {
        struct buf text = {0};
        text_add_path(&text, paths->items[i]);
        if (i > 0)
            buf_putc(out, ',');
        json_add_string(out, buf_text(&text), text.size);
        buf_free(&text);
    }
    buf_putc(out, ']');
}

void capture_add_json(struct buf *out, const struct capture *capture, size_t limit)
{
    add_paths(out, "files_read", &capture->read, limit);
    add_paths(out, "files_written", &capture->written, limit);
    add_paths(out, "files_deleted", &capture->deleted, limit);
    add_paths(out, "figures", &capture->figures, limit);
    json_add_text_member(out, "evidence", evidence_names[capture->evidence]);
}

void capture_free(struct capture *capture)
{
    strv_free(&capture->read);
    strv_free(&capture->written);
    strv_free(&capture->deleted);
    strv_free(&capture->figures);
    *capture = (struct capture){0};
}
