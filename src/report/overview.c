/* The totals, and a bar for each cell's time and memory. */
#include <math.h>

#include "base/text.h"
#include "base/time_text.h"
#include "ledger/read/naming.h"
#include "report/html.h"
#include "report/page.h"

/* Few cells get narrow bars on the left, not slabs. */
enum { FEWEST_SLOTS = 20, CHART_HEIGHT = 100, LOWEST_BAR = 3 };

struct measure {
    const char *name;
    double (*of)(const struct record *record); /* negative when unknown */
    void (*format)(struct buf *out, double value);
    bool compressed; /* one long cell must not flatten the rest */
};

double running_time(const struct record *record)
{
    const double *reached = record->milestones;
    if (reached[MILESTONE_STARTED] <= 0 || reached[MILESTONE_RESPONSE] <= 0)
        return -1;
    return reached[MILESTONE_RESPONSE] - reached[MILESTONE_STARTED];
}

const char *tone_of_state(enum state state)
{
    if (state == STATE_COMPLETED)
        return "good";
    return state == STATE_RUNNING || state == STATE_INTERRUPTED ? "unfinished" : "bad";
}

static double peak_memory(const struct record *record)
{
    return (double)record->peak_rss_kb * 1024;
}

static void format_memory(struct buf *out, double bytes)
{
    text_add_size(out, (uint64_t)fmin(bytes, (double)INT64_MAX));
}

static const struct measure time_measure = {"Time", running_time, format_duration, true};
static const struct measure memory_measure = {"Peak memory", peak_memory, format_memory, false};

static double largest(const struct page *page, const struct measure *measure)
{
    double most = -1;
    for (size_t i = 0; i < page->rows->count; i++)
        most = fmax(most, measure->of(page->records[i]));
    return most;
}

static void add_value(struct buf *out, const struct measure *measure, double value)
{
    if (value < 0)
        buf_puts(out, "not measured");
    else
        measure->format(out, value);
}

static void add_bar(const struct page *page, const struct measure *measure, size_t slot,
                    double most)
{
    struct buf *out = page->out;
    const struct record *record = page->records[slot];
    double value = measure->of(record);
    double share = value > 0 ? value / most : 0;
    double height = fmax(LOWEST_BAR, CHART_HEIGHT * (measure->compressed ? sqrt(share) : share));
    buf_printf(out, "<a tabindex=\"-1\" class=\"%s\" href=\"#", tone_of_state(record->state));
    html_add_text(out, record->cell_id);
    buf_puts(out, "\"><title>");
    html_add_text(out, name_place(page->ledger, record->cell_id).text);
    buf_puts(out, ": ");
    add_value(out, measure, value);
    buf_printf(out, ", %s\n", state_names[record->state]);
    html_add_text(out, name_title(record).text);
    buf_printf(out, "</title><path d=\"M%zu.1 %dv-%dh.8V%dz\"/></a>", slot, CHART_HEIGHT,
               (int)height, CHART_HEIGHT);
}

static void add_chart(struct page *page, const struct measure *measure)
{
    struct buf *out = page->out;
    size_t count = page->rows->count;
    double most = largest(page, measure);
    buf_printf(out, "<figure class=\"chart\"><figcaption>%s of each cell <small>%s", measure->name,
               most >= 0 ? "up to " : "");
    add_value(out, measure, most);
    buf_printf(out,
               "%s</small></figcaption><svg viewBox=\"0 0 %zu %d\" preserveAspectRatio=\"none\" "
               "role=\"img\" aria-label=\"%s of each cell\">",
               measure->compressed ? ", on a square-root scale" : "",
               count > FEWEST_SLOTS ? count : FEWEST_SLOTS, CHART_HEIGHT, measure->name);
    for (size_t i = 0; i < count; i++)
        add_bar(page, measure, i, most);
    buf_puts(out, "</svg></figure>\n");
}

static void add_totals(struct page *page)
{
    struct buf *out = page->out;
    size_t incomplete = 0;
    double running = 0;
    double cpu = 0;
    for (size_t i = 0; i < page->rows->count; i++) {
        const struct record *record = page->records[i];
        incomplete += record->state != STATE_COMPLETED;
        running += fmax(0, running_time(record));
        cpu += fmax(0, record->cpu_seconds);
    }
    buf_printf(out, "<dl id=\"totals\"><div><dt>cells<dd>%zu</div>", page->rows->count);
    buf_printf(out, "<div><dt>did not complete<dd>%zu</div><div><dt>running time<dd>", incomplete);
    format_duration(out, running);
    buf_puts(out, "</div><div><dt>CPU time<dd>");
    format_duration(out, cpu);
    buf_puts(out, "</div><div><dt>peak memory<dd>");
    add_value(out, &memory_measure, largest(page, &memory_measure));
    buf_puts(out, "</div></dl>\n");
}

void page_add_overview(struct page *page)
{
    buf_puts(page->out, "<section id=\"overview\">");
    add_totals(page);
    buf_puts(page->out, "<div class=\"charts\">");
    add_chart(page, &time_measure);
    add_chart(page, &memory_measure);
    buf_puts(page->out, "</div></section>\n");
}
