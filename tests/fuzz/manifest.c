/* A snapshot's manifest: one that is called sound can be read without any further check. */
#include "snapshot/manifest.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *manifest = json_parse((const char *)data, size, NULL);
    if (manifest_is_sound(manifest)) {
        json_t *copy = json_deep_copy(manifest);
        assert(manifest_entry(manifest, manifest_first_name(manifest)) != NULL);
        assert(manifest_equal(manifest, copy));
        json_int_t unclaimed = 0;
        size_t i;
        json_t *item;
        json_array_foreach (json_object_get(manifest, "pieces"), i, item) {
            assert(manifest_reason(manifest) == NULL && strlen(json_text(item, "sha256")) == 64);
            unclaimed += json_count(item, "size", -1);
        }
        json_array_foreach (json_object_get(manifest, "layout"), i, item)
            unclaimed -= json_integer_value(item);
        assert(unclaimed == 0);
        json_decref(copy);
    }
    json_decref(manifest);
    return 0;
}
