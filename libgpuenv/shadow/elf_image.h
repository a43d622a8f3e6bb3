/* Reads a shared library without loading it. Any file may be damaged, so every offset is checked. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

struct bytes {
    const char* start;
    size_t size;
};

struct elf_image {
    struct bytes file;
    struct bytes dynamic;
    struct bytes strings;
};

/* Empty if it cannot be read. */
struct bytes map_file(const char* path);
void unmap_file(struct bytes file);

/* The next place after `previous`, or the first if that is NULL, where `text` has `wanted`. NULL if there is none. */
const char* next_match(struct bytes text, const char* wanted, const char* previous);

/* False unless it is a whole library for this machine. */
bool elf_parse(struct elf_image* image, struct bytes file);
bool elf_open(struct elf_image* image, const char* path);
void elf_close(struct elf_image* image);

/* The string of the next dynamic entry with this tag, from `*position` on. NULL if there is none. */
const char* elf_next_string(const struct elf_image* image, Elf64_Sxword tag, size_t* position);
const char* elf_string(const struct elf_image* image, Elf64_Sxword tag);

/* The next symbol with this prefix that the library defines or, if `defined` is false, cannot do without. */
const char* elf_next_symbol(const struct elf_image* image, const char* prefix, bool defined, size_t* position);
bool elf_defines(const struct elf_image* image, const char* name);

/* Empty if there is none. */
struct bytes elf_section(const struct elf_image* image, const char* name);
