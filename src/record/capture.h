/* What a cell, or the time between two cells, did to files. */
#ifndef CELLGATE_RECORD_CAPTURE_H
#define CELLGATE_RECORD_CAPTURE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/strv.h"
#include "record/lookups.h"

enum { SHA256_TEXT_SIZE = 65, TICKET_BITS = 62 };

enum evidence { EVIDENCE_NONE, EVIDENCE_PARTIAL, EVIDENCE_COMPLETE, EVIDENCE_COUNT };
extern const char *const evidence_names[EVIDENCE_COUNT];

/* Whether a version's bytes went into the store, and if not, why. They may be evicted later. */
enum keeping {
    KEEPING_STORED,
    KEEPING_TOO_LARGE,
    KEEPING_OUTSIDE,
    KEEPING_CREDENTIAL,
    KEEPING_NO_ROOM,
    KEEPING_MISSED,   /* it was unreadable, or changed before it could be copied */
    KEEPING_REPORTED, /* a runner named the file, and nothing else is known of it */
    KEEPING_PENDING,  /* it is yet to be copied or hashed, under its ticket */
    KEEPING_UNCOPIED, /* its cell read more than input_limit */
    KEEPING_COUNT
};
extern const char *const keeping_names[KEEPING_COUNT];

/* How a version went into a cell's work. Only the first is listed in `files_read`. */
enum input_kind { INPUT_READ, INPUT_EXTENDED, INPUT_MOVED, INPUT_LOADED, INPUT_KIND_COUNT };
extern const char *const input_kind_names[INPUT_KIND_COUNT];

struct fingerprint {
    int64_t size;
    int64_t mtime_ns;
    int64_t ctime_ns;
    int64_t inode;
};

/* One state of a path: a file, a symbolic link (whose content is its target) or a folder. */
struct version {
    struct fingerprint fingerprint;
    uint32_t mode; /* as stat gives it; 0 when nothing is there */
    enum keeping keeping;
    char sha256[SHA256_TEXT_SIZE]; /* empty when it was not hashed */
    int64_t ticket;                /* 0, or what names its bytes until they are; see versioner.h */
};

struct file_input {
    char *path;
    enum input_kind kind;
    struct version version;
};

struct file_change {
    char *path;
    struct version before;
    struct version after;
    bool read_back; /* the cell then opened it to read: listed as read, but no input */
};

struct receipt {
    char *path;
    char *source; /* may be NULL */
    int64_t size;
    char sha256[SHA256_TEXT_SIZE];
};

/* A server, or any other process but the kernel's own, that was talked to through a socket. */
struct source {
    char *kind; /* "http", "postgresql", "socket" and the like */
    char *name; /* a URL with no credentials or query, else host and port, or a socket's path */
    bool sent;
    bool received;
};

/*
 * Starts as {0}: no evidence. Paths are raw bytes, relative to the workspace when inside it and
 * absolute otherwise, in the order in which the files were first touched.
 */
struct capture {
    enum evidence evidence;
    char *evidence_reason; /* why it is not complete; may be NULL */
    struct strv read;
    struct strv written;
    struct strv deleted;
    struct strv figures;
    struct strv credentials; /* read, beyond those that `inputs` marks as such; not recorded */
    struct strv libraries;   /* the shared libraries of the workspace that were loaded */
    struct strv unkept; /* what was removed and does not count, such as a .git, so has no version */
    struct lookups lookups;
    struct source *sources;
    size_t source_count;
    bool started_process;
    bool sent_on_socket;
    bool wrote_unlisted;  /* it may have changed a file that `ignore` or the like leaves out */
    bool edited_in_place; /* a file that was there, even an empty one; not recorded */
    struct receipt *receipts;
    size_t receipt_count;

    /* The versions behind the lists. They go into the ledger, and ledger/read/files.h reads them.
     */
    struct file_input *inputs;
    size_t input_count;
    char inputs_digest[SHA256_TEXT_SIZE]; /* equal for equal inputs, which the ledger holds once */
    struct file_change *changes;
    size_t change_count;
};

bool fingerprint_equal(const struct fingerprint *one, const struct fingerprint *other);

/* Adds the path to `written` or `deleted` as the two modes demand. Folders are in neither. */
void capture_list_change(struct capture *capture, const char *path, uint32_t mode_before,
                         uint32_t mode_after, bool read_back);
/* These copy their arguments, and keep the lists in step. */
void capture_add_input(struct capture *capture, const char *path, enum input_kind kind,
                       const struct version *version);
void capture_add_change(struct capture *capture, const char *path, const struct version *before,
                        const struct version *after, bool read_back);
void capture_add_receipt(struct capture *capture, const char *path, const char *source,
                         int64_t size, const char *sha256);
void capture_drop_receipts(struct capture *capture);
void capture_add_source(struct capture *capture, const char *kind, const char *name, bool sent,
                        bool received);

/* Whether the cell read, wrote or deleted any file that counts. */
bool capture_touched_files(const struct capture *capture);
bool capture_has_lookups_or_sources(const struct capture *capture);
/* Adds the capture's members of the cell record, with at most `limit` paths of each kind. */
void capture_add_json(struct buf *out, const struct capture *capture, size_t limit);
void capture_free(struct capture *capture);

#endif
