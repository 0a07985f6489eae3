/*
 * SVG and HTML. Plotting libraries make up ids to tie the parts of a page together. A first pass
 * finds where they define one; a second puts a number for it, there and wherever it is referred to.
 * So a reference that comes to point elsewhere is a difference, and so is the same word in text or
 * in a plot's data.
 *
 * Both passes match a word's setting, which reads `ELEMENT ATTRIBUTE=BEFORE{word}AFTER`. The
 * attribute is empty in the body of a script or a style, "defs " comes first inside that element,
 * and the braces are two control characters.
 */
#include <ctype.h>
#include <regex.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "compare/masking.h"

#define BLANKS " \t\r\n"
#define ID(shape) "\001(" shape ")\002"
#define ANY_ID ID("[^\002]*")
#define HEX "[0-9a-f]"
#define UUID HEX "{8}-[-0-9a-f]{27}"
#define MODEL "p[0-9]+"

enum { WINDOW = 80, SHORTEST_ID = 5, LONGEST_ID = 48, UUID_SIZE = 36 };

/* clang-format off */
static const char definitions[] =
    /* Matplotlib, and cairo, which numbers its surfaces through the life of a process */
    "^defs (path|clipPath|pattern) id=" ID("([pmh]|C" HEX "+_" HEX "+_)" HEX "{10}") "\""
    "|^(defs )?image id=" ID("(Im_)?image" HEX "{10}") "\""
    "|^g id=" ID("surface[0-9]+") "\">\n<"
    "|^defs (g|image) id=" ID("(surface|image|source-)[0-9]+") "\""
    /* pandas, Plotly and R's htmlwidgets */
    "|^table id=" ID("T_" HEX "{5}") "\""
    "|^div id=" ID(UUID) "\" class=\"plotly-graph-div\""
    "|^div id=" ID("htmlwidget-" HEX "{20}") "\""
    /* Bokeh */
    "|^div id=" ID(UUID) "\" data-root-id="
    "|^script id=" ID(UUID "|" MODEL) "\">[ \n]*[{]\"" UUID "\":[{]\"version\":"
    "|^script =[ \n]*[{]\"" ID(UUID) "\":[{]\"version\":\"[^\"]*\",\"title\":"
    "|^script =.*[{]\"type\":\"object\",\"name\":\"[A-Za-z0-9]+\",\"id\":\"" ID(MODEL) "\"";

static const char references[] =
    "^[^=]* (id|data-for|data-root-id)=" ANY_ID
    "|^[^=]*use (xlink:)?href=#" ANY_ID "\""
    "|^[^=]* (clip-path|mask|fill|style)=(.*[ :])?url[(]#" ANY_ID "[)]"
    "|^style =.*#" ANY_ID
    "|^script =.*(getElementById|Plotly[.][A-Za-z]+)[(][ \n]*[\"']" ANY_ID
    "|^script =.*(\"docid\":\"|\"root_ids\":[[]\"|\"roots\":[{]\"(" MODEL "\":\")?)" ANY_ID
    "|^script =.*\"id\":\"" ID(MODEL) "\""
    "|^script =[ \n]*[{]\"" ID(UUID) "\":[{]\"version\":";
/* clang-format on */

struct walk {
    struct masking *masking; /* NULL in the first pass */
    const char *end;
    regex_t pattern;
    struct map ids; /* their numbers */
    struct buf element;
    struct buf setting;
    bool in_svg, in_defs, in_metadata;
};

static bool is_in_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-';
}

/* Spares the patterns nearly all of a large script. */
static bool may_be_id(const char *word, size_t size)
{
    return size >= SHORTEST_ID && size <= LONGEST_ID &&
           (isalpha((unsigned char)*word) || size == UUID_SIZE) &&
           (isdigit((unsigned char)word[size - 1]) ||
            strspn(word + size - SHORTEST_ID, "0123456789abcdef") >= SHORTEST_ID);
}

static void add_window(struct buf *setting, const char *start, const char *end)
{
    for (; start < end; start++)
        buf_add(setting, (unsigned char)*start > '\002' ? start : " ", 1);
}

static void visit_word(struct walk *walk, const char *start, const char *word, const char *after)
{
    char id[LONGEST_ID + 1] = "";
    memcpy(id, word, (size_t)(after - word));
    int64_t number = map_number_or(&walk->ids, id, 0);
    if ((number != 0) != (walk->masking != NULL))
        return;
    size_t opening = walk->setting.size;
    add_window(&walk->setting, word - start > WINDOW ? word - WINDOW : start, word);
    buf_printf(&walk->setting, "\001%s\002", id);
    add_window(&walk->setting, after, walk->end - after > WINDOW ? after + WINDOW : walk->end);
    bool matches = regexec(&walk->pattern, walk->setting.data, 0, NULL, 0) == 0;
    buf_resize(&walk->setting, opening);
    if (matches && walk->masking == NULL) {
        number = (int64_t)walk->ids.count + 1;
        *map_number(&walk->ids, id) = number;
    } else if (matches) {
        masking_drop(walk->masking, word, after, GENERATED_IDS);
        buf_printf(&walk->masking->kept, "id%lld", (long long)number);
    }
}

