#include "elf_image.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

/* Empty unless it lies within `whole`. */
static struct bytes slice(struct bytes whole, Elf64_Off offset, Elf64_Xword size) {
    const bool fits = offset <= whole.size && size <= whole.size - offset && size > 0;
    return fits ? (struct bytes){whole.start + offset, size} : (struct bytes){NULL, 0};
}

/* Copied, since nothing makes a damaged file's tables aligned. */
static bool read_entry(struct bytes table, size_t index, void* entry, size_t size) {
    if (index >= table.size / size) return false;
    memcpy(entry, table.start + index * size, size);
    return true;
}

static const char* string_at(struct bytes strings, Elf64_Xword offset) {
    const bool is_terminated = offset < strings.size && strings.start[strings.size - 1] == '\0';
    return is_terminated ? strings.start + offset : NULL;
}

static Elf64_Ehdr header_of(struct bytes file) {
    Elf64_Ehdr header = {0};
    read_entry(file, 0, &header, sizeof header);
    return header;
}

static bool next_value(const struct elf_image* image, Elf64_Sxword tag, size_t* position, Elf64_Xword* value) {
    for (Elf64_Dyn entry; read_entry(image->dynamic, (*position)++, &entry, sizeof entry) && entry.d_tag != DT_NULL;) {
        *value = entry.d_un.d_val;
        if (entry.d_tag == tag) return true;
    }
    return false;
}

bool elf_parse(struct elf_image* image, struct bytes file) {
    *image = (struct elf_image){file, {NULL, 0}, {NULL, 0}};
    const Elf64_Ehdr header = header_of(file);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != OWN_MACHINE) {
        return false;
    }
    const struct bytes segments = slice(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
    Elf64_Phdr segment;
    for (size_t i = 0; read_entry(segments, i, &segment, sizeof segment); ++i) {
        const struct bytes content = slice(file, segment.p_offset, segment.p_filesz);
        /* The loader would map a truncated file, and die of SIGBUS. */
        if (segment.p_type == PT_LOAD && content.size != segment.p_filesz) return false;
        if (segment.p_type == PT_DYNAMIC) image->dynamic = content;
    }
    Elf64_Xword address = 0;
    Elf64_Xword size = 0;
    if (!next_value(image, DT_STRTAB, &(size_t){0}, &address) || !next_value(image, DT_STRSZ, &(size_t){0}, &size)) {
        return false;
    }
    for (size_t i = 0; read_entry(segments, i, &segment, sizeof segment); ++i) {
        if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
        image->strings = slice(file, segment.p_offset + (address - segment.p_vaddr), size);
    }
    return image->strings.size > 0;
}

struct bytes map_file(const char* path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return (struct bytes){NULL, 0};
    const off_t size = lseek(file, 0, SEEK_END);
    void* start = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    return start == MAP_FAILED ? (struct bytes){NULL, 0} : (struct bytes){start, (size_t)size};
}

void unmap_file(struct bytes file) {
    munmap((void*)file.start, file.size);
}

const char* next_match(struct bytes text, const char* wanted, const char* previous) {
    const size_t from = previous == NULL ? 0 : (size_t)(previous - text.start) + 1;
    return from >= text.size ? NULL : memmem(text.start + from, text.size - from, wanted, strlen(wanted));
}

bool elf_open(struct elf_image* image, const char* path) {
    const struct bytes file = map_file(path);
    if (file.size == 0) return false;
    if (elf_parse(image, file)) return true;
    elf_close(image);
    return false;
}

void elf_close(struct elf_image* image) {
    unmap_file(image->file);
}

const char* elf_next_string(const struct elf_image* image, Elf64_Sxword tag, size_t* position) {
    Elf64_Xword offset = 0;
    return next_value(image, tag, position, &offset) ? string_at(image->strings, offset) : NULL;
}

const char* elf_string(const struct elf_image* image, Elf64_Sxword tag) {
    return elf_next_string(image, tag, &(size_t){0});
}

struct bytes elf_section(const struct elf_image* image, const char* name) {
    const Elf64_Ehdr header = header_of(image->file);
    const struct bytes sections = slice(image->file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    Elf64_Shdr section = {0};
    read_entry(sections, header.e_shstrndx, &section, sizeof section);
    const struct bytes names = slice(image->file, section.sh_offset, section.sh_size);
    for (size_t i = 0; read_entry(sections, i, &section, sizeof section); ++i) {
        const char* own_name = string_at(names, section.sh_name);
        if (own_name != NULL && strcmp(own_name, name) == 0)
            return slice(image->file, section.sh_offset, section.sh_size);
    }
    return (struct bytes){NULL, 0};
}

const char* elf_next_symbol(const struct elf_image* image, const char* prefix, bool defined, size_t* position) {
    const struct bytes symbols = elf_section(image, ".dynsym");
    const size_t length = strlen(prefix);
    for (Elf64_Sym symbol; read_entry(symbols, (*position)++, &symbol, sizeof symbol);) {
        const bool is_wanted = defined ? symbol.st_shndx != SHN_UNDEF
                                       : symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_WEAK;
        const char* name = is_wanted ? string_at(image->strings, symbol.st_name) : NULL;
        if (name != NULL && strncmp(name, prefix, length) == 0) return name;
    }
    return NULL;
}

bool elf_defines(const struct elf_image* image, const char* name) {
    size_t position = 0;
    for (const char* found = NULL; (found = elf_next_symbol(image, name, true, &position)) != NULL;) {
        if (strcmp(found, name) == 0) return true;
    }
    return false;
}
