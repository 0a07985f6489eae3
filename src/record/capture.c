#include "record/capture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/json.h"

const char *const evidence_names[EVIDENCE_COUNT] = {"none", "partial", "complete"};
const char *const keeping_names[KEEPING_COUNT] = {"stored",     "too_large", "outside",
                                                  "credential", "no_room",   "missed",
                                                  "reported",   "pending",   "uncopied"};
const char *const input_kind_names[INPUT_KIND_COUNT] = {"read", "extended", "moved", "loaded"};

bool fingerprint_equal(const struct fingerprint *one, const struct fingerprint *other)
{
    return one->size == other->size && one->mtime_ns == other->mtime_ns &&
           one->ctime_ns == other->ctime_ns && one->inode == other->inode;
}

void capture_add_input(struct capture *capture, const char *path, enum input_kind kind,
                       const struct version *version)
{
    ARRAY_ADD(capture->inputs, capture->input_count,
              (struct file_input){xstrdup(path), kind, *version});
    if (kind == INPUT_READ)
        strv_add(&capture->read, path);
    else if (kind == INPUT_LOADED)
        strv_add(&capture->libraries, path);
}

void capture_list_change(struct capture *capture, const char *path, uint32_t mode_before,
                         uint32_t mode_after, bool read_back)
{
    if (read_back)
        strv_add(&capture->read, path);
    if (mode_after != 0 && !S_ISDIR(mode_after))
        strv_add(&capture->written, path);
    else if (mode_before != 0 && !S_ISDIR(mode_before))
        strv_add(&capture->deleted, path);
}

void capture_add_change(struct capture *capture, const char *path, const struct version *before,
                        const struct version *after, bool read_back)
{
    ARRAY_ADD(capture->changes, capture->change_count,
              (struct file_change){xstrdup(path), *before, *after, read_back});
    capture_list_change(capture, path, before->mode, after->mode, read_back);
}

void capture_add_receipt(struct capture *capture, const char *path, const char *source,
                         int64_t size, const char *sha256)
{
    struct receipt *receipt =
        ARRAY_ADD(capture->receipts, capture->receipt_count,
                  (struct receipt){.path = xstrdup(path), .source = xstrdup(source), .size = size});
    snprintf(receipt->sha256, sizeof receipt->sha256, "%s", sha256);
}

void capture_drop_receipts(struct capture *capture)
{
    for (size_t i = 0; i < capture->receipt_count; i++) {
        free(capture->receipts[i].path);
        free(capture->receipts[i].source);
    }
    free(capture->receipts);
    capture->receipts = NULL;
    capture->receipt_count = 0;
}

void capture_add_source(struct capture *capture, const char *kind, const char *name, bool sent,
                        bool received)
{
    ARRAY_ADD(capture->sources, capture->source_count,
              (struct source){xstrdup(kind), xstrdup(name), sent, received});
}

void capture_swap_files(struct capture *one, struct capture *other)
{
    const struct capture old[] = {*other, *one};
    struct capture *new[] = {one, other};
    for (size_t i = 0; i < COUNT_OF(new); i++) {
        new[i]->read = old[i].read;
        new[i]->written = old[i].written;
        new[i]->deleted = old[i].deleted;
        new[i]->libraries = old[i].libraries;
        new[i]->inputs = old[i].inputs;
        new[i]->input_count = old[i].input_count;
        new[i]->changes = old[i].changes;
        new[i]->change_count = old[i].change_count;
        new[i]->inputs_digest[0] = '\0';
    }
}

static void merge_source(struct capture *capture, const struct source *source)
{
    size_t at = 0;
    while (at < capture->source_count && strcmp(capture->sources[at].name, source->name) != 0)
        at++;
    if (at == capture->source_count)
        capture_add_source(capture, source->kind, source->name, false, false);
    capture->sources[at].sent |= source->sent;
    capture->sources[at].received |= source->received;
    capture->sent_on_socket |= source->sent;
}

