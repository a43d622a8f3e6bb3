#include "notes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <time.h>

struct notes* attach_notes(const char* address) {
    if (address == NULL || strlen(address) <= note_token_size + 1) return NULL;
    int number = 0;
    for (const char* digit = address + note_token_size + 1; *digit != '\0'; ++digit) {
        if (*digit < '0' || *digit > '9' || number > (INT_MAX - (*digit - '0')) / 10) return NULL;
        number = number * 10 + (*digit - '0');
    }
    struct shmid_ds status;
    if (shmctl(number, IPC_STAT, &status) != 0 || status.shm_segsz < sizeof(struct notes)) return NULL;
    struct notes* notes = shmat(number, NULL, 0);
    if ((intptr_t)notes == -1) return NULL;
    if (memcmp(notes->token, address, note_token_size) == 0) return notes;
    detach_notes(notes);
    return NULL;
}

void detach_notes(struct notes* notes) {
    if (notes != NULL) shmdt(notes);
}

/* FNV-1a. */
static uint64_t mixed(uint64_t hash, const void* bytes, size_t size) {
    for (size_t i = 0; i < size; ++i) hash = (hash ^ ((const unsigned char*)bytes)[i]) * 0x100000001b3U;
    return hash;
}

uint64_t note_id(uint64_t parent, struct bytes text) {
    const uint64_t id = mixed(mixed(0xcbf29ce484222325U, &parent, sizeof parent), text.start, text.size);
    return id == 0 ? 1 : id;
}

static bool fill(struct notes* notes, struct note_slot* slot, uint64_t parent, struct bytes text) {
    if (text.size > sizeof notes->text || __atomic_load_n(&notes->used, __ATOMIC_RELAXED) > sizeof notes->text)
        return false;
    const uint32_t start = __atomic_fetch_add(&notes->used, (uint32_t)text.size, __ATOMIC_RELAXED);
    if (start > sizeof notes->text - text.size) return false;
    memcpy(notes->text + start, text.start, text.size);
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_REALTIME, &now);
    slot->parent = parent;
    slot->time = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
    slot->start = start;
    __atomic_store_n(&slot->size, (uint32_t)text.size, __ATOMIC_RELEASE);
    return true;
}

void add_note(struct notes* notes, uint64_t parent, struct bytes text) {
    enum { tries = 64 };
    const uint64_t id = note_id(parent, text);
    for (uint64_t i = 0; i < tries; ++i) {
        struct note_slot* slot = &notes->slots[((id >> 32U) + i) % note_slots];
        uint64_t holder = 0;
        if (__atomic_compare_exchange_n(&slot->id, &holder, id, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            if (fill(notes, slot, parent, text)) return;
            break;
        }
        if (holder == id) return;
    }
    __atomic_store_n(&notes->has_overflowed, 1, __ATOMIC_RELAXED);
}

uint64_t fingerprint_of(const Elf64_Dyn* entries, size_t most) {
    uint64_t hash = 0;
    for (size_t i = 0; i < most; ++i) {
        Elf64_Dyn entry;
        memcpy(&entry, (const char*)entries + i * sizeof entry, sizeof entry);
        if (entry.d_tag == DT_NULL) break;
        /* The loader changes other entries in place. */
        if (entry.d_tag == DT_INIT || entry.d_tag == DT_FINI || entry.d_tag == DT_FINI_ARRAY ||
            entry.d_tag == DT_STRSZ || entry.d_tag == DT_RELASZ)
            hash = mixed(hash, &entry, sizeof entry);
    }
    return hash;
}
