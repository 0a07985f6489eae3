/* The parts of `cellgate diff`. */
#ifndef CELLGATE_CLI_COMMANDS_DIFF_H
#define CELLGATE_CLI_COMMANDS_DIFF_H

#include "base/json.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "compare/sheet_changes.h"

enum exit_status diff_cells(struct cli *cli, bool all);

/* Lines for people: printed at once, or in a notebook gathered into one display. */
struct page {
    bool is_whole; /* no line is left out or cut */
    struct buf html;
    struct buf plain;
};

/* Output that is piped is whole, as `all` makes any. */
struct page page_new(bool all);
void page_line(struct page *page, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
void page_patch(struct page *page, const struct buf *patch);
/* Side by side, from their `data:` URLs. Does nothing outside a notebook. */
void page_images(struct page *page, const char *const labels[2], const char *const urls[2]);
/* Shows what was gathered. Due at the end, and before anything is shown in another way. */
void page_flush(struct page *page);

void diff_print_sheet(struct page *page, const struct sheet_changes *changes);
void diff_add_sheet_json(struct buf *out, const struct sheet_changes *changes);

#endif
