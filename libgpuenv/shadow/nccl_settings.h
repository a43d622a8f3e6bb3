/* NCCL's own settings, read as a given release of NCCL reads them. */
#pragma once

#include <stdbool.h>

/* As ncclGetVersion gives it: 2.21.5 is 22105. */
#define NCCL_RELEASE(minor, patch) (20000 + (minor) * 100 + (patch))

/* The surroundings of the process that NCCL runs in. */
struct nccl_environment {
    const char* (*variable)(const char* name, const void* context); /* NULL if it is unset. */
    const void* context;
    const char* account_home; /* From the user database. With NULL, HOME stands in for it. */
};

enum { setting_size = 1024 }; /* NCCL's own limit for a value in a file, and for the file's path. */

struct nccl_setting {
    bool is_set;
    char value[setting_size];
    char file[setting_size]; /* Empty if it comes from the environment. */
};

/* From the environment, or else the user's file, or else /etc/nccl.conf. */
struct nccl_setting read_nccl_setting(const char* name, int release, const struct nccl_environment* environment);

/* Whether this value of NCCL_NET names a network that NCCL has without a plugin. */
bool is_built_in_network(const char* name);
