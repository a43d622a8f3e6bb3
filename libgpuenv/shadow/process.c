#include "process.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "search.h"

/* musl has none of these. */
#pragma weak dlvsym
#pragma weak dladdr1
#pragma weak gnu_get_libc_version

bool has_glibc(void) {
    return gnu_get_libc_version != NULL;
}

bool can_start_again(void) {
    const char* preload = secure_getenv("LD_PRELOAD");
    return getauxval(AT_BASE) != 0 && preload != NULL && strstr(preload, "vgpreload") == NULL;
}

void* next_definition(const char* name) {
    return dlsym(RTLD_NEXT, name);
}

void* next_spawn(const char* name) {
    void* next = next_definition(name);
#if defined(__x86_64__)
    /* Before glibc 2.36 that is the old version, which gives any file that cannot be run to the shell. */
    if (dlvsym != NULL && next == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5")) return dlvsym(RTLD_NEXT, name, "GLIBC_2.15");
#endif
    return next;
}

open_function real_dlopen(void) {
    static _Atomic(open_function) known;
    if (known == NULL) known = (open_function)next_definition("dlopen");
    return known;
}

const char* load_permanently(const char* file, int mode) {
    const struct link_map* object = real_dlopen()(file, mode);
    return object == NULL ? NULL : object->l_name;
}

const char* load_error(void) {
    const char* error = dlerror();
    return error == NULL ? "no reason is given" : error;
}

struct query {
    bool (*matches)(const struct link_map* object, const char* wanted);
    const char* wanted;
    const struct r_debug* loader;
    const char* file;
    void (*work)(void); /* In place of `matches`. */
};

/* The list of loaded objects must hold still while it is read. dl_iterate_phdr sees to that with a lock that fork
 * does not release, so the child of a threaded program can hang on it. dlopen's own lock is released. The one way to
 * run code under that lock is as the resolver of an indirect function, which dlsym calls. */
static _Thread_local struct query* pending __attribute__((tls_model("initial-exec")));

static void do_nothing(void) {}

__attribute__((used)) static void (*answer_query(void))(void) {
    struct query* query = pending;
    /* If the parent was unloading a library when it forked, the list may lead to memory that is gone. */
    if (query == NULL || query->loader == NULL || query->loader->r_state == RT_DELETE) return do_nothing;
    if (query->work != NULL) {
        query->work();
        return do_nothing;
    }
    for (const struct link_map* object = query->loader->r_map; object != NULL && query->file == NULL;
         object = object->l_next) {
        if (query->matches(object, query->wanted)) query->file = object->l_name;
    }
    return do_nothing;
}

void gpuenv_under_loader_lock(void) __attribute__((ifunc("answer_query")));

static const char* ask_loader(struct query query) {
    query.loader = dlsym(RTLD_DEFAULT, "_r_debug");
    pending = &query;
    /* The header tells the compiler that dlsym never calls back, which it would take as leave to drop the query. */
    void* (*volatile look_up)(void*, const char*) = dlsym;
    (void)look_up(RTLD_DEFAULT, "gpuenv_under_loader_lock");
    pending = NULL;
    return query.file;
}

static const char* find_loaded(bool (*matches)(const struct link_map*, const char*), const char* wanted) {
    return ask_loader((struct query){.matches = matches, .wanted = wanted});
}

void with_loader_lock(void (*work)(void)) {
    ask_loader((struct query){.work = work});
}

const char* soname_of(const struct link_map* object) {
    ElfW(Addr) strings = 0;
    const ElfW(Dyn)* name = NULL;
    for (const ElfW(Dyn)* entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
        if (entry->d_tag == DT_SONAME) name = entry;
    }
    if (strings == 0 || name == NULL) return NULL;
    if (strings < object->l_addr) strings += object->l_addr; /* The loader adjusts only writable tables. */
    return (const char*)(strings + name->d_un.d_val);
}

static bool has_soname(const struct link_map* object, const char* soname) {
    const char* own = soname_of(object);
    return own != NULL && strcmp(own, soname) == 0;
}

static bool has_in_path(const struct link_map* object, const char* text) {
    return strstr(object->l_name, text) != NULL;
}

static bool is_from_any(const struct link_map* object, const char* directories) {
    return is_in_listed_directory(object->l_name, directories);
}

const char* loaded_by_soname(const char* soname) {
    return find_loaded(has_soname, soname);
}

const char* loaded_at(const void* address) {
    Dl_info info;
    struct link_map* object = NULL;
    return dladdr1 == NULL || dladdr1(address, &info, (void**)&object, RTLD_DL_LINKMAP) == 0 ? NULL : object->l_name;
}

const char* loaded_with_in_path(const char* text) {
    return find_loaded(has_in_path, text);
}

const char* loaded_from_any(const char* directories) {
    return find_loaded(is_from_any, directories);
}
