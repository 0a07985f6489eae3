#include "record/job_report.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/text.h"

#define FORMAT "cellgate job report 1"

enum { NUMBER_SIZE = 24, LONGEST_PHRASE = 4096, LONGEST_LINE = 4 << 20, LARGEST_MODE = 0177777 };

static void put_bytes(struct buf *out, const char *bytes, size_t size)
{
    buf_printf(out, "%zu:", size);
    buf_add(out, bytes, size);
    buf_putc(out, '\n');
}

static void put(struct buf *out, const char *text)
{
    put_bytes(out, text ? text : "", text ? strlen(text) : 0);
}

static void put_number(struct buf *out, int64_t number)
{
    char text[NUMBER_SIZE];
    snprintf(text, sizeof text, "%" PRId64, number);
    put(out, text);
}

static void put_item(struct buf *out, const char *word, const char *text)
{
    put(out, word);
    put(out, text);
}

static void put_version(struct buf *out, const struct version *version)
{
    const struct fingerprint *print = &version->fingerprint;
    const int64_t numbers[] = {version->mode, print->size,      print->mtime_ns, print->ctime_ns,
                               print->inode,  version->keeping, version->ticket};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        put_number(out, numbers[i]);
    put(out, version->sha256);
}

static void put_command(struct buf *out, const struct job_command *command)
{
    put_item(out, "command", command->line);
    put(out, command->folder);
    put(out, command->host);
    put(out, command->boot);
    const int64_t numbers[] = {command->pid_space,  command->pid,    command->pid_start,
                               command->started_us, command->status, command->cpu_us,
                               command->peak_rss_kb};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        put_number(out, numbers[i]);
}

static void put_files(struct buf *out, const struct capture *capture)
{
    for (size_t i = 0; i < capture->input_count; i++) {
        put_item(out, "input", capture->inputs[i].path);
        put_number(out, capture->inputs[i].kind);
        put_version(out, &capture->inputs[i].version);
    }
    for (size_t i = 0; i < capture->change_count; i++) {
        put_item(out, "change", capture->changes[i].path);
        put_number(out, capture->changes[i].read_back);
        put_version(out, &capture->changes[i].before);
        put_version(out, &capture->changes[i].after);
    }
    for (size_t i = 0; i < capture->lookups.folder_count; i++) {
        const struct lookup_folder *folder = &capture->lookups.folders[i];
        put_item(out, "lookups", folder->path);
        put_bytes(out, buf_text(&folder->packed), folder->packed.size);
    }
    for (size_t i = 0; i < capture->unkept.count; i++)
        put_item(out, "unkept", capture->unkept.items[i]);
    if (capture->wrote_unlisted)
        put(out, "unlisted");
}

void job_report_write(const struct job_report *report, struct buf *out)
{
    const struct capture *capture = &report->capture;
    put(out, FORMAT);
    if (report->command.line != NULL)
        put_command(out, &report->command);
    put_files(out, capture);
    for (size_t i = 0; i < capture->source_count; i++) {
        put_item(out, "source", capture->sources[i].kind);
        put(out, capture->sources[i].name);
        put_number(out, capture->sources[i].sent);
        put_number(out, capture->sources[i].received);
    }
    for (size_t i = 0; i < capture->mark_count; i++) {
        put_item(out, "mark", capture->marks[i].ticket);
        put(out, capture->marks[i].run);
        put_number(out, capture->marks[i].runs);
        put_number(out, capture->marks[i].has_ended);
    }
    for (size_t i = 0; i < capture->lenders.count; i++)
        put_item(out, "lender", capture->lenders.items[i]);
    if (capture->evidence_reason != NULL)
        put_item(out, "doubt", capture->evidence_reason);
    put(out, "end");
}

/* After a failure every field is empty, so that it is asked about once. */
struct reader {
    const char *at;
    const char *end;
    bool failed;
    struct strv texts; /* of the present item */
};

static void require(struct reader *reader, bool condition)
{
    reader->failed |= !condition;
}

