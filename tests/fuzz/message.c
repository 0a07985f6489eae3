/* Wire messages. Each line of the input is one part. */
#include "wire/message.h"
#include "fuzz.h"

enum { MOST_PARTS = 32 };

static size_t split(struct iovec *parts, const char *text, size_t size)
{
    size_t count = 0;
    while (count < MOST_PARTS && size > 0) {
        const char *end = memchr(text, '\n', size);
        size_t length = end ? (size_t)(end - text) : size;
        /* Exactly its size, so that reading past a part is seen. */
        void *part = memcpy(xmalloc(length), text, length);
        parts[count++] = (struct iovec){part, length};
        text += length + (end != NULL);
        size -= length + (end != NULL);
    }
    return count;
}

/* What the lenient parser accepts, the writer must turn into JSON that a strict parser accepts. */
static void assert_written_as_json(const json_t *value)
{
    struct buf text = {0};
    json_add_value(&text, value);
    json_t *again = json_loadb(text.data, text.size, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    assert(again != NULL);
    json_decref(again);
    buf_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct signer *trusting;
    static struct signer *keyed;
    if (trusting == NULL) {
        trusting = signer_new("hmac-sha256", "");
        keyed = signer_new("hmac-sha256", "a key that the input does not know");
    }
    struct iovec parts[MOST_PARTS];
    size_t count = split(parts, (const char *)data, size);

    const char *problem = NULL;
    struct message *forged = message_parse(keyed, parts, count, &problem);
    assert(forged == NULL && problem != NULL);

    problem = NULL;
    struct message *message = message_parse(trusting, parts, count, &problem);
    assert((message == NULL) == (problem != NULL));
    if (message != NULL && message_decode(message) == NULL) {
        assert(message->type != NULL && message->body_count >= BODY_BUFFERS);
        assert_written_as_json(message->metadata);
        assert_written_as_json(message->content);
    }
    message_destroy(message);
    for (size_t i = 0; i < count; i++)
        free(parts[i].iov_base);
    return 0;
}
