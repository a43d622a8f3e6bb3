/* The version of an NCCL, as the library itself tells it. */
#pragma once

#include "elf_image.h"

/* "2.21.5+cuda12.4", from the banner in a library's .rodata. It ends with a NUL. Empty if there is none. */
const char* nccl_banner(struct bytes constants);

/* In the form of NCCL_RELEASE. A file that does not tell is taken for the newest, which is INT_MAX. */
int nccl_release_of(const char* nccl);

/* The major CUDA release that it is built for, or 0. */
int cuda_of_nccl(const struct elf_image* nccl);
