#include "capture/figure.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/json.h"

#define BLANKS " \t\r\n"

/* A display that offers several is one figure, in the first of these. */
static const struct image_type {
    const char *key;
    const char *extension;
    bool is_text;
} image_types[] = {
    {"\"image/png\"", "png", false},    {"\"image/jpeg\"", "jpg", false},
    {"\"image/svg+xml\"", "svg", true}, {"\"image/gif\"", "gif", false},
    {"\"image/webp\"", "webp", false},  {"\"application/pdf\"", "pdf", false},
};

/* The opening quote of the key's value. In the metadata the same key has an object instead. */
static const char *find_value(const struct blob *content, const char *key)
{
    const char *end = content->data + content->size;
    for (const char *at = content->data; (at = memmem(at, (size_t)(end - at), key, strlen(key)));) {
        at += strlen(key);
        at += strspn(at, BLANKS);
        if (*at != ':')
            continue;
        at += 1 + strspn(at + 1, BLANKS);
        if (*at == '"')
            return at;
    }
    return NULL;
}

static bool decode_base64(const char *text, size_t size, struct buf *bytes)
{
    if (size > INT_MAX)
        return false;
    unsigned char *out = (unsigned char *)buf_reserve(bytes, size);
    int decoded = 0;
    int rest = 0;
    EVP_ENCODE_CTX *state = EVP_ENCODE_CTX_new();
    EVP_DecodeInit(state);
    bool valid =
        EVP_DecodeUpdate(state, out, &decoded, (const unsigned char *)text, (int)size) >= 0 &&
        EVP_DecodeFinal(state, out + decoded, &rest) > 0;
    EVP_ENCODE_CTX_free(state);
    buf_resize(bytes, valid ? (size_t)decoded + (size_t)rest : 0);
    return valid;
}

/* Base64 with no line breaks, which is nearly always so, has a decoder twice as fast. */
static bool decode_unbroken_base64(const char *text, size_t size, struct buf *bytes)
{
    if (size < 4 || size > INT_MAX)
        return false;
    int decoded = EVP_DecodeBlock((unsigned char *)buf_reserve(bytes, size),
                                  (const unsigned char *)text, (int)size);
    int padding = (text[size - 1] == '=') + (text[size - 2] == '=');
    buf_resize(bytes, decoded > padding ? (size_t)(decoded - padding) : 0);
    return decoded > padding;
}

/* Only a value with escapes goes through the parser, which would be slow for a large image. */
static bool decode_image(const struct image_type *type, const char *quote, const char *end,
                         struct buf *bytes)
{
    size_t plain = strcspn(quote + 1, "\"\\");
    const char *after = quote + 1 + plain;
    if (!type->is_text && (*after == '"' || strncmp(after, "\\n\"", 3) == 0))
        return decode_unbroken_base64(quote + 1, plain, bytes);
    json_t *value =
        json_loadb(quote, (size_t)(end - quote), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
    if (type->is_text && value != NULL)
        buf_add(bytes, json_string_value(value), json_string_length(value));
    else if (value != NULL)
        decode_base64(json_string_value(value), json_string_length(value), bytes);
    json_decref(value);
    return bytes->size > 0;
}

static char *spell(const struct workspace *workspace, const char *name)
{
    const char *inside = fs_path_within(workspace->root, workspace->ledger);
    return xasprintf("%s/%s", inside && *inside ? inside : workspace->ledger, name);
}

char *figure_store(struct store *store, const struct blob *content)
{
    struct buf bytes = {0};
    char *name = NULL;
    for (size_t i = 0; i < COUNT_OF(image_types) && bytes.size == 0; i++) {
        const struct image_type *type = &image_types[i];
        const char *quote = find_value(content, type->key);
        if (quote != NULL && decode_image(type, quote, content->data + content->size, &bytes))
            name = store_figure(store, &bytes, type->extension);
    }
    buf_free(&bytes);
    if (name != NULL)
        replace_string(&name, spell(store_workspace(store), name));
    return name;
}
