/* What a checking kernel calls. A site, a loop, a tile and a local are numbers in the tables of checks/sites.py. */
#ifndef HICUPY_KERNEL_H
#define HICUPY_KERNEL_H

#include "hicupy_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As in checks/sites.py. */
typedef enum {
    HICUPY_READ,
    HICUPY_PEEK, /* a read that only decides whether, or how, to make an atomic update */
    HICUPY_WRITE,
    HICUPY_FLAG, /* a write of what is the same in all iterations */
    HICUPY_UPDATE,
    HICUPY_ATOMIC,
    HICUPY_REDUCE,
    HICUPY_LOAD, /* into a tile */
    HICUPY_STORE,
    HICUPY_SKIP /* a load that found no element in the device copy */
} hicupy_action;

/* Where an access should lead: the copy of an argument, which has its number, or one of these. */
enum { HICUPY_SOME_COPY = -1, HICUPY_ANYWHERE = -2, HICUPY_FIRST_LOCAL = -3 };

#define HICUPY_CACHED_SITES 4096

/* For each site, some addresses at which it has nothing to check. */
extern struct hicupy_unchecked {
    unsigned long begin, bytes;
} hicupy_unchecked[HICUPY_CACHED_SITES];

typedef struct {
    char *storage;
    long element;
    int rank;
    long origin[HICUPY_MAX_RANK], extent[HICUPY_MAX_RANK], capacity[HICUPY_MAX_RANK];
} hicupy_tile;

extern hicupy_tile *hicupy_tiles;

void hicupy_check_thread(int tiles, int locals, int grain);
void hicupy_check_loop(int depth);
void hicupy_check_iteration(int depth, int loop, long index);
void hicupy_check_leave(int depth);
void hicupy_check_barrier(int site, int depth);
void hicupy_check_local(int local, const volatile void *address, unsigned long bytes);
void hicupy_check_access(int site, hicupy_action use, int where, const volatile void *address, unsigned long bytes);
void hicupy_check_tile(int number, const hicupy_tile *tile);
void hicupy_check_move(int site, hicupy_action use, int where, int checked, void *in_tile, volatile void *in_array,
                       unsigned long bytes);
__attribute__((noreturn)) void hicupy_check_outside_tile(int site, int tile, const long *subscripts);

#ifdef __cplusplus
}
#endif

#endif