void capture_add_but_files(struct capture *capture, const struct capture *job)
{
    lookups_merge(&capture->lookups, &job->lookups);
    for (size_t i = 0; i < job->source_count; i++)
        merge_source(capture, &job->sources[i]);
    for (size_t i = 0; i < job->unkept.count; i++)
        if (!strv_contains(&capture->unkept, job->unkept.items[i]))
            strv_add(&capture->unkept, job->unkept.items[i]);
    for (size_t i = 0; i < job->mark_count; i++)
        ARRAY_ADD(capture->marks, capture->mark_count, job->marks[i]);
    strv_extend(&capture->reports, &job->reports);
    strv_extend(&capture->lenders, &job->lenders);
}

bool capture_has_news(const struct capture *capture)
{
    size_t items = capture->input_count + capture->change_count + capture->unkept.count +
                   capture->mark_count + capture->lenders.count;
    return items > 0 || capture_has_lookups_or_sources(capture) || capture->wrote_unlisted ||
           capture->evidence_reason != NULL;
}

bool capture_touched_files(const struct capture *capture)
{
    return capture->read.count + capture->written.count + capture->deleted.count > 0;
}

bool capture_has_lookups_or_sources(const struct capture *capture)
{
    return capture->lookups.folder_count + capture->source_count > 0;
}

static void add_paths(struct buf *out, const char *key, const struct strv *paths, size_t limit)
{
    json_add_key(out, key);
    buf_putc(out, '[');
    for (size_t i = 0; i < paths->count && i < limit; i++) {
        if (i > 0)
            buf_putc(out, ',');
        json_add_path(out, paths->items[i]);
    }
    buf_putc(out, ']');
}

static void add_receipts(struct buf *out, const struct capture *capture)
{
    json_add_key(out, "receipts");
    buf_putc(out, '[');
    for (size_t i = 0; i < capture->receipt_count; i++) {
        const struct receipt *receipt = &capture->receipts[i];
        buf_puts(out, i > 0 ? ",{" : "{");
        json_add_key(out, "path");
        json_add_path(out, receipt->path);
        json_add_text_member(out, "source", receipt->source);
        json_add_text_member(out, "sha256", receipt->sha256);
        json_add_count_member(out, "size", receipt->size);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void add_sources(struct buf *out, const struct capture *capture, size_t limit)
{
    json_add_key(out, "sources");
    buf_putc(out, '[');
    for (size_t i = 0; i < capture->source_count && i < limit; i++) {
        const struct source *source = &capture->sources[i];
        buf_puts(out, i > 0 ? ",{" : "{");
        json_add_text_member(out, "kind", source->kind);
        json_add_text_member(out, "name", source->name);
        json_add_flag_member(out, "sent", source->sent);
        json_add_flag_member(out, "received", source->received);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

void capture_add_json(struct buf *out, const struct capture *capture, size_t limit)
{
    add_paths(out, "files_read", &capture->read, limit);
    add_paths(out, "files_written", &capture->written, limit);
    add_paths(out, "files_deleted", &capture->deleted, limit);
    add_paths(out, "figures", &capture->figures, limit);
    lookups_add_json(out, &capture->lookups, limit);
    add_paths(out, "libraries_loaded", &capture->libraries, limit);
    add_sources(out, capture, limit);
    json_add_text_member(out, "evidence", evidence_names[capture->evidence]);
    json_add_text_member(out, "evidence_reason", capture->evidence_reason);
    json_add_flag_member(out, "started_process", capture->started_process);
    json_add_flag_member(out, "sent_on_socket", capture->sent_on_socket);
    add_receipts(out, capture);
}

void capture_free(struct capture *capture)
{
    free(capture->evidence_reason);
    strv_free(&capture->read);
    strv_free(&capture->written);
    strv_free(&capture->deleted);
    strv_free(&capture->figures);
    strv_free(&capture->credentials);
    strv_free(&capture->libraries);
    strv_free(&capture->unkept);
    lookups_free(&capture->lookups);
    for (size_t i = 0; i < capture->source_count; i++) {
        free(capture->sources[i].kind);
        free(capture->sources[i].name);
    }
    free(capture->sources);
    capture_drop_receipts(capture);
    free(capture->marks);
    strv_free(&capture->reports);
    strv_free(&capture->lenders);
    for (size_t i = 0; i < capture->input_count; i++)
        free(capture->inputs[i].path);
    free(capture->inputs);
    for (size_t i = 0; i < capture->change_count; i++)
        free(capture->changes[i].path);
    free(capture->changes);
    *capture = (struct capture){0};
}
