#include "compare/equivalence.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "compare/archives.h"
#include "compare/masking.h"

enum { DEEPEST_ARCHIVE = 4, SHOWN_BEFORE = 40, SHOWN_AFTER = 30 };

/* The two files, or a member of each. */
struct pair {
    const char *name;
    const char *place; /* "" for the files themselves, else as "in xl/workbook.xml, " */
    const struct buf *old;
    const struct buf *new;
    int depth;
};

struct judging {
    struct equivalence *result;
    size_t room[2]; /* what may yet be unpacked of each file */
    size_t notes;   /* how often something was ignored */
};

static bool is_same(const struct buf *one, const struct buf *other)
{
    return one->size == other->size && memcmp(buf_text(one), buf_text(other), one->size) == 0;
}

static void ignore(struct judging *judging, const char *phrase)
{
    judging->notes++;
    if (!strv_contains(&judging->result->ignored, phrase))
        strv_add(&judging->result->ignored, phrase);
}

/* Takes `phrase`. Returns false, for the caller to pass on. */
static bool differ(struct judging *judging, const struct pair *pair, char *phrase)
{
    struct buf line = {0};
    text_add_one_line(&line, pair->place, strlen(pair->place));
    text_add_one_line(&line, phrase, strlen(phrase));
    free(phrase);
    judging->result->difference = buf_take(&line);
    return false;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static void add_excerpt(struct buf *out, const struct buf *file, size_t at)
{
    const char *text = buf_text(file);
    size_t start = at;
    size_t end = at;
    while (start > 0 && text[start - 1] != '\n' &&
           (at - start < SHOWN_BEFORE ||
            (continues_character(text[start]) && at - start < SHOWN_BEFORE + 3)))
        start--;
    while (
        end < file->size && text[end] != '\n' &&
        (end - at < SHOWN_AFTER || (continues_character(text[end]) && end - at < SHOWN_AFTER + 3)))
        end++;
    if (start == file->size) {
        buf_puts(out, "the end of the file");
        return;
    }
    buf_puts(out, start > 0 && text[start - 1] != '\n' ? "`…" : "`");
    text_add_one_line(out, text + start, end - start + (end == at && text[end] == '\n'));
    buf_puts(out, end < file->size && text[end] != '\n' ? "…`" : "`");
}

static char *first_difference(const struct buf *old, const struct buf *new,
                              const struct masking *sections)
{
    size_t at = 0;
    size_t line = 1;
    for (; at < old->size && at < new->size && old->data[at] == new->data[at]; at++)
        line += old->data[at] == '\n';
    const char *section = masking_section_at(sections, at);
    if (section != NULL)
        return xasprintf("in %s", section);
    if (memchr(buf_text(old), '\0', old->size) || memchr(buf_text(new), '\0', new->size))
        return xasprintf("from byte %zu", at + 1);
    struct buf phrase = {0};
    buf_printf(&phrase, "at line %zu, where ", line);
    add_excerpt(&phrase, old, at);
    buf_puts(&phrase, " became ");
    add_excerpt(&phrase, new, at);
    return buf_take(&phrase);
}

static bool judge_masked(struct judging *judging, const struct pair *pair)
{
    struct masking old;
    struct masking new;
    bool is_known = masking_apply(&old, pair->name, pair->old);
    is_known = masking_apply(&new, pair->name, pair->new) && is_known;
    size_t notes = judging->notes;
    bool keeps_same = is_known && is_same(&old.kept, &new.kept);
    for (size_t i = 0; keeps_same && is_same(&old.places, &new.places) && i < old.dropped.count;
         i++) {
        const struct buf *one = map_at(&old.dropped, i);
        const struct buf *other = map_find(&new.dropped, map_key(one));
        if (other != NULL && !is_same(one, other))
            ignore(judging, map_key(one));
    }
    bool holds = judging->notes > notes;
    if (!holds)
        differ(judging, pair,
               is_known && !keeps_same
                   ? first_difference(&old.kept, &new.kept, &old)
                   : first_difference(pair->old, pair->new, &(struct masking){0}));
    masking_free(&old);
    masking_free(&new);
    return holds;
}

static bool judge(struct judging *judging, const struct pair *pair);

/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST_ARCHIVE deep. */
static bool judge_member(struct judging *judging, const struct pair *pair, const struct member *old,
                         const struct member *new)
{
    if (!is_same(&old->traits, &new->traits))
        return differ(judging, pair, xasprintf("in the header of %s", old->name));
    if (old->position != new->position)
        ignore(judging, "the order in the archive");
    char *place =
        old->is_whole ? xstrdup(pair->place) : xasprintf("%sin %s, ", pair->place, old->name);
    bool holds =
        judge(judging, &(struct pair){old->name, place, &old->bytes, &new->bytes, pair->depth + 1});
    free(place);
    return holds;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool judge_archives(struct judging *judging, const struct pair *pair,
                           const struct archive *old, const struct archive *new)
{
    size_t notes = judging->notes;
    if (!is_same(&old->comment, &new->comment))
        return differ(judging, pair, xstrdup("in the archive's comment"));
    for (size_t i = 0; i < old->count || i < new->count; i++) {
        int order = i == old->count   ? 1
                    : i == new->count ? -1
                                      : strcmp(old->members[i].name, new->members[i].name);
        if (order < 0)
            return differ(judging, pair,
                          xasprintf("in that it no longer holds %s", old->members[i].name));
        if (order > 0)
            return differ(judging, pair,
                          xasprintf("in that it now holds %s", new->members[i].name));
        if (!judge_member(judging, pair, &old->members[i], &new->members[i]))
            return false;
        if (!is_same(&old->members[i].time, &new->members[i].time))
            ignore(judging, old->times);
    }
    if (judging->notes == notes)
        ignore(judging, "how it is packed");
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool judge(struct judging *judging, const struct pair *pair)
{
    if (is_same(pair->old, pair->new))
        return true;
    if (gzip_differs_only_in_time(pair->old, pair->new)) {
        ignore(judging, GZIP_TIME);
        return true;
    }
    struct archive old = {0};
    struct archive new = {0};
    bool holds = pair->depth < DEEPEST_ARCHIVE &&
                         archive_unpack(&old, pair->name, pair->old, &judging->room[0]) &&
                         archive_unpack(&new, pair->name, pair->new, &judging->room[1]) &&
                         text_is(old.times, new.times)
                     ? judge_archives(judging, pair, &old, &new)
                 : judging->room[0] == 0 || judging->room[1] == 0
                     ? differ(judging, pair, xstrdup("in bytes that are too many to unpack"))
                     : judge_masked(judging, pair);
    archive_free(&old);
    archive_free(&new);
    return holds;
}

void equivalence_of_sides(struct equivalence *result, const char *path, const struct side *old,
                          const struct side *new)
{
    *result = (struct equivalence){0};
    struct judging judging = {result, {UNPACKED_LIMIT, UNPACKED_LIMIT}, 0};
    const char *absence = old->absence ? old->absence : new->absence;
    if ((old->version.mode & S_IFMT) != (new->version.mode &S_IFMT))
        result->difference = xstrdup("in what is there");
    else if (old->version.sha256[0] != '\0' && text_is(old->version.sha256, new->version.sha256))
        result->holds = true;
    else if (absence != NULL)
        result->difference = xasprintf("in bytes that are not at hand (%s)", absence);
    else
        result->holds = judge(&judging, &(struct pair){path, "", &old->bytes, &new->bytes, 0});
    if (!result->holds)
        strv_free(&result->ignored);
}

void equivalence_of_file(struct equivalence *result, const struct workspace *workspace,
                         const char *path, const struct version *version, const char *top)
{
    struct side old;
    struct side new;
    side_of_version(&old, workspace, path, version);
    side_of_file(&new, top, path);
    equivalence_of_sides(result, path, &old, &new);
    side_free(&old);
    side_free(&new);
}

char *equivalence_phrase(const struct equivalence *result)
{
    const struct strv *ignored = &result->ignored;
    struct buf phrase = {0};
    buf_puts(&phrase, result->holds ? "only in" : result->difference);
    for (size_t i = 0; i < ignored->count; i++)
        buf_printf(&phrase, "%s %s",
                   i == 0                   ? ""
                   : i + 1 < ignored->count ? ","
                                            : " and",
                   ignored->items[i]);
    return buf_take(&phrase);
}

void equivalence_free(struct equivalence *result)
{
    strv_free(&result->ignored);
    free(result->difference);
}
