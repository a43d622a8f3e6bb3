#include "nccl_compatibility.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "env/variables.h"
#include "net_plugin.h"
#include "rules.h"

struct comparison {
    struct elf_image site;
    struct elf_image own;      /* Empty if there is none. */
    int wanted_cuda;           /* 0 until some library tells. */
    bool site_is_missing_some; /* Of the functions that the program's own copy has. */
    char* incompatibility;
};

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
static const char* lost_lookup(const struct comparison* comparison, const struct elf_image* user) {
    if (needed_with(user, "libnccl.so") != NULL) return NULL;
    const struct bytes text = elf_section(user, ".rodata");
    const char* end = text.start + text.size;
    for (const char* at = NULL; (at = next_match(text, "nccl", at)) != NULL;) {
        const bool is_name = memchr(at, '\0', (size_t)(end - at)) != NULL && isupper((unsigned char)at[4]);
        if (is_name && elf_defines(&comparison->own, at) && !elf_defines(&comparison->site, at)) return at;
    }
    return NULL;
}

static void report_missing_symbol(struct comparison* comparison, const char* symbol, const char* user) {
    (void)snprintf(comparison->incompatibility, reason_size, "it is missing %s, which %s needs", symbol,
                   file_name_of(user));
}

/* A library that is not loading now, and that its own copy fails too, loses nothing and is not counted. */
static void check_user(struct comparison* comparison, const char* path, const struct elf_image* user, bool is_loading) {
    if (comparison->wanted_cuda == 0) comparison->wanted_cuda = cuda_of_user(user);
    size_t position = 0;
    for (const char* symbol = NULL; (symbol = elf_next_symbol(user, "nccl", false, &position)) != NULL;) {
        if (*comparison->incompatibility != '\0' || elf_defines(&comparison->site, symbol)) continue;
        if (!elf_defines(&comparison->own, symbol) && !(is_loading && needed_with(user, "libnccl.so") != NULL))
            continue;
        report_missing_symbol(comparison, symbol, path);
    }
    const char* lost =
        *comparison->incompatibility == '\0' && comparison->site_is_missing_some ? lost_lookup(comparison, user) : NULL;
    if (lost != NULL) report_missing_symbol(comparison, lost, path);
}

static void check_frameworks(struct comparison* comparison, const struct nccl_case* facts) {
    /* Whichever loads first decides for them all, so the choice has to suit each one that is installed. */
    static const char* const patterns[] = {"torch/lib/libtorch_cuda.so", "tensorflow/libtensorflow_cc.so.2",
                                           "cupy_backends/cuda/libs/nccl.*.so",
                                           "jax_plugins/xla_cuda*/xla_cuda_plugin.so"};
    char* packages = facts->requester == NULL ? NULL : packages_directory_of(facts->requester->path);
    if (packages == NULL) packages = packages_directory_of(facts->own_copy);
    if (packages == NULL) packages = packages_directory_of(facts->loaded_package);
    for (size_t i = 0; packages != NULL && i < sizeof patterns / sizeof *patterns; ++i) {
        char* path = find_matching(packages, patterns[i]);
        struct elf_image user;
        if (path != NULL && elf_open(&user, path)) {
            /* torch opens NCCL by hand before the library that needs it, but after others in that directory. */
            char* directory = strndup(path, (size_t)(file_name_of(path) - path));
            check_user(comparison, path, &user,
                       directory != NULL && facts->is_in_use != NULL && facts->is_in_use(directory));
            free(directory);
            elf_close(&user);
        }
        free(path);
    }
    free(packages);
}

static void check_links(struct comparison* comparison, const struct nccl_case* facts) {
    const char* soname = elf_string(&comparison->site, DT_SONAME);
    if (soname == NULL || strcmp(soname, NCCL_SONAME) != 0) {
        (void)snprintf(comparison->incompatibility, reason_size, "its SONAME is not " NCCL_SONAME);
    }
    for (const struct requester* user = facts->requester; user != NULL; user = user->parent)
        check_user(comparison, user->path, user->image, true);
    check_frameworks(comparison, facts);
}

static void check_nccl_compatible(struct comparison* comparison, const struct nccl_case* facts) {
    check_links(comparison, facts);

    /* The framework's CUDA counts first, since the wheel's copy may be the wrong one that is to be replaced. */
    const int wanted = comparison->wanted_cuda != 0 ? comparison->wanted_cuda : cuda_of_nccl(&comparison->own);
    const int offered = cuda_of_nccl(&comparison->site);
    if (wanted != 0 && offered != 0 && wanted != offered) {
        (void)snprintf(comparison->incompatibility, reason_size,
                       "it is built for CUDA %d, and this program for CUDA %d", offered, wanted);
    }
}

static bool is_missing_some(const struct elf_image* site, const struct elf_image* own) {
    size_t position = 0;
    for (const char* symbol = NULL; (symbol = elf_next_symbol(own, "nccl", true, &position)) != NULL;) {
        if (!elf_defines(site, symbol)) return true;
    }
    return false;
}

/* The same test with the two copies exchanged, less the functions that a framework can do without. A copy for an older
 * CUDA than the framework's runs on any driver that the framework runs on, and one for a newer CUDA may not. */
