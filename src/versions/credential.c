#include "versions/credential.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "versions/scope.h"

enum { SNIFFED_SIZE = 1024 };

/* clang-format off */
static const char *const credential_folders[] = {
    ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".secrets", NULL};
static const char *const credential_files[] = {
    ".env", ".env.*", "*.env", ".envrc", ".Renviron", ".netrc", ".pgpass", ".my.cnf", ".npmrc",
    ".pypirc", ".git-credentials", ".htpasswd", ".httr-oauth", "*.pem", "*.key", "*.p12", "*.pfx",
    "*.ppk", "*.jks", "*.keystore", "*.kdbx", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*",
    "credentials", "credentials.json", "credentials.y*ml", "client_secret*.json",
    "service[-_]account*.json", "secrets.json", "secrets.toml", "secrets.y*ml", "token.json",
    "kaggle.json", "kubeconfig", "kernel-*.json", NULL};
static const char *const credential_variables[] = {
    "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "PGPASSFILE",
    "NETRC"};
/* clang-format on */

bool credential_by_name(const char *path)
{
    struct strv parts = {0};
    strv_split(&parts, path, '/');
    bool found = false;
    for (size_t i = 0; i < parts.count && !found; i++)
        found = scope_matches(i + 1 < parts.count ? credential_folders : credential_files,
                              parts.items[i]);
    strv_free(&parts);
    return found;
}

static bool is_named_by_a_variable(int fd)
{
    for (size_t i = 0; i < COUNT_OF(credential_variables); i++) {
        const char *path = getenv(credential_variables[i]);
        struct stat named;
        struct stat status;
        if (path != NULL && stat(path, &named) == 0 && fstat(fd, &status) == 0 &&
            named.st_dev == status.st_dev && named.st_ino == status.st_ino)
            return true;
    }
    return false;
}

/* A private key, bare or inside a service account's JSON, or a kernel's connection file. */
bool credential_by_content(int fd)
{
    char start[SNIFFED_SIZE] = "";
    if (pread(fd, start, sizeof start - 1, 0) <= 0)
        return false;
    bool is_json = start[0] == '{';
    bool has_key = strstr(start, "PRIVATE KEY") != NULL && strstr(start, "-----BEGIN ") != NULL;
    return (has_key && (is_json || text_starts_with(start, "-----BEGIN "))) ||
           (is_json && strstr(start, "\"signature_scheme\"") != NULL) || is_named_by_a_variable(fd);
}
