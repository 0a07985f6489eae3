/* SHA-256, as lower-case hex. */
#ifndef CELLGATE_STORE_DIGEST_H
#define CELLGATE_STORE_DIGEST_H

#include "store/safe_path.h"

/* For bytes that come in pieces. The end frees it, and accepts NULL for either argument. */
struct digest;
NEVER_NULL struct digest *digest_new(void);
NEVER_NULL struct digest *digest_copy(const struct digest *digest);
void digest_add(struct digest *digest, const void *bytes, size_t size);
void digest_end(struct digest *digest, char sha256[SHA256_TEXT_SIZE]);

void digest_bytes(const void *bytes, size_t size, char sha256[SHA256_TEXT_SIZE]);
/* Of a file's first `size` bytes. False, and "", when it cannot be read that far. */
bool digest_file(int fd, int64_t size, char sha256[SHA256_TEXT_SIZE]);
/* Of a file, or of a symbolic link's target; no link is followed. Refreshes the status. */
bool digest_place(struct safe_path *place, char sha256[SHA256_TEXT_SIZE]);
bool digest_path(const char *top, const char *path, char sha256[SHA256_TEXT_SIZE]);
bool digest_is_valid(const char *text);

#endif
