/*
 * Finds functions in the loader's tables. dlsym will not do. Before glibc 2.34 it is in libdl, and
 * a program that brings its own glibc may not find the libdl that goes with it. Before 2.36 it
 * gives a function's oldest version. And it is not safe in a signal handler.
 *
 * Nothing here calls libc, since a sanitizer calls wrappers before its own strcmp works.
 */
#include <link.h>

#include "trace/tracer.h"

enum { HIDDEN_VERSION = 0x8000 };

extern const ElfW(Dyn) own_tables[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

struct tables {
    const uint32_t *hashes;
    const ElfW(Sym) * symbols;
    const char *strings;
    const ElfW(Half) * version_numbers;
    const char *versions;
};

struct search {
    const char *name;
    const char *version;
    uint32_t hash;
};

static bool is_same(const char *one, const char *other)
{
    for (; *one == *other; one++, other++)
        if (*one == '\0')
            return true;
    return false;
}

static struct tables read_tables(const ElfW(Dyn) * entry, ElfW(Addr) base)
{
    struct tables tables = {0};
    for (; entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the base, where it could write. */
        ElfW(Addr) address = entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0);
        const void *table = (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
        if (entry->d_tag == DT_GNU_HASH)
            tables.hashes = table;
        else if (entry->d_tag == DT_SYMTAB)
            tables.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            tables.strings = table;
        else if (entry->d_tag == DT_VERSYM)
            tables.version_numbers = table;
        else if (entry->d_tag == DT_VERDEF)
            tables.versions = table;
    }
    return tables;
}

/* `wanted` is NULL for the default and "" for any. A function with no version serves for all. */
static bool has_version(const struct tables *tables, uint32_t index, const char *wanted)
{
    unsigned number = tables->version_numbers ? tables->version_numbers[index] : VER_NDX_GLOBAL;
    if (wanted == NULL || number <= VER_NDX_GLOBAL)
        return !(number & HIDDEN_VERSION);
    if (*wanted == '\0')
        return true;
    for (const char *at = tables->versions; at != NULL;) {
        const ElfW(Verdef) *version = (const void *)at;
        const ElfW(Verdaux) *name = (const void *)(at + version->vd_aux);
        if (version->vd_ndx == (number & ~HIDDEN_VERSION))
            return is_same(tables->strings + name->vda_name, wanted);
        at = version->vd_next != 0 ? at + version->vd_next : NULL;
    }
    return false;
}

/* The table is four counts, a filter, the buckets, and the hashes, whose last bit ends a chain. */
static const ElfW(Sym) * look_up(const struct tables *tables, const struct search *search)
{
    uint32_t bucket_count = tables->hashes[0];
    uint32_t first_hashed = tables->hashes[1];
    const uint32_t *buckets = tables->hashes + 4 + tables->hashes[2] * (sizeof(ElfW(Addr)) / 4);
    uint32_t index = bucket_count > 0 ? buckets[search->hash % bucket_count] : 0;
    for (bool last = index == 0 || index < first_hashed; !last; index++) {
        uint32_t hash = buckets[bucket_count + index - first_hashed];
        const ElfW(Sym) *symbol = &tables->symbols[index];
        if ((hash | 1) == (search->hash | 1) && symbol->st_shndx != SHN_UNDEF &&
            ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            is_same(tables->strings + symbol->st_name, search->name) &&
            has_version(tables, index, search->version))
            return symbol;
        last = hash & 1;
    }
    return NULL;
}

static struct symbol find(const char *name, const char *version, bool from_start)
{
    struct search search = {name, version, 5381};
    for (; *name != '\0'; name++)
        search.hash = search.hash * 33 + (unsigned char)*name;
    bool started = from_start;
    for (const struct link_map *module = _r_debug.r_map; module != NULL; module = module->l_next) {
        started |= module->l_ld == own_tables;
        if (!started || module->l_ld == own_tables || module->l_ld == NULL)
            continue;
        struct tables tables = read_tables(module->l_ld, module->l_addr);
        bool whole = tables.hashes != NULL && tables.symbols != NULL && tables.strings != NULL;
        const ElfW(Sym) *symbol = whole ? look_up(&tables, &search) : NULL;
        if (symbol != NULL)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            return (struct symbol){(void *)(module->l_addr + symbol->st_value), symbol->st_size};
    }
    return (struct symbol){0};
}

struct symbol find_symbol(const char *name)
{
    return find(name, NULL, true);
}

void *find_next(const char *name, const char *version)
{
    void *found = find(name, version, false).address;
    /* What no new program can link to, such as __xstat, has no default version. */
    return found != NULL || version != NULL ? found : find(name, "", false).address;
}
