/* Files whose bytes must stay out of the store, and whose hash out of the ledger. */
#ifndef CELLGATE_VERSIONS_CREDENTIAL_H
#define CELLGATE_VERSIONS_CREDENTIAL_H

#include <stdbool.h>

bool credential_by_name(const char *path);
/* By how the open file begins, or because a variable such as KUBECONFIG names it. */
bool credential_by_content(int fd);

#endif
