/* Texts that no snapshot may hold. They are kept as a list, and only ever in memory. */
#ifndef CELLGATE_SNAPSHOT_SECRETS_H
#define CELLGATE_SNAPSHOT_SECRETS_H

#include "base/strv.h"

/* What a person typed for a password. */
void secrets_add_password(struct strv *secrets, const char *password);
/* What looks like a key or a password in a file of credentials. */
void secrets_add_file(struct strv *secrets, const char *path);
/* The values of this process's variables that are named like secrets. */
void secrets_add_environment(struct strv *secrets);

bool secrets_found_in(const struct strv *secrets, const void *bytes, size_t size);

#endif
