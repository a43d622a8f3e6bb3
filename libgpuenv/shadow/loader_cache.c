#include "loader_cache.h"

#include <stdint.h>
#include <string.h>

#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#ifdef __aarch64__
#define FLAGS_OF_THIS_MACHINE 0x0a03
#else
#define FLAGS_OF_THIS_MACHINE 0x0303
#endif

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

const char* path_in_loader_cache(struct bytes file, const char* name) {
    struct cache_header header;
    struct cache_entry entry;
    /* Before glibc 2.32, a table in an older format comes first. */
    const char* start = file.size == 0 ? NULL : memmem(file.start, file.size, CACHE_MAGIC, strlen(CACHE_MAGIC));
    const struct bytes cache = {start, start == NULL ? 0 : file.size - (size_t)(start - file.start)};
    if (cache.size < sizeof header) return "";
    memcpy(&header, cache.start, sizeof header);
    for (size_t i = 0; i < header.count && i < (cache.size - sizeof header) / sizeof entry; ++i) {
        memcpy(&entry, cache.start + sizeof header + i * sizeof entry, sizeof entry);
        if (entry.flags == FLAGS_OF_THIS_MACHINE && strcmp(text_in_cache(cache, entry.name), name) == 0)
            return text_in_cache(cache, entry.path);
    }
    return "";
}

char* find_in_loader_cache(const char* name) {
    const struct bytes file = map_file(LOADER_CACHE_FILE);
    const char* path = path_in_loader_cache(file, name);
    struct elf_image image;
    char* found = NULL;
    if (*path != '\0' && elf_open(&image, path)) {
        elf_close(&image);
        found = strdup(path);
    }
    unmap_file(file);
    return found;
}
