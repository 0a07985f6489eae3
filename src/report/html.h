/* Pieces of HTML that hold recorded values. Tags and classes are the program's own. */
#ifndef CELLGATE_REPORT_HTML_H
#define CELLGATE_REPORT_HTML_H

#include <stdint.h>

#include "base/buf.h"

/* NULL adds nothing. */
void html_add_text(struct buf *out, const char *text);
void html_add_path(struct buf *out, const char *path);
void html_add_element(struct buf *out, const char *tag, const char *class, const char *text);
/* A remark of the report's own, set apart from what was recorded. */
void html_add_note(struct buf *out, const char *format, ...) PRINTF_LIKE(2, 3);
void html_add_base64(struct buf *out, const char *bytes, size_t size);

/* Text as a terminal leaves it: with its colours, and without lines that it overwrote. */
void html_add_terminal_text(struct buf *out, const char *text, size_t size);

#endif