static const char *take_bytes(struct reader *reader, size_t *size)
{
    const char *at = reader->at;
    size_t left = (size_t)(reader->end - at);
    for (*size = 0; at < reader->end && *at >= '0' && *at <= '9' && *size <= left; at++)
        *size = *size * 10 + (size_t)(*at - '0');
    require(reader, at > reader->at && *size + 2 <= (size_t)(reader->end - at) && *at == ':' &&
                        at[*size + 1] == '\n');
    if (reader->failed) {
        *size = 0;
        return "";
    }
    reader->at = at + *size + 2;
    return at + 1;
}

static const char *take_text(struct reader *reader, size_t longest)
{
    size_t size = 0;
    const char *bytes = take_bytes(reader, &size);
    require(reader, size <= longest && memchr(bytes, '\0', size) == NULL);
    strv_push(&reader->texts, xmemdup(bytes, reader->failed ? 0 : size));
    return reader->texts.items[reader->texts.count - 1];
}

/* For what is shown as it is, and must be UTF-8. */
static char *take_phrase(struct reader *reader, size_t longest)
{
    const char *text = take_text(reader, longest);
    struct buf phrase = {0};
    text_add_utf8(&phrase, text, strlen(text));
    require(reader, phrase.size <= longest);
    return buf_take(&phrase);
}

static int64_t take_number(struct reader *reader, int64_t least, int64_t most)
{
    const char *text = take_text(reader, NUMBER_SIZE);
    char *end = NULL;
    int64_t number = strtoll(text, &end, 10);
    require(reader, end > text && *end == '\0' && number >= least && number <= most);
    return reader->failed ? least : number;
}

static bool take_flag(struct reader *reader)
{
    return take_number(reader, 0, 1) != 0;
}

/* No name in it is empty, "." or "..". */
static const char *take_path(struct reader *reader, bool may_be_top)
{
    const char *path = take_text(reader, PATH_MAX);
    if (may_be_top && (text_is(path, "") || text_is(path, "/")))
        return path;
    for (const char *name = path + (*path == '/'); name != NULL;) {
        size_t size = strcspn(name, "/");
        require(reader, size > 2 || strspn(name, ".") < size);
        name = name[size] == '/' ? name + size + 1 : NULL;
    }
    return path;
}

static void take_id(struct reader *reader, char letter, bool may_be_empty, char id[SHORT_ID_SIZE])
{
    const char *text = take_text(reader, SHORT_ID_SIZE - 1);
    require(reader, is_short_id(text, letter) || (may_be_empty && *text == '\0'));
    snprintf(id, SHORT_ID_SIZE, "%s", text);
}

static struct version take_version(struct reader *reader)
{
    struct version version = {.mode = (uint32_t)take_number(reader, 0, LARGEST_MODE)};
    version.fingerprint.size = take_number(reader, 0, INT64_MAX);
    version.fingerprint.mtime_ns = take_number(reader, INT64_MIN, INT64_MAX);
    version.fingerprint.ctime_ns = take_number(reader, INT64_MIN, INT64_MAX);
    version.fingerprint.inode = take_number(reader, INT64_MIN, INT64_MAX);
    version.keeping = (enum keeping)take_number(reader, 0, KEEPING_COUNT - 1);
    version.ticket = take_number(reader, 0, INT64_MAX);
    const char *sha256 = take_text(reader, SHA256_TEXT_SIZE - 1);
    require(reader, *sha256 == '\0' || strspn(sha256, "0123456789abcdef") == SHA256_TEXT_SIZE - 1);
    snprintf(version.sha256, sizeof version.sha256, "%s", sha256);
    return version;
}

static void take_input(struct reader *reader, struct job_report *report)
{
    const char *path = take_path(reader, false);
    enum input_kind kind = (enum input_kind)take_number(reader, 0, INPUT_KIND_COUNT - 1);
    struct version version = take_version(reader);
    capture_add_input(&report->capture, path, kind, &version);
}

static void take_change(struct reader *reader, struct job_report *report)
{
    const char *path = take_path(reader, false);
    bool read_back = take_flag(reader);
    struct version before = take_version(reader);
    struct version after = take_version(reader);
    capture_add_change(&report->capture, path, &before, &after, read_back);
}

