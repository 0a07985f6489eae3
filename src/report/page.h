/*
 * What the sections of a report share. The page is complete as HTML; its script adds search,
 * highlighting, and frames for recorded HTML. Whatever comes from the ledger goes through
 * html_add_text or one of its kin.
 */
#ifndef CELLGATE_REPORT_PAGE_H
#define CELLGATE_REPORT_PAGE_H

#include "ledger/read/cells.h"

struct page {
    struct ledger *ledger;
    const struct row_list *rows; /* the cells, oldest first */
    struct record **records;     /* one for each row */
    size_t embedding_room;       /* bytes of images and HTML that may still go in */
    struct buf *out;
};

void page_add_overview(struct page *page);
void page_add_lineage(struct page *page);
void page_add_cells(struct page *page);

void page_add_outputs(struct page *page, int64_t cell);
/* The images that a cell wrote to files, as they were then. */
void page_add_saved_figures(struct page *page, int64_t cell);

/* Seconds from the start of a cell's code to its end; negative when either is unknown. */
double running_time(const struct record *record);
/* The class that colours a state. */
const char *tone_of_state(enum state state);

#endif
