#include "compare/archives.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/array.h"
#include "base/text.h"

enum { STEP = 1 << 16, GZIP_TIME_AT = 4, GZIP_TIME_END = 8, ZIP_END_SIZE = 22 };
/* A tar header's size, and where its fields start. */
enum { BLOCK = 512, TAR_MODE = 100, TAR_SIZE = 124, TAR_TIME = 136, TAR_SUM = 148, TAR_TYPE = 156 };
enum { TAR_MAGIC = 257, TAR_PREFIX = 345, TAR_PREFIX_SIZE = 155 };

static bool has_at(const struct buf *file, size_t at, const char *magic)
{
    return file->size >= at + strlen(magic) && memcmp(file->data + at, magic, strlen(magic)) == 0;
}

static bool take_room(size_t *room, size_t size)
{
    *room = size < *room ? *room - size : 0;
    return *room > 0;
}

/* Takes `name`. */
static struct member *add_member(struct archive *archive, char *name)
{
    return ARRAY_ADD(archive->members, archive->count,
                     (struct member){.name = name, .position = archive->count});
}

/* With a header, the stream is gzip's. */
static size_t inflate_stream(const char *bytes, size_t size, gz_header *header, size_t *room,
                             struct buf *out)
{
    z_stream stream = {.next_in = (const Bytef *)bytes, .avail_in = (uInt)size};
    int status = inflateInit2(&stream, header ? MAX_WBITS + 16 : MAX_WBITS);
    if (status == Z_OK && header != NULL)
        status = inflateGetHeader(&stream, header);
    while (status == Z_OK && *room > 0) {
        stream.next_out = (Bytef *)buf_reserve(out, STEP);
        stream.avail_out = STEP;
        status = inflate(&stream, Z_NO_FLUSH);
        buf_resize(out, out->size + STEP - stream.avail_out);
        take_room(room, STEP - stream.avail_out);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END ? size - stream.avail_in : 0;
}

size_t zlib_unpack(const char *bytes, size_t size, size_t *room, struct buf *out)
{
    return inflate_stream(bytes, size, NULL, room, out);
}

static bool is_gzip(const struct buf *file)
{
    return file->size > GZIP_TIME_END && has_at(file, 0, "\x1F\x8B\x08");
}

bool gzip_differs_only_in_time(const struct buf *one, const struct buf *other)
{
    size_t room = STEP;
    struct buf start = {0};
    /* Data may begin as gzip does, so some of it has to inflate too. */
    bool is_so =
        is_gzip(one) && one->size == other->size &&
        memcmp(one->data, other->data, GZIP_TIME_AT) == 0 &&
        memcmp(one->data + GZIP_TIME_END, other->data + GZIP_TIME_END, one->size - GZIP_TIME_END) ==
            0 &&
        (inflate_stream(one->data, one->size, &(gz_header){0}, &room, &start) > 0 || room == 0);
    buf_free(&start);
    return is_so;
}

/* Appending to a gzip file adds a stream. */
static bool unpack_gzip(struct archive *archive, const char *name, const struct buf *file,
                        size_t *room)
{
    size_t ending = text_ends_with(name, ".gz") ? strlen(".gz") : text_ends_with(name, ".svgz");
    struct member *member = add_member(archive, xmemdup(name, strlen(name) - ending));
    member->is_whole = true;
    archive->times = GZIP_TIME;
    Bytef *texts = xmalloc((size_t)3 * STEP);
    size_t used = 1;
    for (size_t at = 0; at < file->size && used > 0; at += used) {
        gz_header header = {.extra = texts,
                            .extra_max = STEP,
                            .name = texts + STEP,
                            .name_max = STEP,
                            .comment = texts + (size_t)2 * STEP,
                            .comm_max = STEP};
        used = inflate_stream(file->data + at, file->size - at, &header, room, &member->bytes);
        if (used == 0)
            break;
        buf_printf(&member->time, "%lu ", header.time);
        buf_printf(&member->traits, "%.*s\n%.*s\n", STEP, header.name ? (char *)header.name : "",
                   STEP, header.comment ? (char *)header.comment : "");
        if (header.extra != NULL)
            buf_add(&member->traits, header.extra, header.extra_len);
    }
    free(texts);
    return used > 0;
}

static bool unpack_zip_member(struct archive *archive, zip_t *zip, zip_uint64_t index, size_t *room)
{
    zip_stat_t status;
    zip_uint32_t attributes = 0;
    if (zip_stat_index(zip, index, ZIP_FL_ENC_RAW, &status) != 0 || !take_room(room, status.size) ||
        zip_file_get_external_attributes(zip, index, 0, NULL, &attributes) != 0)
        return false;
    struct member *member = add_member(archive, xstrdup(status.name));
    zip_uint32_t size = 0;
    const char *comment = zip_file_get_comment(zip, index, &size, ZIP_FL_ENC_RAW);
    buf_printf(&member->traits, "%x ", attributes);
    buf_add(&member->traits, comment ? comment : "", size);
    buf_printf(&member->time, "%lld", (long long)status.mtime);
    zip_file_t *file = zip_fopen_index(zip, index, 0);
    /* Asking for one byte more reaches the end, where the checksum is tested. */
    bool whole = file != NULL && zip_fread(file, buf_reserve(&member->bytes, status.size + 1),
                                           status.size + 1) == (zip_int64_t)status.size;
    if (whole)
        buf_resize(&member->bytes, status.size);
    return file != NULL && zip_fclose(file) == 0 && whole;
}

static bool unpack_zip(struct archive *archive, const struct buf *file, size_t *room)
{
    zip_source_t *source = zip_source_buffer_create(file->data, file->size, 0, NULL);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;
    if (zip == NULL) {
        zip_source_free(source);
        return false;
    }
    int size = 0;
    const char *comment = zip_get_archive_comment(zip, &size, ZIP_FL_ENC_RAW);
    buf_add(&archive->comment, comment ? comment : "", (size_t)size);
    archive->times = "the times in the zip archive";
    /* The library overlooks whatever follows the archive. */
    bool sound = has_at(file, file->size - ZIP_END_SIZE - (size_t)size, "PK\5\6");
    for (zip_int64_t i = 0; sound && i < zip_get_num_entries(zip, 0); i++)
        sound = unpack_zip_member(archive, zip, (zip_uint64_t)i, room);
    zip_discard(zip);
    return sound;
}

/* Each record of a pax header reads "SIZE KEY=VALUE\n". */
static bool sort_pax_records(struct member *member, const char *records, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        char *key;
        length = strtoul(records + at, &key, 10);
        if (length > size - at || key >= records + at + length)
            return false;
        bool is_time = text_starts_with(key, " mtime=") || text_starts_with(key, " atime=") ||
                       text_starts_with(key, " ctime=");
        buf_add(is_time ? &member->time : &member->traits, records + at, length);
    }
    return true;
}

