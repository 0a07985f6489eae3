/* A question is a command line that only reads, sent on the gateway's own comm. */
#ifndef CELLGATE_KERNEL_QUESTION_H
#define CELLGATE_KERNEL_QUESTION_H

#include "base/json.h"
#include "base/strv.h"

#define QUESTION_COMM_ID "cellgate"

/* Of a message's content. A larger one is some widget's. */
enum { QUESTION_LIMIT = 1 << 20 };

/* Whether a comm_msg's content, which ends in a NUL, is addressed to the gateway. */
bool question_is_addressed(const char *content, size_t size);
/* Adds the words of the command line. Returns NULL, or a static sentence that refuses it. */
const char *question_parse(const json_t *content, struct strv *words);

#endif
