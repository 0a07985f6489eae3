#include "versions/credential.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "config/credentials.h"
#include "versions/scope.h"

enum { SNIFFED_SIZE = 1024 };

/* Whether the path is the place, or lies in it. */
static bool begins_with_place(const char *path, const char *place)
{
    if (!text_starts_with(path, place))
        return false;
    char after = path[strlen(place)];
    return after == '\0' || after == '/';
}

/* `tail` is the whole path, or what follows one of its slashes. */
static bool is_in_listed_place(const char *path, const char *tail)
{
    for (const char *const *place = credential_paths; *place != NULL; place++)
        if (**place == '~' ? begins_with_place(tail, *place + strlen("~/"))
                           : tail == path && begins_with_place(path, *place))
            return true;
    return false;
}

bool credential_by_name(const char *path)
{
    for (const char *tail = path; !is_in_listed_place(path, tail); tail = strchr(tail, '/') + 1)
        if (strchr(tail, '/') == NULL)
            return scope_matches(credential_names, tail);
    return true;
}

static bool is_named_by_a_variable(int fd)
{
    for (size_t i = 0; credential_variables[i] != NULL; i++) {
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
