#include "capture/receipts.h"

#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/text.h"
#include "store/digest.h"
#include "store/safe_path.h"
#include "versions/credential.h"
#include "versions/scope.h"

static char *complaint(const char *before, const char *path, const char *after)
{
    struct buf sentence = {0};
    buf_puts(&sentence, before);
    text_add_one_line(&sentence, path, strlen(path));
    buf_puts(&sentence, after);
    return buf_take(&sentence);
}

/* A hash gives away a guessable secret, so a confined cell gets none of what is hidden from it. */
static bool is_within_reach(const struct receipts *receipts, const char *path,
                            struct safe_path *place)
{
    if (receipts->settings->sandbox == SANDBOX_OFF)
        return true;
    if (credential_by_name(path) || !scope_is_workspace_data(receipts->workspace, path, false))
        return false;
    int fd = safe_path_open(place);
    bool is_data = fd >= 0 && !credential_by_content(fd);
    fs_close(&fd);
    return is_data;
}

static bool take_state(const struct receipts *receipts, const char *path, struct version *version)
{
    struct safe_path place;
    safe_path_find(&place, receipts->workspace->root, path);
    *version = version_of_status(&place.status);
    bool hashed = S_ISREG(version->mode) && is_within_reach(receipts, path, &place) &&
                  digest_place(&place, version->sha256);
    /* What was hashed must be what was judged. */
    hashed = hashed && (int64_t)place.status.st_ino == version->fingerprint.inode;
    version->fingerprint = version_of_status(&place.status).fingerprint;
    safe_path_close(&place);
    return hashed;
}

char *receipts_declare(struct receipts *receipts, const char *path, const char *source)
{
    if (receipts->held.receipt_count >= RECEIPT_LIMIT)
        return xasprintf("a cell may save at most %d artifacts", RECEIPT_LIMIT);
    if (source != NULL && strlen(source) > RECEIPT_SOURCE_LIMIT)
        return xasprintf("an artifact's source may hold at most %d bytes", RECEIPT_SOURCE_LIMIT);
    char *real = realpath(path, NULL);
    const char *inside = real ? fs_path_within(receipts->workspace->root, real) : NULL;
    const char *spelled = inside ? inside : real;
    struct version version;
    char *problem = NULL;
    if (real != NULL && take_state(receipts, spelled, &version)) {
        *(struct version *)map_get(&receipts->states, spelled, sizeof version) = version;
        capture_add_receipt(&receipts->held, spelled, source, version.fingerprint.size,
                            version.sha256);
    } else {
        problem = complaint("cannot save the artifact ", path,
                            receipts->settings->sandbox == SANDBOX_OFF
                                ? ": it is not a readable file"
                                : ": it is not a readable data file in the workspace. Write it "
                                  "there, and save each file by itself");
    }
    free(real);
    return problem;
}

static bool is_as_declared(const struct receipts *receipts, const struct version *declared)
{
    struct version now = version_on_disk(receipts->workspace->root, map_key(declared));
    if ((uint64_t)now.fingerprint.size > receipts->settings->version_limit)
        return version_looks_same(&now, declared);
    return take_state(receipts, map_key(declared), &now) &&
           strcmp(now.sha256, declared->sha256) == 0;
}

char *receipts_publish(struct receipts *receipts, struct capture *capture)
{
    char *problem = NULL;
    for (size_t i = 0; i < receipts->states.count && problem == NULL; i++) {
        const struct version *declared = map_at(&receipts->states, i);
        if (!is_as_declared(receipts, declared))
            problem = complaint("The artifact ", map_key(declared),
                                " was changed or removed after host.save_artifact, so no receipt "
                                "was published. Save an artifact once its file is final.");
    }
    /* Declaring a file again after changing it withdraws what was said of its earlier bytes. */
    for (size_t i = 0; i < receipts->held.receipt_count && problem == NULL; i++) {
        const struct receipt *receipt = &receipts->held.receipts[i];
        const struct version *declared = map_find(&receipts->states, receipt->path);
        if (strcmp(declared->sha256, receipt->sha256) == 0)
            capture_add_receipt(capture, receipt->path, receipt->source, receipt->size,
                                receipt->sha256);
    }
    receipts_clear(receipts);
    return problem;
}

void receipts_clear(struct receipts *receipts)
{
    capture_free(&receipts->held);
    map_free(&receipts->states);
}
