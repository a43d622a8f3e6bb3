#include "nccl_trial.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct trial {
    struct elf_image site;
    struct elf_image own; /* Empty if there is none. */
    int wanted_cuda;      /* 0 until some library tells. */
    bool site_lacks_some; /* Of the functions that the program's own copy has. */
    char* objection;
};

/* Not strtol, whose current version older systems lack. */
static int number_at(const char* text, const char* end) {
    int number = 0;
    for (; text < end && isdigit((unsigned char)*text) && number < 1000; ++text) number = number * 10 + *text - '0';
    return number;
}

/* From "NCCL version 2.21.5+cuda12.4". 0 if that is not there. */
static int cuda_of_nccl(const struct elf_image* image) {
    const struct bytes text = elf_section(image, ".rodata");
    const char* end = text.start + text.size;
    for (const char* at = text.start; at != NULL && (at = memmem(at, (size_t)(end - at), "+cuda", 5)) != NULL; ++at) {
        if (at > text.start && isdigit((unsigned char)at[-1]) && number_at(at + 5, end) != 0)
            return number_at(at + 5, end);
    }
    return 0;
}

/* What follows `prefix` in the name of a library that `image` needs. NULL if it needs none such. */
static const char* needed_with(const struct elf_image* image, const char* prefix) {
    size_t position = 0;
    for (const char* name = NULL; (name = elf_next_string(image, DT_NEEDED, &position)) != NULL;) {
        if (starts_with(name, prefix)) return name + strlen(prefix);
    }
    return NULL;
}

static int cuda_of_user(const struct elf_image* image) {
    const char* version = needed_with(image, "libcudart.so.");
    if (version == NULL) version = needed_with(image, "libcublas.so.");
    return version == NULL ? 0 : number_at(version, version + strlen(version));
}

/* JAX and TensorFlow do not link NCCL. They look each function up by its name, and do without those that are missing.
 */
static const char* lost_lookup(const struct trial* trial, const struct elf_image* user) {
    if (needed_with(user, "libnccl.so") != NULL) return NULL;
    const struct bytes text = elf_section(user, ".rodata");
    const char* end = text.start + text.size;
    for (const char* at = text.start; at != NULL && (at = memmem(at, (size_t)(end - at), "nccl", 4)) != NULL; ++at) {
        const bool is_name = memchr(at, '\0', (size_t)(end - at)) != NULL && isupper((unsigned char)at[4]);
        if (is_name && elf_defines(&trial->own, at) && !elf_defines(&trial->site, at)) return at;
    }
    return NULL;
}

static void object_to_lack(struct trial* trial, const char* symbol, const char* user) {
    (void)snprintf(trial->objection, objection_size, "it lacks %s, which %s needs", symbol, file_name_of(user));
}

/* A library that is not loading now, and that its own copy fails too, loses nothing and has no say. */
static void hear(struct trial* trial, const char* path, const struct elf_image* user, bool is_loading) {
    if (trial->wanted_cuda == 0) trial->wanted_cuda = cuda_of_user(user);
    size_t position = 0;
    for (const char* symbol = NULL; (symbol = elf_next_symbol(user, "nccl", false, &position)) != NULL;) {
        if (*trial->objection != '\0' || elf_defines(&trial->site, symbol)) continue;
        if (!elf_defines(&trial->own, symbol) && !(is_loading && needed_with(user, "libnccl.so") != NULL)) continue;
        object_to_lack(trial, symbol, path);
    }
    const char* lost = *trial->objection == '\0' && trial->site_lacks_some ? lost_lookup(trial, user) : NULL;
    if (lost != NULL) object_to_lack(trial, lost, path);
}

static void hear_frameworks(struct trial* trial, const struct nccl_case* facts) {
    /* Whichever loads first decides for them all, so the choice has to suit each one that is installed. */
    static const char* const patterns[] = {"torch/lib/libtorch_cuda.so", "tensorflow/libtensorflow_cc.so.2",
                                           "cupy_backends/cuda/libs/nccl.*.so",
                                           "jax_plugins/xla_cuda*/xla_cuda_plugin.so"};
    for (size_t i = 0; facts->packages != NULL && i < sizeof patterns / sizeof *patterns; ++i) {
        char* path = find_matching(facts->packages, patterns[i]);
        struct elf_image user;
        if (path != NULL && elf_open(&user, path)) {
            /* torch opens NCCL by hand before the library that needs it, but after others in that folder. */
            char* folder = strndup(path, (size_t)(file_name_of(path) - path));
            hear(trial, path, &user, folder != NULL && facts->is_in_use != NULL && facts->is_in_use(folder));
            free(folder);
            elf_close(&user);
        }
        free(path);
    }
}

static void hold_trial(struct trial* trial, const struct nccl_case* facts) {
    const char* soname = elf_string(&trial->site, DT_SONAME);
    if (soname == NULL || strcmp(soname, NCCL_SONAME) != 0) {
        (void)snprintf(trial->objection, objection_size, "its SONAME is not " NCCL_SONAME);
    }
    size_t position = 0;
    for (const char* symbol = NULL; (symbol = elf_next_symbol(&trial->own, "nccl", true, &position)) != NULL;) {
        trial->site_lacks_some = trial->site_lacks_some || !elf_defines(&trial->site, symbol);
    }
    for (const struct requester* user = facts->requester; user != NULL; user = user->parent)
        hear(trial, user->path, user->image, true);
    hear_frameworks(trial, facts);

    /* The framework's word comes first, since the wheel's copy may be the wrong one that is to be cured. */
    const int wanted = trial->wanted_cuda != 0 ? trial->wanted_cuda : cuda_of_nccl(&trial->own);
    const int offered = cuda_of_nccl(&trial->site);
    if (wanted != 0 && offered != 0 && wanted != offered) {
        (void)snprintf(trial->objection, objection_size, "it is built for CUDA %d, and this program for CUDA %d",
                       offered, wanted);
    }
}

enum nccl_fit nccl_fit_of(const struct nccl_case* facts, char objection[objection_size]) {
    struct trial trial = {.objection = objection};
    *objection = '\0';
    if (!elf_open(&trial.site, facts->site)) {
        (void)snprintf(objection, objection_size, "it is missing, damaged or for another kind of machine");
        return nccl_is_unreadable;
    }
    const bool has_own = facts->own_copy != NULL && elf_open(&trial.own, facts->own_copy);
    if (!has_own) trial.own = (struct elf_image){0};
    hold_trial(&trial, facts);
    if (has_own) elf_close(&trial.own);
    elf_close(&trial.site);
    return *objection == '\0' ? nccl_fits : nccl_does_not_fit;
}

bool has_static_nccl(const char* path, const struct elf_image* image) {
    /* Only torch is built so, and looking inside every library would cost too much. */
    if (!starts_with(file_name_of(path), "libtorch_cuda") || needed_with(image, "libnccl") != NULL) return false;
    const struct bytes text = elf_section(image, ".rodata");
    const bool has_banner = text.size > 0 && memmem(text.start, text.size, "NCCL version 2", 14) != NULL;
    return has_banner || elf_next_symbol(image, "nccl", true, &(size_t){0}) != NULL;
}