static bool own_copy_works(const struct comparison* comparison, const struct nccl_case* facts) {
    char problem[reason_size] = "";
    struct comparison exchanged = {.site = comparison->own, .own = comparison->site, .incompatibility = problem};
    check_links(&exchanged, facts);
    return *problem == '\0' && (exchanged.wanted_cuda == 0 || cuda_of_nccl(&comparison->own) <= exchanged.wanted_cuda);
}

static bool is_plugin_ruled_out(const struct nccl_case* facts) {
    const struct nccl_setting network =
        read_nccl_setting("NCCL_NET", nccl_release_of(facts->own_copy), facts->environment);
    return is_built_in_network(network.value);
}

/* Whether the program's own copy can use a network plugin, and the site's cannot. NCCL would not say so. */
static bool loses_net_plugin(const struct nccl_case* facts, char reason[reason_size]) {
    const struct requester* program = facts->requester;
    while (program != NULL && program->parent != NULL) program = program->parent;
    const struct net_plugin own = find_net_plugin(facts->own_copy, program, facts->environment);
    const net_versions known = own.is_usable && !is_plugin_ruled_out(facts) ? net_versions_known_by(facts->site) : 0;
    const struct net_plugin site =
        known == 0 ? (struct net_plugin){0} : find_net_plugin(facts->site, program, facts->environment);
    const bool is_lost = known != 0 && !site.is_usable;
    if (is_lost && site.path == NULL) {
        (void)snprintf(reason, reason_size, "it would not find the network plugin %s", own.path);
    } else if (is_lost) {
        (void)snprintf(reason, reason_size, "it needs a network plugin with interface %s, and %s has %s",
                       describe_net_versions(known).text, site.path,
                       describe_net_versions(net_versions_exported_by(site.path)).text);
    }
    free(own.path);
    free(site.path);
    return is_lost;
}

static bool gains_net_plugin(const struct nccl_case* facts) {
    struct nccl_case exchanged = *facts;
    exchanged.site = facts->own_copy;
    exchanged.own_copy = facts->site;
    char unused[reason_size];
    return loses_net_plugin(&exchanged, unused);
}

/* Why the site's copy may be a step back from the program's own, or NULL. */
static const char* downgrade_of(const struct comparison* comparison, const struct nccl_case* facts) {
    const int own = nccl_release_of(facts->own_copy);
    const int offered = nccl_release_of(facts->site);
    if (own == INT_MAX || offered == INT_MAX) return "may be older";
    if (offered < own) return "is older";
    return comparison->site_is_missing_some ? "has fewer functions" : NULL;
}

/* A profile that nobody named may downgrade a program only to cure it, or to give it the network. */
static bool is_needless_downgrade(const struct comparison* comparison, const struct nccl_case* facts) {
    if (is_named_profile(facts->environment->variable(chosen_by_variable, facts->environment->context))) return false;
    const char* downgrade = downgrade_of(comparison, facts);
    if (downgrade == NULL || !own_copy_works(comparison, facts) || gains_net_plugin(facts)) return false;
    (void)snprintf(comparison->incompatibility, reason_size, "it %s, and the job did not name the profile", downgrade);
    return true;
}

bool is_to_be_used(enum nccl_compatibility fit) {
    return fit == nccl_compatible || fit == nccl_loses_plugin;
}

enum nccl_compatibility nccl_compatibility_of(const struct nccl_case* facts, char incompatibility[reason_size]) {
    struct comparison comparison = {.incompatibility = incompatibility};
    *incompatibility = '\0';
    if (!elf_open(&comparison.site, facts->site)) {
        (void)snprintf(incompatibility, reason_size, "it is missing, damaged or built for another kind of processor");
        return nccl_is_unreadable;
    }
    const bool has_own = facts->own_copy != NULL && elf_open(&comparison.own, facts->own_copy);
    if (!has_own) comparison.own = (struct elf_image){0};
    comparison.site_is_missing_some = is_missing_some(&comparison.site, &comparison.own);
    check_nccl_compatible(&comparison, facts);
    enum nccl_compatibility fit = *incompatibility == '\0' ? nccl_compatible : nccl_incompatible;
    /* A broken import is worse than a slow network. */
    if (fit == nccl_compatible && has_own && loses_net_plugin(facts, incompatibility))
        fit = own_copy_works(&comparison, facts) ? nccl_incompatible : nccl_loses_plugin;
    if (fit == nccl_compatible && has_own && is_needless_downgrade(&comparison, facts)) fit = nccl_is_downgrade;
    if (has_own) elf_close(&comparison.own);
    elf_close(&comparison.site);
    return fit;
}

bool has_static_nccl(const char* path, const struct elf_image* image) {
    /* Only torch is built so, and looking inside every library would cost too much. */
    if (!starts_with(file_name_of(path), "libtorch_cuda") || needed_with(image, "libnccl") != NULL) return false;
    const struct bytes text = elf_section(image, ".rodata");
    const bool has_banner = text.size > 0 && memmem(text.start, text.size, "NCCL version 2", 14) != NULL;
    return has_banner || elf_next_symbol(image, "nccl", true, &(size_t){0}) != NULL;
}
