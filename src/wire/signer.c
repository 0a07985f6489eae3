#include "wire/signer.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"

/* At least this many signatures are remembered, as in jupyter_client, and at most twice that. */
enum { REMEMBERED = 65536, FIRST_SLOTS = 256 };

/* An open-addressed set of the first 64 bits of signatures; 0 marks a free slot. */
struct seen {
    uint64_t *slots;
    size_t capacity;
    size_t count;
};

struct signer {
    EVP_MAC_CTX *mac; /* NULL for the empty key */
    char *key;
    struct seen recent;
    struct seen older;
};

static uint64_t *find_slot(const struct seen *seen, uint64_t mark)
{
    size_t at = mark % seen->capacity;
    while (seen->slots[at] != 0 && seen->slots[at] != mark)
        at = (at + 1) % seen->capacity;
    return &seen->slots[at];
}

static bool contains(const struct seen *seen, uint64_t mark)
{
    return seen->capacity > 0 && *find_slot(seen, mark) == mark;
}

static void grow(struct seen *seen)
{
    struct seen old = *seen;
    seen->capacity = old.capacity ? old.capacity * 2 : FIRST_SLOTS;
    seen->slots = xcalloc(seen->capacity, sizeof *seen->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i] != 0)
            *find_slot(seen, old.slots[i]) = old.slots[i];
    free(old.slots);
}

static void remember(struct signer *signer, uint64_t mark)
{
    if (signer->recent.count == REMEMBERED) {
        free(signer->older.slots);
        signer->older = signer->recent;
        signer->recent = (struct seen){0};
    }
    if (signer->recent.count * 2 >= signer->recent.capacity)
        grow(&signer->recent);
    *find_slot(&signer->recent, mark) = mark;
    signer->recent.count++;
}

/* Clients name hashes as Python's hashlib does. */
static char *openssl_name(const char *hash)
{
    if (strcmp(hash, "blake2b") == 0 || strcmp(hash, "blake2s") == 0)
        return xasprintf("%s%d", hash, text_ends_with(hash, "b") ? 512 : 256);
    char *name = xstrdup(hash);
    for (char *at = name; (at = strchr(at, '_')) != NULL;)
        *at = '-';
    return name;
}

static bool restart(struct signer *signer, const OSSL_PARAM *parameters)
{
    return EVP_MAC_init(signer->mac, (const unsigned char *)signer->key, strlen(signer->key),
                        parameters) == 1;
}

struct signer *signer_new(const char *scheme, const char *key)
{
    static const char prefix[] = "hmac-";
    struct signer *signer = xcalloc(1, sizeof *signer);
    if (*key == '\0')
        return signer;
    signer->key = xstrdup(key);
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    signer->mac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    char *hash = openssl_name(text_starts_with(scheme, prefix) ? scheme + strlen(prefix) : "");
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, hash, 0),
        OSSL_PARAM_construct_end()};
    bool usable = signer->mac != NULL && restart(signer, parameters) &&
                  EVP_MAC_CTX_get_mac_size(signer->mac) >= sizeof(uint64_t);
    free(hash);
    if (usable)
        return signer;
    signer_destroy(signer);
    return NULL;
}

void signer_destroy(struct signer *signer)
{
    if (signer == NULL)
        return;
    EVP_MAC_CTX_free(signer->mac);
    free(signer->key);
    free(signer->recent.slots);
    free(signer->older.slots);
    free(signer);
}

size_t signer_sign(struct signer *signer, const struct iovec *parts, char signature[SIGNATURE_SIZE])
{
    static const char hex[] = "0123456789abcdef";
    unsigned char digest[EVP_MAX_MD_SIZE];
    size_t size = 0;
    if (signer->mac != NULL) {
        bool done = restart(signer, NULL);
        for (size_t i = 0; i < SIGNED_PARTS; i++)
            done = done && EVP_MAC_update(signer->mac, parts[i].iov_base, parts[i].iov_len) == 1;
        if (!done || EVP_MAC_final(signer->mac, digest, &size, sizeof digest) != 1)
            fatal("OpenSSL failed to sign a message");
    }
    for (size_t i = 0; i < size; i++) {
        signature[2 * i] = hex[digest[i] >> 4];
        signature[2 * i + 1] = hex[digest[i] & 15];
    }
    signature[2 * size] = '\0';
    return 2 * size;
}

const char *signer_check(struct signer *signer, const struct iovec *parts,
                         const struct iovec *signature)
{
    if (signer->mac == NULL)
        return NULL;
    char expected[SIGNATURE_SIZE];
    size_t size = signer_sign(signer, parts, expected);
    if (signature->iov_len != size || CRYPTO_memcmp(signature->iov_base, expected, size) != 0)
        return "its signature is wrong";
    expected[2 * sizeof(uint64_t)] = '\0';
    uint64_t mark = strtoull(expected, NULL, 16);
    mark += mark == 0;
    if (contains(&signer->recent, mark) || contains(&signer->older, mark))
        return "it was received before";
    remember(signer, mark);
    return NULL;
}
