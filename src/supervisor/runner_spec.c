#include "supervisor/runner_spec.h"

#include "config/resources.h"

struct runner_spec runner_spec_built_in(enum language language,
                                        const struct runner_options *options)
{
    return (struct runner_spec){.language = language,
                                .name = language == LANGUAGE_R ? "R runner" : "Python runner",
                                .traits = {.is_local = true,
                                           .has_own_channels = true,
                                           .starts_ignoring_sigint = true,
                                           .tells_start_first = true,
                                           .encodes_with_care = true,
                                           .is_worth_awaiting = true,
                                           .is_traceable = true},
                                .options = *options};
}

struct runner_spec runner_spec_choose(const struct settings *settings,
                                      enum language kernel_language, enum language language,
                                      const struct runner_options *options)
{
    struct runner_spec spec = runner_spec_built_in(language, options);
    if (settings->runner.count > 0 && language == kernel_language)
        spec = (struct runner_spec){
            .language = language,
            .name = "runner",
            .traits = {.is_local = !settings->remote, .starts_ignoring_sigint = settings->remote},
            .command = &settings->runner,
            .options = *options};
    spec.traits.is_far = spec.traits.is_local && settings->launcher.count > 0;
    return spec;
}

char *runner_spec_launch(const struct runner_spec *spec, struct launch *launch)
{
    launch->ignore_sigint = spec->traits.starts_ignoring_sigint;
    if (spec->command != NULL) {
        strv_extend(&launch->argv, spec->command);
        return NULL;
    }
    const char *change = resource_change();
    if (change != NULL)
        return xstrdup(change);
    launch_setenv(launch, "_CELLGATE_VERSION", PACKAGE_VERSION);
    return spec->language == LANGUAGE_R ? runner_spec_launch_r(&spec->options, launch)
                                        : runner_spec_launch_python(&spec->options, launch);
}
