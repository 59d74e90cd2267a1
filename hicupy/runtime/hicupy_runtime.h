/* What generated host code calls. It includes nothing, since it precedes text that is already preprocessed. */
#ifndef HICUPY_RUNTIME_H
#define HICUPY_RUNTIME_H

#ifdef __cplusplus
extern "C" {
#endif

#define HICUPY_MAX_RANK 8

typedef struct {
    const char *file;
    int line;
} hicupy_site;

/* Sections */

enum { HICUPY_WHOLE = 1, HICUPY_POINT = 2, HICUPY_INDIRECT = 4 };

#define HICUPY_UNKNOWN (-1L)
#define HICUPY_LENGTH(array) ((long)(sizeof(array)[0] ? sizeof(array) / sizeof(array)[0] : 0))

/* A pointer's offset in its element, and the size of the struct that it points to, if it does. */
#define HICUPY_SLOT(offset, target) ((offset) | (unsigned long)(target) << 40)
#define HICUPY_OFFSETS(...) __extension__({ static const unsigned long hicupy_list[] = {__VA_ARGS__}; hicupy_list; })

/* Bounds are inclusive. An indirect dimension is reached through a pointer held in the one before. */
typedef struct {
    long length, low, high;
    int form;
} hicupy_range;

typedef struct {
    const char *name;
    const volatile void *base;
    unsigned long element;
    int rank;
    hicupy_range range[HICUPY_MAX_RANK];
    const unsigned long *pointers; /* how many pointers an element holds, then a HICUPY_SLOT for each */
    int type;                      /* for `hicupy verify`: which element type it is */
    int redirected;                /* for `hicupy verify`: it is copied out `to` somewhere else */
} hicupy_section;

void hicupy_alloc(hicupy_site site, const hicupy_section *section);
void hicupy_clear(hicupy_site site, const hicupy_section *section);
void hicupy_copyin(hicupy_site site, const hicupy_section *section);
void hicupy_copyout(hicupy_site site, const hicupy_section *section);
void hicupy_copyout_to(hicupy_site site, const hicupy_section *section, const hicupy_section *target);
void hicupy_free(hicupy_site site, const hicupy_section *section);
void hicupy_constant(hicupy_site site, const hicupy_section *section);
void hicupy_remove(hicupy_site site, const hicupy_section *section);

/* Shapes and the lifetimes of local variables */

typedef struct {
    const char *name;
    int rank;
    long extent[HICUPY_MAX_RANK];
    unsigned long element;        /* 0 where rows are separate allocations */
    const volatile void *pointer; /* the block, or with `follows` the variable that points to it */
    int follows, holds_pointers, type;
} hicupy_shape;

#define HICUPY_SHAPE_SCOPE __attribute__((cleanup(hicupy_shape_end)))
void hicupy_shape_begin(hicupy_site site, hicupy_shape *shape);
void hicupy_shape_end(void *shape);
long hicupy_extent(hicupy_site site, hicupy_section *section, int dimension);

/* Declares a pointer whose scope is the variable's: the variable's device copies end with it. */
#define HICUPY_LOCAL(guard, variable) \
    *guard __attribute__((cleanup(hicupy_local_end))) = hicupy_local_begin(&guard, &variable, sizeof variable)
void *hicupy_local_begin(const volatile void *guard, const volatile void *variable, unsigned long size);
void hicupy_local_end(const volatile void *guard);

/* Launches */

enum {
    HICUPY_VALUE = 1,       /* copied to every thread */
    HICUPY_IMMEDIATE = 2,   /* a value that is the section's base itself */
    HICUPY_POINTER = 4,     /* translated to the device copy that it leads to */
    HICUPY_OBJECT = 8,      /* an array, or a cell for all threads */
    HICUPY_FINDABLE = 16,   /* a value that may have a device copy */
    HICUPY_WRITTEN = 32,
    HICUPY_RESULT = 64,     /* it must have a device copy already */
    HICUPY_COMPARED = 128,  /* a pointer that is never followed */
    HICUPY_SINGLE = 256,    /* a pointer to just one struct */
    HICUPY_READ_ONLY = 512, /* the host's memory cannot be written */
    HICUPY_PART = 1024,     /* a pointer whose first range holds all that the kernel uses */
    HICUPY_BACKWARDS = 2048, /* a pointer that is only indexed downwards, and so may be the end of its array */
    HICUPY_BELOW = 4096      /* one whose own element is not used either */
};

typedef struct {
    unsigned use;
    hicupy_section section;
} hicupy_argument;

enum { HICUPY_NOWAIT = 1, HICUPY_PRINTS = 2, HICUPY_WRITES_REACHED = 4, HICUPY_HAS_TILES = 8 };

typedef struct {
    hicupy_site site;
    const char *name;
    unsigned options;
    int grid_rank;
    const long *grid;
    int block_rank;
    const long *block;
    int argument_count;
    hicupy_argument *arguments;
    struct hicupy_launch *launch;
} hicupy_region;

typedef struct {
    unsigned x, y, z;
} hicupy_dim;

/* A kernel as its file exports it. The functions are the file's own, so that each shared library
   launches through the CUDA runtime that its kernels are registered with. They return 0 for success. */
typedef struct hicupy_kernel {
    const char *name;
    const void *function;
    const void *constants;
    int (*prepare)(const struct hicupy_kernel *kernel, long *most_shared);
    int (*set_constant)(const struct hicupy_kernel *kernel, long offset, const void *device, long bytes);
    int (*launch)(const struct hicupy_kernel *kernel, hicupy_dim grid, hicupy_dim block, long shared, void **parameters);
} hicupy_kernel;

typedef struct {
    void *address;
    unsigned long size;
    const void *within; /* for a pointer that may lie outside its device copy: an address in that */
} hicupy_parameter;

#define HICUPY_ALL_SHARED (-1L)

typedef struct {
    const hicupy_kernel *kernel;
    long grid[3], block[3]; /* x first */
    long shared_bytes;
    const char *tiles;
    int parameter_count;
    const hicupy_parameter *parameters;
} hicupy_plan;

/* Finds the arguments' device copies. Returns 0, with nothing left to do, for an empty launch. */
int hicupy_begin(hicupy_region *region);
hicupy_parameter hicupy_value_of(hicupy_region *region, int argument);
hicupy_parameter hicupy_bounds_of(hicupy_region *region, int argument);
hicupy_parameter hicupy_constant_of(hicupy_region *region, int argument);
hicupy_parameter hicupy_first_block(hicupy_region *region, int axis);
void *hicupy_bound(hicupy_region *region, int argument);
long hicupy_copy_number(hicupy_region *region, int argument);
/* Whether the arguments that are bound to these device pointers have one copy. */
int hicupy_share_a_copy(hicupy_region *region, const char *one, const char *other);
int hicupy_copy_holds(hicupy_region *region, long number, unsigned long begin, unsigned long end);
unsigned long hicupy_copy_bytes(hicupy_region *region, int argument);
/* Uninitialised device memory, which the next region may use again. */
char *hicupy_workspace(hicupy_region *region, int slot, unsigned long bytes);
/* Waits for the launches so far, and reads the start of workspace 0. */
long hicupy_fetch(hicupy_region *region);
extern int hicupy_processors;
/* How many blocks of any size can run at once, and so wait for each other. */
extern int hicupy_resident_blocks;
extern int hicupy_most_threads; /* in a block */
/* Whether the device has room for a block of this kernel. */
int hicupy_fits(const hicupy_kernel *kernel, long threads);
/* For the profile: which of the region's kernels is about to start. */
void hicupy_count_version(const hicupy_region *region, const char *name);
/* For the profile, since the driver would load a later launch's code while the region's clock runs. */
void hicupy_preload(const hicupy_region *region, const hicupy_kernel *kernel);
void hicupy_start(hicupy_region *region, const hicupy_plan *plan);
void hicupy_end(hicupy_region *region);
/* The `wait` directive. */
void hicupy_wait_for_all(void);

/* Arithmetic that launchers and kernels share */

#ifndef HICUPY_INLINE
#define HICUPY_INLINE static __inline__ __attribute__((unused))
#define hicupy_min(a, b) __extension__({ __auto_type hicupy_a = (a); __auto_type hicupy_b = (b); hicupy_b < hicupy_a ? hicupy_b : hicupy_a; })
#define hicupy_max(a, b) __extension__({ __auto_type hicupy_a = (a); __auto_type hicupy_b = (b); hicupy_b > hicupy_a ? hicupy_b : hicupy_a; })
#endif

HICUPY_INLINE unsigned long hicupy_divide(unsigned long a, unsigned long b)
{
    return !b ? 0 : (a | b) >> 32 ? a / b : (unsigned)a / (unsigned)b;
}

HICUPY_INLINE unsigned long hicupy_divide_up(unsigned long a, unsigned long b)
{
    return a && b ? hicupy_divide(a - 1, b) + 1 : 0;
}

/* The least power of two that is at least `value`, but no more than `most`. */
HICUPY_INLINE int hicupy_power_of_two(unsigned long value, int most)
{
    int power = 1;
    while ((unsigned long)power < value && power < most) power *= 2;
    return power;
}

/* A product of sizes that stays too large when it overflows. */
HICUPY_INLINE long hicupy_times(long a, long b)
{
    return b && a > 0x7fffffffffffffffL / b ? 0x7fffffffffffffffL : a * b;
}

/* `auto` regions */

enum { HICUPY_READS = 1, HICUPY_WRITES = 2, HICUPY_SURE = 4, HICUPY_FILLS = 8, HICUPY_RELEASES = 16 };

/* In bytes from a variable, or from where a pointer leads. */
typedef struct {
    long begin, end;
} hicupy_reach;

typedef struct {
    hicupy_site site;
    hicupy_argument argument;
    unsigned unknown; /* how it is accessed outside the reaches below */
    int reduced;
    hicupy_reach used, written, sure, filled;
} hicupy_use;

#define HICUPY_FIRST_USED(number, size) (hicupy_uses[number].used.begin / size)
#define HICUPY_LAST_USED(number, size) (hicupy_uses[number].used.end / size - 1)

HICUPY_INLINE void hicupy_widen(hicupy_reach *reach, long begin, long end)
{
    int first = reach->begin >= reach->end;
    if (first || begin < reach->begin) reach->begin = begin;
    if (first || end > reach->end) reach->end = end;
}

HICUPY_INLINE void hicupy_note(hicupy_use *use, long offset, long size, unsigned how)
{
    hicupy_widen(&use->used, offset, offset + size);
    if (how & HICUPY_WRITES) hicupy_widen(&use->written, offset, offset + size);
    if (how & HICUPY_SURE) hicupy_widen(&use->sure, offset, offset + size);
    if (how & HICUPY_FILLS) hicupy_widen(&use->filled, offset, offset + size);
}

/* Goes up through a loop's iterations until one makes a note, and then down from the last until one does. */
typedef struct {
    unsigned long high, notes, low, at;
    int turns;
} hicupy_scan;

HICUPY_INLINE int hicupy_scan_on(hicupy_scan *scan, unsigned long notes)
{
    scan->turns += notes != scan->notes;
    scan->notes = notes;
    if (scan->turns > 1 || scan->low >= scan->high) return 0;
    scan->at = scan->turns ? --scan->high : scan->low++;
    return 1;
}

/* Whether a slow survey is worth making. If not, the whole of the array counts as used. */
int hicupy_auto_surveys(hicupy_use *use, int writes, int costly);
/* These precede host code that uses the memory. */
void hicupy_auto_touch(hicupy_site site, hicupy_use *uses, int count, unsigned anywhere);
void hicupy_auto_read(const hicupy_use *use);
/* Returns 1 with the data on the device, and hicupy_auto_done to follow the launch; or 0 with it on the host. */
int hicupy_auto_place(hicupy_site site, hicupy_use *uses, int count, int assumed);
void hicupy_auto_done(hicupy_site site, const hicupy_use *uses, int count);
void hicupy_auto_discard(const volatile void *array, unsigned long bytes);
void hicupy_auto_end(hicupy_site site);

/* In the program from which `hicupy tune` captures launches, this stands for hicupy_begin. */
int hicupy_begin_sampled(hicupy_region *region, int kernel);

/* The sequential run of `hicupy verify` */

extern long hicupy_steps;
/* `checking` launches the version of the kernel that looks for faults. */
void hicupy_sequential_begin(hicupy_region *region, int kernel, void (*checking)(hicupy_region *));
/* `steps` counts the iterations that `hicupy_steps` does not. */
void hicupy_sequential_end(long steps);
void hicupy_sequential_tile(hicupy_site site, const hicupy_section *section);
void hicupy_sequential_tile_to(hicupy_site site, const hicupy_section *section, const hicupy_section *target);
void hicupy_sequential_tile_end(const volatile void *base);

/* These surround a loop that reduces a floating sum, whose real numbers have `bytes` each. */
typedef struct hicupy_sum hicupy_sum;
hicupy_sum *hicupy_sum_begin(hicupy_site site, const hicupy_section *section, int bytes, int clause);
void hicupy_sum_step(hicupy_sum *sum);
void hicupy_sum_end(hicupy_sum *sum);
/* Follows an atomic floating sum's update. */
void hicupy_sum_atomic(const volatile void *place, double before, double after);
void hicupy_sum_drift(const volatile void *place, int bytes, double before, double after, double term);

#ifdef __cplusplus
}
#endif

#endif
