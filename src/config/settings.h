/* Settings: --set beats CELLGATE_<KEY>, which beats cellgate/config.json in the XDG folder. */
#ifndef CELLGATE_CONFIG_SETTINGS_H
#define CELLGATE_CONFIG_SETTINGS_H

#include <stdint.h>

#include "base/buf.h"
#include "base/strv.h"

enum on_record_failure { RECORD_FAILURE_WARN, RECORD_FAILURE_REFUSE };
enum sandbox_mode { SANDBOX_OFF, SANDBOX_AUTO, SANDBOX_ENFORCE };
enum network_mode { NETWORK_ALLOW, NETWORK_DENY };
enum durability { DURABILITY_NORMAL, DURABILITY_FULL };

/* `live_output_limit` before anyone sets it: the default then depends on the client. */
#define LIMIT_UNSET UINT64_MAX

struct settings {
    double cell_timeout;
    double interrupt_grace;
    double kill_grace;
    double linger;
    uint64_t memory_limit;
    uint64_t live_output_limit;
    int on_record_failure; /* enum on_record_failure */
    bool trace;
    bool announce_files;
    char *origin; /* NULL when unset */
    int sandbox;  /* enum sandbox_mode */
    int network;  /* enum network_mode */
    struct strv require;
    struct strv safety_hook; /* a command's words */
    bool exclusive;
    struct strv runner; /* a command's words */
    bool remote;
    struct strv launcher; /* a command's words */
    double link_timeout;
    char *ledger;   /* NULL when unset */
    int durability; /* enum durability */
    bool record_outputs;
    struct strv ignore;
    uint64_t version_limit;
    uint64_t input_limit;
    uint64_t store_limit;
    bool snapshots; /* ask settings_keep_snapshots */
    uint64_t snapshot_limit;
    bool cache;

    struct strv given;     /* every KEY=VALUE applied, in order */
    struct strv strangers; /* CELLGATE_ variables that resemble no setting */
};

/* Functions that can fail return NULL, or a sentence that names the cause. */

void settings_init(struct settings *settings);
/* The file, the environment, then `assignments` (KEY=VALUE; may be NULL). Free it either way. */
char *settings_load(struct settings *settings, const struct strv *assignments);
char *settings_assign(struct settings *settings, const char *assignment);
char *settings_apply_json(struct settings *settings, const char *text, size_t size);
void settings_free(struct settings *settings);

/* Whoever keeps output off the record does not want the values behind it there either. */
static inline bool settings_keep_snapshots(const struct settings *settings)
{
    return settings->snapshots && settings->record_outputs;
}

/* A size as the settings spell it: 512, 64K, 1.5G. */
bool settings_parse_size(const char *text, uint64_t *size);

#endif
