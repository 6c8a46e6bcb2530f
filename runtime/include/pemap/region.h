/* What translated host code calls. Valid in every C and C++ dialect, and it
   includes nothing, because it comes before the user's feature-test macros.
   Every function leaves errno alone and accepts a null region. */
#ifndef PEMAP_REGION_H
#define PEMAP_REGION_H

#ifdef __cplusplus
extern "C" {
#endif

/* One per region in the source, with static storage. */
struct pemap_site {
  const char *pemap_file;
  int pemap_line;
  void *pemap_statistics; /* The runtime's; starts null. */
};

#define PEMAP_SKIP_SLOTS 8

/* One run of a region, on the stack of the thread that runs it. */
struct pemap_region {
  unsigned pemap_skip[PEMAP_SKIP_SLOTS];
  void *pemap_private[16];
};

/* Starts a run. */
void pemap_enter(struct pemap_region *, struct pemap_site *);

/* Brings host memory up to date, forgets every device copy, and books the time
   so far. Ends a region, and precedes code that may touch anything or may not
   come back; the region then owns no resource, and may go on or be dropped. */
void pemap_sync(struct pemap_region *);

/* The host is about to read, or to read and write, these bytes. Both return
   the address. */
void *pemap_host_reads(struct pemap_region *, const volatile void *,
                       __SIZE_TYPE__);
void *pemap_host_writes(struct pemap_region *, const volatile void *,
                        __SIZE_TYPE__);

/* From now to the end of the run, across pemap_sync too, the host may use these
   bytes between any two nests without notice. Returns the address. */
void *pemap_watch(struct pemap_region *, const volatile void *, __SIZE_TYPE__);

/* Hands the region to a callee that has nests of its own. The callee takes it
   on entry, which empties the thread's slot: other callers give it null. */
void pemap_pass(struct pemap_region *);
struct pemap_region *pemap_take(void);

#ifdef __cplusplus
}
#endif

/* Whether to call a nest's launcher. A nest that proved too small, inside a
   host loop, is passed over for a while at the cost of one decrement. */
#define PEMAP_OFFER(region, slot)                                              \
  ((region)->pemap_skip[slot] ? ((region)->pemap_skip[slot]--, 0) : 1)

/* An lvalue that host code uses inside a region. */
#define PEMAP_HOST_ACCESS(notify, region, ...)                                 \
  (*(__typeof__(&(__VA_ARGS__)))notify(region, &(__VA_ARGS__),                 \
                                       sizeof(__VA_ARGS__)))
#define PEMAP_READ(region, ...)                                                \
  PEMAP_HOST_ACCESS(pemap_host_reads, region, __VA_ARGS__)
#define PEMAP_WRITE(region, ...)                                               \
  PEMAP_HOST_ACCESS(pemap_host_writes, region, __VA_ARGS__)
#define PEMAP_WATCH(region, ...)                                               \
  PEMAP_HOST_ACCESS(pemap_watch, region, __VA_ARGS__)

#define PEMAP_WATCH_VARIABLE(region, lvalue)                                   \
  (void)pemap_watch(region, PEMAP_ADDRESS(&(lvalue)), sizeof(lvalue))

/* Any object pointer as an argument, without a warning about its qualifiers or
   about what it points to being unset. */
#define PEMAP_ADDRESS(pointer) ((void *)(__UINTPTR_TYPE__)(pointer))

/* Of a variable-length array, whose rows may be empty. */
#define PEMAP_LENGTH(array)                                                    \
  ((long)(sizeof((array)[0]) != 0 ? sizeof(array) / sizeof((array)[0]) : 0))

#ifdef __cplusplus
#define PEMAP_LAUNCHER extern "C" __attribute__((visibility("hidden")))
#else
#define PEMAP_LAUNCHER __attribute__((visibility("hidden")))
#endif

#endif /* PEMAP_REGION_H */
