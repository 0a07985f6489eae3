#include "store/digest.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/log.h"

enum { READ_CHUNK = 1 << 16 };

static const char hex_digits[] = "0123456789abcdef";

static EVP_MD *algorithm;

/* Finding it takes longer than hashing a small file. */
static void fetch_algorithm(void)
{
    algorithm = EVP_MD_fetch(NULL, "SHA256", NULL);
}

struct digest *digest_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_algorithm);
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    if (state == NULL || !EVP_DigestInit_ex(state, algorithm, NULL))
        fatal("OpenSSL offers no SHA-256");
    return (struct digest *)state;
}

struct digest *digest_copy(const struct digest *digest)
{
    struct digest *copy = digest_new();
    if (!EVP_MD_CTX_copy_ex((EVP_MD_CTX *)copy, (const EVP_MD_CTX *)digest))
        fatal("out of memory");
    return copy;
}

void digest_add(struct digest *digest, const void *bytes, size_t size)
{
    EVP_DigestUpdate((EVP_MD_CTX *)digest, bytes, size);
}

void digest_end(struct digest *digest, char sha256[SHA256_TEXT_SIZE])
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    bool is_wanted = digest != NULL && sha256 != NULL;
    if (is_wanted)
        EVP_DigestFinal_ex((EVP_MD_CTX *)digest, sum, NULL);
    EVP_MD_CTX_free((EVP_MD_CTX *)digest);
    if (!is_wanted)
        return;
    for (size_t i = 0; i < sizeof sum; i++) {
        sha256[2 * i] = hex_digits[sum[i] >> 4];
        sha256[2 * i + 1] = hex_digits[sum[i] & 0xF];
    }
    sha256[2 * sizeof sum] = '\0';
}

void digest_bytes(const void *bytes, size_t size, char sha256[SHA256_TEXT_SIZE])
{
    struct digest *state = digest_new();
    digest_add(state, bytes, size);
    digest_end(state, sha256);
}

bool digest_file(int fd, int64_t size, char sha256[SHA256_TEXT_SIZE])
{
    struct digest *state = digest_new();
    char chunk[READ_CHUNK];
    int64_t done = 0;
    while (done < size) {
        int64_t left = size - done;
        ssize_t got = pread(fd, chunk, left < READ_CHUNK ? (size_t)left : READ_CHUNK, done);
        if (got <= 0)
            break;
        digest_add(state, chunk, (size_t)got);
        done += got;
    }
    digest_end(state, sha256);
    if (done < size)
        sha256[0] = '\0';
    return done >= size;
}

bool digest_place(struct safe_path *place, char sha256[SHA256_TEXT_SIZE])
{
    struct buf target = {0};
    int fd = safe_path_open(place);
    bool hashed = fd >= 0 && digest_file(fd, place->status.st_size, sha256);
    if (S_ISLNK(place->status.st_mode) && safe_path_read_link(place, &target)) {
        digest_bytes(target.data, target.size, sha256);
        hashed = true;
    }
    fs_close(&fd);
    buf_free(&target);
    return hashed;
}

bool digest_path(const char *top, const char *path, char sha256[SHA256_TEXT_SIZE])
{
    struct safe_path place;
    safe_path_find(&place, top, path);
    bool hashed = digest_place(&place, sha256);
    safe_path_close(&place);
    return hashed;
}

bool digest_is_valid(const char *text)
{
    return strspn(text, hex_digits) == SHA256_TEXT_SIZE - 1 && text[SHA256_TEXT_SIZE - 1] == '\0';
}
