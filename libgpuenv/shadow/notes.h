/* What a step's programs have loaded, in shared memory that slurmstepd holds for as long as the step runs.
 *
 * Memory has a fixed size, never makes a program wait, outlives a crash, and leaves nothing to clean up. Each note
 * names the one before it in its process, and its id is a hash of them all. So equal ranks share their notes, and each
 * path through the tree is one program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "elf_image.h"

/* The variables that a job's record holds. Whole names and no prefixes, because a secret can have any name. */
#define GPUENV_RECORDED_VARIABLES                                                                                      \
    "PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "VIRTUAL_ENV",        \
        "CONDA_PREFIX", "CC", "CXX", "OMP_NUM_THREADS", "CUDA_HOME", "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING",    \
        "CUDAARCHS", "TORCH_CUDA_ARCH_LIST", "PYTORCH_CUDA_ALLOC_CONF", "XLA_FLAGS", "XLA_PYTHON_CLIENT_MEM_FRACTION", \
        "GPUENV_SHADOW", "NCCL_ALGO", "NCCL_CROSS_NIC", "NCCL_CUMEM_ENABLE", "NCCL_DEBUG", "NCCL_IB_DISABLE",          \
        "NCCL_IB_GID_INDEX", "NCCL_IB_HCA", "NCCL_IB_TIMEOUT", "NCCL_NET", "NCCL_NET_GDR_LEVEL", "NCCL_NET_PLUGIN",    \
        "NCCL_NVLS_ENABLE", "NCCL_P2P_DISABLE", "NCCL_P2P_LEVEL", "NCCL_PROTO", "NCCL_SHM_DISABLE",                    \
        "NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "FI_PROVIDER", "UCX_NET_DEVICES", "UCX_TLS", "GPUENV_NCCL",        \
        "GPUENV_INHERITED_NCCL", "GPUENV_LIBRARY_PATH"

/* A note's text starts with its kind. Each of the fields that follow ends with a NUL. */
enum note_kind {
    program_note = 'P',  /* Its real file, the path that started it, and NAME=value for each variable. */
    request_note = 'R',  /* The name or the path by which it has asked for a library. */
    library_note = 'L',  /* The path by which one was loaded, its SONAME, and its fingerprint. */
    packages_note = 'D', /* A directory of packages, and its entries that name one. */
    image_note = 'I',    /* A container's image. */
};

enum { note_slots = 8192, note_token_size = 32 };

struct note_slot {
    uint64_t id;
    uint64_t parent; /* 0 for a program's first note. */
    int64_t time;    /* In nanoseconds since 1970. */
    uint32_t start;
    uint32_t size; /* 0 until the note is whole. */
};

/* NOLINTBEGIN(modernize-avoid-c-arrays) */
struct notes {
    char token[note_token_size]; /* On another node, the same number leads to someone else's memory. */
    uint32_t used;
    uint32_t has_overflowed;
    struct note_slot slots[note_slots];
    char text[2 << 20];
};
/* NOLINTEND(modernize-avoid-c-arrays) */

/* `address` is the value of `notes_variable`, "TOKEN:NUMBER". NULL if it does not lead to notes on this node. */
struct notes* attach_notes(const char* address);
void detach_notes(struct notes* notes);

/* Never 0. */
uint64_t note_id(uint64_t parent, struct bytes text);
/* Does nothing if another process has written the same. */
void add_note(struct notes* notes, uint64_t parent, struct bytes text);

/* Tells two builds of a library apart by their dynamic sections, which read the same in memory and in the file. */
uint64_t fingerprint_of(const Elf64_Dyn* entries, size_t most);
