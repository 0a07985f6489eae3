/* The `require` setting: asks each interpreter's package metadata, and imports nothing listed. */
#ifndef CELLGATE_GATE_ADMISSION_H
#define CELLGATE_GATE_ADMISSION_H

#include "process/job.h"
#include "record/record.h"
#include "sandbox/sandbox.h"

/* Adds the language's packages from `require`. Returns NULL, or a sentence about a bad entry. */
char *admission_packages(const struct settings *settings, enum language language,
                         struct strv *packages);
/* Fills in a launch that looks the packages up. Returns NULL, or a sentence. */
char *admission_launch(enum language language, const char *python, const struct strv *packages,
                       struct launch *launch);
/* NULL when the look-up found them all, else what to install. */
char *admission_refusal(enum language language, const char *python, const struct strv *packages,
                        const struct job_result *result);

#endif
