#include "snapshot/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"

/* Anything shorter would be found in data by chance. */
enum { SHORTEST_SECRET = 6, SHORTEST_UNLABELLED = 16, LARGEST_FILE = 1 << 16, MOST_SECRETS = 256 };

static const char separators[] = " \t\r\n\"'`,:;={}[]\\";

static bool is_label_of_secret(const char *label)
{
    static const char *const words[] = {"key", "token", "secret", "passw", "credential"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(label, words[i]) != NULL)
            return true;
    return false;
}

void secrets_add_password(struct strv *secrets, const char *password)
{
    if (strlen(password) >= SHORTEST_SECRET && secrets->count < MOST_SECRETS &&
        !strv_contains(secrets, password))
        strv_add(secrets, password);
}

/* Not `localhost` or `production`, which such files hold too, and so does data. */
static bool looks_made_up(const char *word)
{
    return strlen(word) >= SHORTEST_UNLABELLED && strpbrk(word, "0123456789") != NULL &&
           word[0] != '/';
}

void secrets_add_file(struct strv *secrets, const char *path)
{
    struct stat status;
    struct buf text = {0};
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !fs_read_file(path, LARGEST_FILE, &text) || text.size == 0) {
        buf_free(&text);
        return;
    }
    const char *label = "";
    char *rest = NULL;
    for (char *word = strtok_r(text.data, separators, &rest); word != NULL;
         label = word, word = strtok_r(NULL, separators, &rest)) {
        /* In an address, the password comes before the host. */
        char *host = strrchr(word, '@');
        bool is_in_address = host != NULL && strncmp(label, "//", 2) == 0;
        if (is_in_address)
            *host = '\0';
        if (is_in_address || is_label_of_secret(label) || looks_made_up(word))
            secrets_add_password(secrets, word);
    }
    buf_free(&text);
}

void secrets_add_environment(struct strv *secrets)
{
    for (char **entry = environ; *entry != NULL; entry++) {
        size_t size = strcspn(*entry, "=");
        char *name = xmemdup(*entry, size);
        const char *value = *entry + size + ((*entry)[size] != '\0');
        /* PYTHON_KEYRING_BACKEND and TOKENIZERS_PARALLELISM hold words. */
        bool is_password = strcasestr(name, "passw") != NULL && value[0] != '/';
        if (is_password || (is_label_of_secret(name) && looks_made_up(value)))
            secrets_add_password(secrets, value);
        free(name);
    }
}

bool secrets_found_in(const struct strv *secrets, const void *bytes, size_t size)
{
    for (size_t i = 0; i < secrets->count; i++)
        if (memmem(bytes, size, secrets->items[i], strlen(secrets->items[i])) != NULL)
            return true;
    return false;
}
