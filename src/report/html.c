#include "report/html.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void html_add_text(struct buf *out, const char *text)
{
    if (text != NULL)
        text_add_html(out, text, strlen(text));
}

void html_add_path(struct buf *out, const char *path)
{
    struct buf shown = {0};
    text_add_one_line(&shown, path, strlen(path));
    html_add_text(out, buf_text(&shown));
    buf_free(&shown);
}

void html_add_element(struct buf *out, const char *tag, const char *class, const char *text)
{
    buf_printf(out, "<%s class=\"%s\">", tag, class);
    html_add_text(out, text);
    buf_printf(out, "</%s>", tag);
}

void html_add_note(struct buf *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    html_add_element(out, "p", "note", text);
    free(text);
}

void html_add_base64(struct buf *out, const char *bytes, size_t size)
{
    unsigned char *room = (unsigned char *)buf_reserve(out, size / 3 * 4 + 5);
    int added = EVP_EncodeBlock(room, (const unsigned char *)bytes, (int)size);
    buf_resize(out, out->size + (size_t)added);
}
