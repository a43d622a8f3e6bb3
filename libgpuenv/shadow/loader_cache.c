#include "loader_cache.h"

#include <stdint.h>
#include <string.h>

#include "elf_image.h"

#define CACHE_MAGIC "glibc-ld.so.cache1.1"

struct cache_header {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t count;
    uint32_t unused[6];
};

struct cache_entry {
    uint32_t flags;
    uint32_t name; /* This and the path are offsets from the header. */
    uint32_t path;
    uint32_t unused[3];
};

/* Empty if it does not end within the cache. */
static const char* text_in_cache(struct bytes cache, uint32_t offset) {
    const bool ends = offset < cache.size && memchr(cache.start + offset, '\0', cache.size - offset) != NULL;
    return ends ? cache.start + offset : "";
}

static char* find_entry(struct bytes cache, const char* name) {
    struct cache_header header;
    struct cache_entry entry;
    if (cache.size < sizeof header) return NULL;
    memcpy(&header, cache.start, sizeof header);
    for (size_t i = 0; i < header.count && i < (cache.size - sizeof header) / sizeof entry; ++i) {
        memcpy(&entry, cache.start + sizeof header + i * sizeof entry, sizeof entry);
        const char* path = strcmp(text_in_cache(cache, entry.name), name) == 0 ? text_in_cache(cache, entry.path) : "";
        struct elf_image image;
        if (*path == '\0' || !elf_open(&image, path)) continue;
        elf_close(&image);
        return strdup(path);
    }
    return NULL;
}

char* find_in_loader_cache(const char* name) {
    const struct bytes file = map_file("/etc/ld.so.cache");
    if (file.size == 0) return NULL;
    /* Before glibc 2.32, a table in an older format comes first. */
    const char* start = memmem(file.start, file.size, CACHE_MAGIC, strlen(CACHE_MAGIC));
    char* found =
        start == NULL ? NULL : find_entry((struct bytes){start, file.size - (size_t)(start - file.start)}, name);
    unmap_file(file);
    return found;
}
