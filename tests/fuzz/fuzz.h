/* What the libFuzzer targets share. A target asserts a property, besides not crashing. */
#ifndef CELLGATE_TESTS_FUZZ_H
#define CELLGATE_TESTS_FUZZ_H

#undef NDEBUG
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
