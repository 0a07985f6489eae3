/* Message signatures, and the memory of those already accepted. */
#ifndef CELLGATE_WIRE_SIGNER_H
#define CELLGATE_WIRE_SIGNER_H

#include <stdbool.h>
#include <sys/uio.h>

/* A signature covers these `parts`: the header, the parent header, the metadata and the content. */
enum { SIGNED_PARTS = 4, SIGNATURE_SIZE = 129 };

struct signer;

/* NULL when the scheme is not hmac- and a hash that OpenSSL has. An empty key signs nothing. */
struct signer *signer_new(const char *scheme, const char *key);
/* Accepts NULL. */
void signer_destroy(struct signer *signer);

/* Writes hex digits and a terminator, and returns how many digits. */
size_t signer_sign(struct signer *signer, const struct iovec *parts,
                   char signature[SIGNATURE_SIZE]);
/* NULL for a right signature that was not seen before, else why the message is refused. */
const char *signer_check(struct signer *signer, const struct iovec *parts,
                         const struct iovec *signature);

#endif
