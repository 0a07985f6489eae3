#include "report/report.h"

#include <errno.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/time_text.h"
#include "config/resources.h"
#include "ledger/read/sessions.h"
#include "report/html.h"
#include "report/page.h"

enum { ASSET_LIMIT = 1 << 20, EMBEDDING_ROOM = 256 << 20 };

static const char *const style_sheet = "src/report/report.css";
static const char *const scripts[] = {"src/report/frames.js", "src/report/markdown.js",
                                      "src/report/sketch.js", "src/report/search.js",
                                      "src/report/lineage.js"};

static char *read_asset(const char *source_path, struct buf *contents)
{
    char *path = resource_data(source_path);
    char *problem = NULL;
    if (!fs_read_file(path, ASSET_LIMIT, contents))
        problem = xasprintf("Cannot read %s: %s. Install cellgate again.", path, strerror(errno));
    free(path);
    return problem;
}

static const char *project_name(const struct page *page)
{
    const char *root = ledger_workspace(page->ledger)->root;
    return root[1] != '\0' ? strrchr(root, '/') + 1 : root;
}

/* The policy admits this one script and no request. Frames of recorded HTML inherit it. */
static void add_head(struct page *page, const struct buf *style, const struct buf *script)
{
    struct buf *out = page->out;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)buf_text(script), script->size, digest);
    buf_puts(out, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "base-uri 'none'; form-action 'none'; img-src data:; style-src 'unsafe-inline'; "
                  "script-src 'sha256-");
    html_add_base64(out, (const char *)digest, sizeof digest);
    buf_puts(out, "'\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<link rel=\"icon\" href=\"data:,\"><title>");
    html_add_path(out, project_name(page));
    buf_printf(out, " · cellgate report</title>\n<style>%s</style></head>\n", buf_text(style));
}

static void add_bar(struct page *page)
{
    buf_puts(page->out, "<nav><h1>");
    html_add_path(page->out, project_name(page));
    buf_puts(page->out, "</h1><a href=\"#overview\">Overview</a><a href=\"#lineage\">Lineage</a>"
                        "<a href=\"#cells\">Cells</a><div id=\"controls\" hidden>"
                        "<output id=\"count\"></output><button id=\"chosen\" hidden></button>"
                        "<label><input type=\"checkbox\" id=\"problems\"> Problems only</label>"
                        "<input type=\"search\" id=\"search\" aria-label=\"Search\" "
                        "placeholder=\"Search code, output and files\"></div></nav>\n");
}

static void add_omissions(struct page *page, bool cut_short)
{
    if (cut_short)
        html_add_note(page->out, "These are the latest %zu cells; the ledger holds earlier ones.",
                      page->rows->count);
    size_t count = 0;
    struct gap *gaps = ledger_load_gaps(page->ledger, 0, &count);
    for (size_t i = 0; i < count; i++) {
        struct buf sentence = {0};
        gap_describe(&sentence, &gaps[i]);
        html_add_note(page->out, "The record has a gap: %s", buf_text(&sentence));
        buf_free(&sentence);
    }
    free(gaps);
}

static void add_colophon(struct buf *out)
{
    time_t now = time(NULL);
    struct tm local;
    char zone[16] = "";
    if (localtime_r(&now, &local) != NULL && strftime(zone, sizeof zone, "%z", &local) == 0)
        zone[0] = '\0';
    buf_puts(out, "<p id=\"colophon\">Made by cellgate " PACKAGE_VERSION " on ");
    format_time(out, clock_wall());
    buf_printf(out, ". Times are in UTC%s.</p>", zone);
}

static void add_body(struct page *page, bool cut_short, const struct buf *script)
{
    buf_puts(page->out, "<body>");
    add_bar(page);
    buf_puts(page->out, "<p id=\"inert\">Scripts are off here, so there is no search, clicks do "
                        "nothing, and tables are plain text. "
                        "In JupyterLab, press <b>Trust HTML</b> above; nothing that was recorded "
                        "will run.</p><main>");
    add_omissions(page, cut_short);
    page_add_overview(page);
    page_add_lineage(page);
    page_add_cells(page);
    add_colophon(page->out);
    buf_printf(page->out, "</main>\n<script>%s</script></body></html>\n", buf_text(script));
}

static char *load_records(struct page *page)
{
    for (size_t i = 0; i < page->rows->count; i++) {
        page->records[i] = ledger_load_cell(page->ledger, page->rows->rows[i]);
        if (page->records[i] == NULL)
            return xstrdup("A cell could not be read. Run `cellgate check`.");
    }
    return NULL;
}

char *report_render(struct ledger *ledger, const struct row_list *cells, bool cut_short,
                    struct buf *out)
{
    struct page page = {.ledger = ledger,
                        .rows = cells,
                        .records = xcalloc(cells->count + 1, sizeof(struct record *)),
                        .embedding_room = EMBEDDING_ROOM,
                        .out = out};
    struct buf style = {0};
    struct buf script = {0};
    char *problem = read_asset(style_sheet, &style);
    for (size_t i = 0; problem == NULL && i < COUNT_OF(scripts); i++)
        problem = read_asset(scripts[i], &script);
    if (problem == NULL)
        problem = load_records(&page);
    if (problem == NULL) {
        add_head(&page, &style, &script);
        add_body(&page, cut_short, &script);
    }
    for (size_t i = 0; i < cells->count; i++)
        record_unref(page.records[i]);
    free(page.records);
    buf_free(&style);
    buf_free(&script);
    return problem;
}