static void visit_value(struct walk *walk, const char *attribute, size_t attribute_size,
                        const char *start, const char *end)
{
    buf_resize(&walk->setting, 0);
    buf_printf(&walk->setting, "%s%s %.*s=", walk->in_defs ? "defs " : "", buf_text(&walk->element),
               (int)attribute_size, attribute);
    for (const char *at = start; at < end; at++) {
        const char *word = at;
        while (at < end && is_in_word(*at))
            at++;
        /* pandas makes each cell's id from its table's. */
        const char *after =
            at - word > 2 && text_starts_with(word, "T_") ? masking_find(word + 2, at, "_") : at;
        if (may_be_id(word, (size_t)(after - word)))
            visit_word(walk, start, word, after);
    }
}

/* Returns the tag's closing bracket. */
static const char *read_attributes(struct walk *walk, const char *at)
{
    while (at < walk->end && *at != '>') {
        const char *name = at;
        size_t size = strcspn(name, BLANKS "=>");
        at += size;
        if (at[0] == '=' && (at[1] == '"' || at[1] == '\'')) {
            const char *value = at + 2;
            at = masking_find(value, walk->end, at[1] == '"' ? "\"" : "'");
            visit_value(walk, name, size, value, at);
        }
        at += at < walk->end && *at != '>';
    }
    return at;
}

/* The text at `at` must be an ISO time and nothing more. */
static void drop_time(struct masking *masking, const char *at)
{
    const char *after = at + strspn(at, "0123456789-:.TZ+");
    if (after > at && *after == '<')
        masking_drop(masking, at, after, WRITING_DATE);
}

static const char *read_tag(struct walk *walk, const char *at)
{
    bool closes = *at == '/';
    at += closes;
    size_t size = strcspn(at, BLANKS "/>");
    buf_resize(&walk->element, 0);
    buf_add(&walk->element, at, size);
    const char *element = buf_text(&walk->element);
    at = read_attributes(walk, at + size);
    if (at == walk->end)
        return at;
    bool opens = !closes && at[-1] != '/';
    const char *body = at + 1;
    if (text_is(element, "svg"))
        walk->in_svg = opens;
    else if (text_is(element, "defs"))
        walk->in_defs = opens && walk->in_svg;
    else if (text_is(element, "metadata"))
        walk->in_metadata = opens && walk->in_svg;
    else if (opens && walk->in_metadata && walk->masking != NULL && text_is(element, "dc:date"))
        drop_time(walk->masking, body);
    else if (opens && text_is(element, "textarea"))
        return masking_find(body, walk->end, "</textarea");
    if (!opens || !(text_is(element, "script") || text_is(element, "style")))
        return body;
    at = masking_find(body, walk->end, text_is(element, "script") ? "</script" : "</style");
    visit_value(walk, "", 0, body, at);
    return at;
}

static void walk_through(struct walk *walk, const char *at, const char *pattern)
{
    if (regcomp(&walk->pattern, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        fatal("a pattern of ids does not compile");
    walk->in_svg = walk->in_defs = walk->in_metadata = false;
    while ((at = masking_find(at, walk->end, "<")) < walk->end) {
        at++;
        if (text_starts_with(at, "!--"))
            at = masking_find(at, walk->end, "-->");
        else if (text_starts_with(at, "![CDATA["))
            at = masking_find(at, walk->end, "]]>");
        else if (*at == '/' || isalpha((unsigned char)*at))
            at = read_tag(walk, at);
    }
    regfree(&walk->pattern);
}

void mask_markup(struct masking *masking, const char *start, const char *end)
{
    struct walk walk = {.end = end};
    walk_through(&walk, start, definitions);
    walk.masking = masking;
    walk_through(&walk, start, references);
    map_free(&walk.ids);
    buf_free(&walk.element);
    buf_free(&walk.setting);
}

void mask_office_properties(struct masking *masking, const char *start, const char *end)
{
    for (const char *at = start; (at = masking_find(at, end, "<dcterms:")) < end;) {
        bool is_time =
            text_starts_with(at, "<dcterms:created ") || text_starts_with(at, "<dcterms:modified ");
        at = masking_find(at, end, ">");
        if (is_time && at < end)
            drop_time(masking, at + 1);
    }
}
