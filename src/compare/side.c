#include "compare/side.h"

#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "store/digest.h"
#include "versions/credential.h"

static const char credential[] = "looks like a credential";
static const char unreadable[] = "unreadable";
static const char too_large[] = "too large to compare";

static const char *read_file(struct side *side, int fd)
{
    size_t size = (size_t)side->version.fingerprint.size;
    if (fd < 0)
        return unreadable;
    if (credential_by_content(fd))
        return credential;
    if (size > SIDE_LIMIT)
        return too_large;
    if (pread(fd, buf_reserve(&side->bytes, size), size, 0) != (ssize_t)size)
        return unreadable;
    buf_resize(&side->bytes, size);
    return NULL;
}

void side_of_file(struct side *side, const char *top, const char *path)
{
    struct safe_path place;
    safe_path_find(&place, top, path);
    int fd = S_ISREG(place.status.st_mode) ? safe_path_open(&place) : -1;
    *side = (struct side){.version = version_of_status(&place.status)};
    if (credential_by_name(path))
        side->absence = credential;
    else if (S_ISLNK(side->version.mode))
        side->absence = safe_path_read_link(&place, &side->bytes) ? NULL : unreadable;
    else if (side->version.mode != 0)
        side->absence = S_ISDIR(side->version.mode) ? "a folder" : read_file(side, fd);
    if (side->absence == NULL && side->version.mode != 0)
        digest_bytes(buf_text(&side->bytes), side->bytes.size, side->version.sha256);
    fs_close(&fd);
    safe_path_close(&place);
}

void side_of_version(struct side *side, const struct workspace *workspace, const char *path,
                     const struct version *version)
{
    *side = (struct side){.version = *version, .absence = too_large};
    if (version->fingerprint.size > SIDE_LIMIT)
        return;
    side->absence = content_read(workspace, version, SIDE_LIMIT, &side->bytes);
    if (side->absence == NULL || version->keeping == KEEPING_CREDENTIAL ||
        !safe_path_is_plain(path))
        return;
    struct side now;
    side_of_file(&now, workspace->root, path);
    bool is_same = version->sha256[0] != '\0'
                       ? strcmp(version->sha256, now.version.sha256) == 0
                       : fingerprint_equal(&version->fingerprint, &now.version.fingerprint);
    if (is_same && now.absence == NULL && now.version.mode != 0) {
        side_free(side);
        *side = now;
    } else {
        side_free(&now);
    }
}

void side_free(struct side *side)
{
    buf_free(&side->bytes);
}
