#include "compare/masking.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

#define PNG_MAGIC "\x89PNG\r\n\x1A\n"

void masking_keep(struct masking *masking, const char *start)
{
    if (start <= masking->next)
        return;
    buf_add(&masking->kept, masking->next, (size_t)(start - masking->next));
    masking->next = start;
}

void masking_drop(struct masking *masking, const char *start, const char *end, const char *phrase)
{
    masking_keep(masking, start);
    buf_add(&masking->places, &masking->kept.size, sizeof masking->kept.size);
    if (phrase != NULL)
        buf_add(map_get(&masking->dropped, phrase, sizeof(struct buf)), start,
                (size_t)(end - start));
    masking->next = end;
}

void masking_begin_section(struct masking *masking, const char *start, char *name)
{
    masking_keep(masking, start);
    ARRAY_ADD(masking->sections, masking->section_count,
              (struct section){masking->kept.size, name});
}

const char *masking_section_at(const struct masking *masking, size_t offset)
{
    const char *name = NULL;
    for (size_t i = 0; i < masking->section_count && masking->sections[i].start <= offset; i++)
        name = masking->sections[i].name;
    return name;
}

const char *masking_find(const char *start, const char *end, const char *text)
{
    const char *found = memmem(start, (size_t)(end - start), text, strlen(text));
    return found ? found : end;
}

/* A chunk is its size, its type, its data and a checksum. Text opens with its keyword. */
static void mask_png(struct masking *masking, const char *start, const char *end)
{
    enum { FRAME = 12 };
    static const char *const text_types[] = {"tEXt", "zTXt", "iTXt"};
    static const char *const dates[] = {"Creation Time", "date:create", "date:modify",
                                        "date:timestamp"};
    for (const char *chunk = start + strlen(PNG_MAGIC); end - chunk >= FRAME;) {
        uint32_t size;
        char type[5] = "";
        memcpy(&size, chunk, sizeof size);
        memcpy(type, chunk + 4, 4);
        if (ntohl(size) > (size_t)(end - chunk - FRAME))
            return;
        const char *next = chunk + FRAME + ntohl(size);
        const char *keyword = chunk + 8;
        bool is_text = text_choice(type, text_types, COUNT_OF(text_types)) >= 0;
        if (text_is(type, "tIME") || (is_text && text_choice(keyword, dates, COUNT_OF(dates)) >= 0))
            masking_drop(masking, chunk, next, WRITING_DATE);
        else
            masking_begin_section(masking, chunk,
                                  is_text                 ? xasprintf("its text \"%.79s\"", keyword)
                                  : text_is(type, "IDAT") ? xstrdup("its pixels")
                                  : text_is(type, "IHDR") ? xstrdup("its size or kind of colour")
                                                          : xasprintf("its chunk %s", type));
        chunk = next;
    }
}

/* Drops what lies between the first `opening` and the `closing` after it, if both precede `end`. */
static void drop_date_between(struct masking *masking, const char *start, const char *end,
                              const char *opening, const char *closing)
{
    const char *date = masking_find(start, end, opening);
    const char *after = date < end ? masking_find(date + strlen(opening), end, closing) : end;
    if (after < end)
        masking_drop(masking, date + strlen(opening), after, WRITING_DATE);
}

/* Only in the comments that open the file. */
static void mask_postscript(struct masking *masking, const char *start, const char *end)
{
    const char *line = start;
    while (*line == '%' && !text_starts_with(line, "%%EndComments")) {
        line = masking_find(line, end, "\n");
        line += line < end;
    }
    drop_date_between(masking, start, line, "\n%%CreationDate:", "\n");
}

static void mask_stata(struct masking *masking, const char *start, const char *end)
{
    enum { OLD_FORMAT = 114, OLD_DATE_AT = 91, OLD_DATE_END = 109 };
    if (text_starts_with(start, "<stata_dta><header>"))
        drop_date_between(masking, start, masking_find(start, end, "</header>"),
                          "</label><timestamp>", "</timestamp>");
    else if (end - start > OLD_DATE_END && *start == OLD_FORMAT && (start[1] == 1 || start[1] == 2))
        masking_drop(masking, start + OLD_DATE_AT, start + OLD_DATE_END, WRITING_DATE);
}

/* It opens with a line for people, of a fixed size. */
static void mask_matlab(struct masking *masking, const char *start, const char *end)
{
    enum { TEXT_SIZE = 116 };
    const char *after = end - start > TEXT_SIZE ? start + TEXT_SIZE : start;
    const char *date = masking_find(start, after, "Created on: ");
    if (date < after)
        masking_drop(masking, date, after, WRITING_DATE);
}

/* After "X\n" come the format's version and then the writer's, four bytes each. */
static void mask_r_data(struct masking *masking, const char *start, const char *end)
{
    const char *format = masking_find(start, end, "X\n");
    if (end - format > 10 && memcmp(format + 2, "\0\0", 3) == 0)
        masking_drop(masking, format + 6, format + 10, "the version of R that wrote it");
}

/* A format is known by its name's pattern, and by how it begins. */
static const struct {
    const char *pattern;
    const char *magic;
    void (*mask)(struct masking *masking, const char *start, const char *end);
} formats[] = {
    {"*", "%PDF-", mask_pdf},
    {"*", PNG_MAGIC, mask_png},
    {"*", "%!PS-Adobe-", mask_postscript},
    {"*", "MATLAB 5.0 MAT-file", mask_matlab},
    {"*.rds", "X\n", mask_r_data},
    {"*.rda*", "RDX", mask_r_data},
    {"*.dta", "", mask_stata},
    {"*.svg", "", mask_markup},
    {"*.htm", "", mask_markup},
    {"*.html", "", mask_markup},
    {"docProps/core.xml", "", mask_office_properties},
};

bool masking_apply(struct masking *masking, const char *name, const struct buf *file)
{
    const char *start = buf_text(file);
    *masking = (struct masking){.next = start};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (fnmatch(formats[i].pattern, name, FNM_CASEFOLD) == 0 &&
            text_starts_with(start, formats[i].magic)) {
            formats[i].mask(masking, start, start + file->size);
            masking_keep(masking, start + file->size);
            return true;
        }
    }
    return false;
}

void masking_free(struct masking *masking)
{
    for (size_t i = 0; i < masking->dropped.count; i++)
        buf_free(map_at(&masking->dropped, i));
    for (size_t i = 0; i < masking->section_count; i++)
        free(masking->sections[i].name);
    free(masking->sections);
    map_free(&masking->dropped);
    buf_free(&masking->kept);
    buf_free(&masking->places);
}
