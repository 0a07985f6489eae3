/* A runner's parts: the check agrees with jansson wherever jansson can judge. */
#include <string.h>

#include "base/json.h"
#include "fuzz.h"
#include "supervisor/json_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct blob *part = blob_copy(data, size);
    json_error_t error;
    json_t *value = json_loadb(part->data, size, JSON_ALLOW_NUL, &error);
    bool is_object = part_is_object(part);
    bool is_array = part_is_array(part);
    enum json_error_code refusal = value ? json_error_unknown : json_error_code(&error);
    bool is_past_jansson =
        refusal == json_error_numeric_overflow || refusal == json_error_null_byte_in_key ||
        refusal == json_error_stack_overflow || (!value && strstr(error.text, "invalid Unicode"));
    if (memchr(data, '\0', size) != NULL)
        assert(!is_object && !is_array);
    else if (!is_past_jansson)
        assert(is_object == json_is_object(value) && is_array == json_is_array(value));
    json_decref(value);
    blob_unref(part);
    return 0;
}
