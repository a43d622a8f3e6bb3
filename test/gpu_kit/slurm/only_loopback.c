// Preloaded into the kit's Slurm. Slurm listens on the address of the host's name, so every name gets 127.0.0.1.
#include <dlfcn.h>
#include <netdb.h>
#include <stddef.h>

typedef int Lookup(const char*, const char*, const struct addrinfo*, struct addrinfo**);

int getaddrinfo(const char* name, const char* service, const struct addrinfo* hints, struct addrinfo** found) {
    (void)name;
    struct addrinfo wanted = hints == NULL ? (struct addrinfo){0} : *hints;
    wanted.ai_family = AF_INET;
    wanted.ai_flags &= ~AI_ADDRCONFIG;  // With it, a machine without a network has no address at all.
    return ((Lookup*)dlsym(RTLD_NEXT, "getaddrinfo"))("127.0.0.1", service, &wanted, found);
}