static void take_lookups(struct reader *reader, struct job_report *report)
{
    const char *path = take_path(reader, true);
    size_t size = 0;
    const char *packed = take_bytes(reader, &size);
    buf_add(&lookups_add_folder(&report->capture.lookups, path)->packed, packed, size);
}

static void take_unkept(struct reader *reader, struct job_report *report)
{
    strv_add(&report->capture.unkept, take_path(reader, false));
}

static void take_unlisted(struct reader *reader, struct job_report *report)
{
    report->capture.wrote_unlisted = true;
}

static void take_source(struct reader *reader, struct job_report *report)
{
    struct source source = {.kind = take_phrase(reader, LONGEST_PHRASE)};
    source.name = take_phrase(reader, (size_t)4 * LONGEST_PHRASE);
    source.sent = take_flag(reader);
    source.received = take_flag(reader);
    ARRAY_ADD(report->capture.sources, report->capture.source_count, source);
    report->capture.sent_on_socket |= source.sent;
}

static void take_mark(struct reader *reader, struct job_report *report)
{
    struct mark mark = {0};
    take_id(reader, 'j', false, mark.ticket);
    take_id(reader, 'j', true, mark.run);
    mark.runs = take_number(reader, 0, INT64_MAX);
    mark.has_ended = take_flag(reader);
    ARRAY_ADD(report->capture.marks, report->capture.mark_count, mark);
}

static void take_lender(struct reader *reader, struct job_report *report)
{
    char id[SHORT_ID_SIZE];
    take_id(reader, 'c', false, id);
    strv_add(&report->capture.lenders, id);
}

static void take_doubt(struct reader *reader, struct job_report *report)
{
    replace_string(&report->capture.evidence_reason, take_phrase(reader, LONGEST_PHRASE));
}

static void take_command(struct reader *reader, struct job_report *report)
{
    struct job_command *command = &report->command;
    replace_string(&command->line, take_phrase(reader, LONGEST_LINE));
    const char *folder = take_path(reader, true);
    require(reader, *folder != '/');
    replace_string(&command->folder, xstrdup(folder));
    replace_string(&command->host, take_phrase(reader, LONGEST_PHRASE));
    replace_string(&command->boot, take_phrase(reader, LONGEST_PHRASE));
    command->pid_space = take_number(reader, INT64_MIN, INT64_MAX);
    command->pid = take_number(reader, 1, INT32_MAX);
    command->pid_start = take_number(reader, -1, INT64_MAX);
    command->started_us = take_number(reader, 1, INT64_MAX);
    command->status = take_number(reader, -1, UINT16_MAX);
    command->cpu_us = take_number(reader, -1, INT64_MAX);
    command->peak_rss_kb = take_number(reader, -1, INT64_MAX);
}

static const struct {
    const char *word;
    void (*take)(struct reader *reader, struct job_report *report);
} items[] = {{"input", take_input},    {"change", take_change},     {"lookups", take_lookups},
             {"unkept", take_unkept},  {"unlisted", take_unlisted}, {"source", take_source},
             {"mark", take_mark},      {"lender", take_lender},     {"doubt", take_doubt},
             {"command", take_command}};

bool job_report_parse(const char *bytes, size_t size, struct job_report *report)
{
    struct reader reader = {.at = bytes, .end = bytes + size};
    require(&reader, text_is(take_text(&reader, LONGEST_PHRASE), FORMAT));
    while (!reader.failed) {
        strv_free(&reader.texts);
        const char *word = take_text(&reader, LONGEST_PHRASE);
        if (text_is(word, "end"))
            break;
        size_t i = 0;
        while (i < COUNT_OF(items) && !text_is(word, items[i].word))
            i++;
        require(&reader, i < COUNT_OF(items));
        if (!reader.failed)
            items[i].take(&reader, report);
    }
    require(&reader, reader.at == reader.end);
    strv_free(&reader.texts);
    if (reader.failed)
        job_report_free(report);
    return !reader.failed;
}

void job_report_free(struct job_report *report)
{
    capture_free(&report->capture);
    free(report->command.line);
    free(report->command.folder);
    free(report->command.host);
    free(report->command.boot);
    report->command = (struct job_command){0};
}
