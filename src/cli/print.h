/* Standard output for people: text that stays text, colour only on a terminal, HTML in a notebook.
 */
#ifndef CELLGATE_CLI_PRINT_H
#define CELLGATE_CLI_PRINT_H

#include "base/buf.h"
#include "base/time_text.h"
#include "ledger/read/cells.h"

/* Classes that keep MathJax from reading `df$a + df$b` as a formula. */
#define NO_MATH "tex2jax_ignore mathjax_ignore"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_GOOD, STYLE_WARNING, STYLE_BAD, STYLE_ID };

enum style style_of_state(enum state state);
/* The CSS for a style attribute, in colours that suit light and dark themes. */
const char *style_css(enum style style);

bool print_is_terminal(void);
/* Columns of the terminal; 0 when the output is not one. */
size_t print_width(void);

/* Formats, makes control characters visible, newlines too, and writes it. No newline follows. */
void print_styled(enum style style, const char *format, ...) PRINTF_LIKE(2, 3);
/* Lines of users' text. Piped it is verbatim; a terminal gets no control sequence but colours. */
void print_text(const char *text, size_t size);
/* The size of the colour sequence at `text`, or 0. */
size_t colour_sequence_size(const char *text, size_t size);
/* Writes the buffer and a newline as they are, for JSON Lines, and empties it. */
void print_line(struct buf *line);

/* A remark beside the main output: a line, or in a notebook a display that keeps its place. */
void print_note(enum style style, const char *format, ...) PRINTF_LIKE(2, 3);
/* A line of progress: on stderr, but not in a notebook, which shows that stream as an error. */
void print_progress(const char *line);
/* The same where standard output is for JSON. */
void print_progress_aside(const char *line);
/* A member that holds a list of strings. */
void json_add_strings_member(struct buf *out, const char *key, const struct strv *strings);

/* Whether this runs under %cellgate, where the next two work. They show after all plain output. */
bool print_is_rich(void);
/* `plain` is for clients with no HTML, and for agents. */
void print_html(const struct buf *html, const struct buf *plain);
/* The content of a display_data, on one line. */
void print_display(const struct buf *content);

#endif
