#include "sandbox/environment.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* clang-format off */
static const char *const allowed[] = {
    "_CELLGATE_*", "PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_ALL",
    "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME", "LC_PAPER",
    "LOCPATH", "TZ", "TZDIR", "TERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CLICOLOR",
    "CLICOLOR_FORCE", "PAGER", "GIT_PAGER", "SOURCE_DATE_EPOCH", "JPY_SESSION_NAME",
    "LD_LIBRARY_PATH", "LD_PRELOAD", "ASAN_OPTIONS", "UBSAN_OPTIONS",
    "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PYENV_ROOT", "PYENV_VERSION",
    "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "PYTHONHASHSEED",
    "PYTHONUTF8", "PYTHONIOENCODING", "PYTHONUNBUFFERED", "PYTHONWARNINGS", "PYTHONSAFEPATH",
    "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "PYDEVD_*", "MPLBACKEND", "MATPLOTLIBRC",
    "R_HOME", "R_LIBS", "R_LIBS_USER", "R_LIBS_SITE", "R_DEFAULT_PACKAGES", "R_PROFILE",
    "R_PROFILE_USER", "R_MAX_VSIZE", "JAVA_HOME", "*_NUM_THREADS", "*_MAX_THREADS",
    "GDAL_DATA", "PROJ_DATA", "PROJ_LIB", "FONTCONFIG_FILE", "FONTCONFIG_PATH",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "no_proxy", "NO_PROXY",
};
/* clang-format on */

static const char *const proxies[] = {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"};

static const struct {
    const char *name, *value;
} redirected[] = {
    {"TMPDIR", "/tmp"},
    {"XDG_CACHE_HOME", PRIVATE_CACHE},
    {"MPLCONFIGDIR", PRIVATE_CACHE "/matplotlib"},
    {"IPYTHONDIR", "/tmp/.ipython"},
    {"JUPYTER_CONFIG_DIR", "/tmp/.jupyter"},
    {"JUPYTER_RUNTIME_DIR", "/tmp/.jupyter/runtime"},
    {"NUMBA_CACHE_DIR", PRIVATE_CACHE "/numba"},
    {"R_USER_CACHE_DIR", PRIVATE_CACHE},
};

static bool may_pass(const char *name, const char *value)
{
    /* What this process did not inherit was put in the launch on purpose. */
    if (!text_is(getenv(name), value))
        return true;
    if (text_choice(name, proxies, COUNT_OF(proxies)) >= 0)
        return strchr(value, '@') == NULL; /* else it holds a password */
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (fnmatch(allowed[i], name, 0) == 0)
            return true;
    return false;
}

void environment_restrict(struct launch *launch)
{
    for (size_t i = launch->env.count; i-- > 0;) {
        const char *entry = launch->env.items[i];
        const char *equals = strchr(entry, '=');
        char *name = equals ? xmemdup(entry, (size_t)(equals - entry)) : NULL;
        if (name == NULL || !may_pass(name, equals + 1))
            strv_remove(&launch->env, i);
        free(name);
    }
    for (size_t i = 0; i < COUNT_OF(redirected); i++)
        launch_setenv(launch, redirected[i].name, redirected[i].value);
}
