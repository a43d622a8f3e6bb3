#include "nccl_version.h"

#include <string.h>

#include "nccl_settings.h"
#include "search.h"

const char* nccl_banner(struct bytes constants) {
    static const char opening[] = "NCCL version ";
    /* A torch with NCCL inside also has messages that start like that. */
    for (const char* at = NULL; (at = next_match(constants, "NCCL version 2.", at)) != NULL;) {
        const bool ends = memchr(at, '\0', (size_t)(constants.start + constants.size - at)) != NULL;
        if (ends && strstr(at, "+cuda") != NULL) return at + strlen(opening);
    }
    return "";
}

/* The number after the first `marker`, or 0. */
static int number_behind(const char* text, const char* marker) {
    const char* found = strstr(text, marker);
    return found == NULL ? 0 : number_at(found + strlen(marker), text + strlen(text));
}

int nccl_release_of(const char* nccl) {
    struct elf_image image;
    if (!elf_open(&image, nccl)) return INT_MAX;
    const char* minor = strchr(nccl_banner(elf_section(&image, ".rodata")), '.');
    const int release =
        minor == NULL ? INT_MAX : NCCL_RELEASE(number_behind(minor, "."), number_behind(minor + 1, "."));
    elf_close(&image);
    return release;
}

int cuda_of_nccl(const struct elf_image* nccl) {
    return number_behind(nccl_banner(elf_section(nccl, ".rodata")), "+cuda");
}