/* A header of type x, L or K says more about the member whose own header follows. */
static bool unpack_tar(struct archive *archive, const struct buf *file, size_t *room)
{
    archive->times = "the times in the tar archive";
    struct member *member = NULL;
    size_t at = 0;
    while (at + BLOCK <= file->size && has_at(file, at + TAR_MAGIC, "ustar")) {
        const char *header = file->data + at;
        char *end;
        size_t size = strtoul(header + TAR_SIZE, &end, 8);
        at += BLOCK;
        if (end == header + TAR_SIZE || size > file->size - at || !take_room(room, size))
            return false;
        member = member ? member : add_member(archive, xstrdup(""));
        if (header[TAR_TYPE] == 'x') {
            if (!sort_pax_records(member, file->data + at, size))
                return false;
        } else if (header[TAR_TYPE] == 'L' || header[TAR_TYPE] == 'K') {
            buf_add(&member->traits, file->data + at, size);
        } else {
            replace_string(&member->name,
                           xasprintf("%.*s%s%.*s", TAR_PREFIX_SIZE, header + TAR_PREFIX,
                                     header[TAR_PREFIX] ? "/" : "", TAR_MODE, header));
            buf_add(&member->traits, header, TAR_SIZE);
            buf_add(&member->traits, header + TAR_TYPE, BLOCK - TAR_TYPE);
            buf_add(&member->time, header + TAR_TIME, TAR_SUM - TAR_TIME);
            buf_add(&member->bytes, file->data + at, size);
            member = NULL;
        }
        at += (size + BLOCK - 1) / BLOCK * BLOCK;
    }
    while (at < file->size && file->data[at] == '\0')
        at++;
    return at == file->size;
}

/* Of two members with one name the later counts, so they keep their order. */
static int by_name(const void *first, const void *second)
{
    const struct member *one = first;
    const struct member *other = second;
    int order = strcmp(one->name, other->name);
    return order ? order : (one->position > other->position) - (one->position < other->position);
}

bool archive_unpack(struct archive *archive, const char *name, const struct buf *file, size_t *room)
{
    bool sound = false;
    if (is_gzip(file))
        sound = unpack_gzip(archive, name, file, room);
    else if (has_at(file, 0, "PK\3\4"))
        sound = unpack_zip(archive, file, room);
    else if (has_at(file, TAR_MAGIC, "ustar"))
        sound = unpack_tar(archive, file, room);
    if (archive->count > 1)
        qsort(archive->members, archive->count, sizeof *archive->members, by_name);
    return sound;
}

void archive_free(struct archive *archive)
{
    for (size_t i = 0; i < archive->count; i++) {
        free(archive->members[i].name);
        buf_free(&archive->members[i].traits);
        buf_free(&archive->members[i].time);
        buf_free(&archive->members[i].bytes);
    }
    free(archive->members);
    buf_free(&archive->comment);
}
