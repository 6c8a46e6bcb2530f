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

/* One run of a region, or of several that share their data, on the stack of the
   thread that runs it. */
struct pemap_region {
  unsigned pemap_skip[PEMAP_SKIP_SLOTS];
  void *pemap_private[80];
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

/* A new object has these bytes, so device copies of them are void. */
void pemap_forget(struct pemap_region *, const volatile void *, __SIZE_TYPE__);

/* An automatic array that dies before the run ends. */
struct pemap_storage {
  struct pemap_region *pemap_run;
  void *pemap_address;
  __SIZE_TYPE__ pemap_bytes;
};
void pemap_storage_ends(struct pemap_storage *);

/* The C library's functions, with notice of what they touch. */
void *pemap_memcpy(struct pemap_region *, void *, const void *, __SIZE_TYPE__);
void *pemap_memset(struct pemap_region *, void *, int, __SIZE_TYPE__);
int pemap_memcmp(struct pemap_region *, const void *, const void *,
                 __SIZE_TYPE__);
__SIZE_TYPE__ pemap_fread(struct pemap_region *, void *, __SIZE_TYPE__,
                          __SIZE_TYPE__, void *);
__SIZE_TYPE__ pemap_fwrite(struct pemap_region *, const void *, __SIZE_TYPE__,
                           __SIZE_TYPE__, void *);
void *pemap_calloc(struct pemap_region *, __SIZE_TYPE__, __SIZE_TYPE__)
    __attribute__((__malloc__));
void pemap_free(struct pemap_region *, void *);

/* Sets so many elements to a value of so many bytes, if the device can. */
int pemap_fills(struct pemap_region *, void *, __SIZE_TYPE__, const void *,
                __SIZE_TYPE__);

/* The host is about to read this string. Returns it. */
char *pemap_reads_text(struct pemap_region *, const char *);

/* This result of new[] was just made, or is about to be deleted. Returns it. */
void *pemap_forget_block(struct pemap_region *, const volatile void *);

/* An object of so many bytes, with a std::vector at each pointer-sized word
   whose bit is set, and nothing else that a copy or a destructor minds. */
struct pemap_owner {
  struct pemap_region *pemap_run;
  void *pemap_address;
  unsigned long pemap_vectors;
  __SIZE_TYPE__ pemap_bytes;
};
/* Its vectors' elements are new, or about to be freed. */
void pemap_forget_elements(const struct pemap_owner *);
/* It was just copied from an object whose elements the host may have lacked. */
void pemap_complete_copy(const struct pemap_owner *, const void *);
/* Assigns it that object if their sizes agree, or else syncs and returns 0. */
int pemap_assigns(const struct pemap_owner *, const void *);

int pemap_exceptions(void);

/* Whether to offer a nest that is not worth splitting off under `auto`. It is,
   if anything is on the device. */
int pemap_tries_anyway(struct pemap_region *);

/* How many results of a generator to store ahead of a loop with so many
   iterations, which may gain little from it: all, or none. */
long pemap_draws_wanted(struct pemap_region *, double, int);

/* Room for so many of them, for pemap_free; or null, with the host up to date.
 */
void *pemap_draw_buffer(struct pemap_region *, long);

/* One call of a function whose regions share a run with those around them: the
   caller's run if it hands one on, or else the frame's own. */
struct pemap_frame {
  struct pemap_region *pemap_run;
  double pemap_repeats;
  int pemap_passes_left;
  int pemap_exceptions;
  struct pemap_region pemap_own;
};
struct pemap_region *pemap_open(struct pemap_frame *);
void pemap_close(struct pemap_frame *);

/* Precedes each call that is to open its frame in this run, and says about how
   often the call will be made. One expression may have several. */
void pemap_pass_on(struct pemap_frame *, double);

/* A region starts, about so many times from now on, and another may follow it
   or not. When it parts, its data stays where it is. */
void pemap_join(struct pemap_frame *, struct pemap_site *, double, int);
void pemap_part(struct pemap_region *);

/* pemap_sync for code between regions. */
void pemap_yield(struct pemap_region *);

/* The host is about to read anything, and to write nothing. */
void pemap_fetch(struct pemap_region *);

/* The host is about to read a clock, so queued kernels must have ended. */
void pemap_wait(struct pemap_region *);

/* Other files cannot reach the data of this run, which is that of main. */
void pemap_seal(struct pemap_region *);
/* Precedes a call of another file's function that is given no address. */
void pemap_call_out(struct pemap_region *);
/* Nothing will read what is on the device. */
void pemap_abandon(struct pemap_region *);

#ifdef __cplusplus
}

/* nvcc ignores the cleanup attribute. */
struct pemap_closing_frame : pemap_frame {
  ~pemap_closing_frame() { pemap_close(this); }
};
struct pemap_ending_storage {
  pemap_storage pemap_object;
  ~pemap_ending_storage() { pemap_storage_ends(&pemap_object); }
};
struct pemap_ending_owner {
  pemap_owner pemap_object;
  ~pemap_ending_owner() { pemap_forget_elements(&pemap_object); }
};
/* Handlers and destructors see the host's memory. */
struct pemap_unwinding {
  pemap_region *pemap_run;
  int pemap_earlier;
  ~pemap_unwinding() {
    if (pemap_exceptions() > pemap_earlier)
      pemap_sync(pemap_run);
  }
};

inline pemap_owner pemap_owner_at(pemap_region *pemap_run, const void *pemap_at,
                                  unsigned long pemap_vectors,
                                  __SIZE_TYPE__ pemap_bytes) {
  const pemap_owner pemap_result = {pemap_run, const_cast<void *>(pemap_at),
                                    pemap_vectors, pemap_bytes};
  return pemap_result;
}

inline void pemap_drop(const pemap_owner &pemap_object) {
  pemap_forget_elements(&pemap_object);
}

#if __cplusplus >= 201103L
template <unsigned long pemap_vectors, __SIZE_TYPE__ pemap_bytes, class pemap_T>
void pemap_copy(pemap_region *pemap_run, pemap_T &pemap_to,
                const pemap_T &pemap_from) {
  const pemap_owner pemap_object = {pemap_run, __builtin_addressof(pemap_to),
                                    pemap_vectors, pemap_bytes};
  if (!pemap_assigns(&pemap_object, __builtin_addressof(pemap_from)))
    pemap_to = pemap_from;
}

template <unsigned long pemap_vectors, __SIZE_TYPE__ pemap_bytes, class pemap_T>
void pemap_move(pemap_region *pemap_run, pemap_T &pemap_to,
                decltype(static_cast<pemap_T &&>(pemap_to)) pemap_from) {
  void *const pemap_at = __builtin_addressof(pemap_to);
  pemap_host_writes(pemap_run, pemap_at, pemap_bytes);
  if (pemap_host_writes(pemap_run, __builtin_addressof(pemap_from),
                        pemap_bytes) == pemap_at)
    pemap_sync(pemap_run);
  pemap_drop(pemap_owner_at(pemap_run, pemap_at, pemap_vectors, pemap_bytes));
  pemap_to = static_cast<pemap_T &&>(pemap_from);
}

/* Declared before a change that may move the elements of a vector. */
template <class pemap_T> struct pemap_moving_elements {
  pemap_moving_elements(pemap_region *pemap_run, pemap_T &pemap_vector)
      : pemap_guard{pemap_run, pemap_exceptions()},
        pemap_elements{{pemap_run, &pemap_vector, 1, sizeof(pemap_T)}} {
    pemap_host_reads(pemap_run, pemap_vector.data(),
                     pemap_vector.size() * sizeof(pemap_vector[0]));
    pemap_drop(pemap_elements.pemap_object);
  }
  pemap_unwinding pemap_guard;
  pemap_ending_owner pemap_elements;
};

template <class pemap_T>
void pemap_push_back(pemap_region *pemap_run, pemap_T &pemap_vector,
                     typename pemap_T::value_type pemap_value) {
  pemap_host_writes(pemap_run, &pemap_vector, sizeof(pemap_T));
  if (pemap_vector.size() < pemap_vector.capacity()) {
    pemap_host_writes(pemap_run, pemap_vector.data() + pemap_vector.size(),
                      sizeof(pemap_value));
    return pemap_vector.push_back(pemap_value);
  }
  const pemap_moving_elements<pemap_T> pemap_change(pemap_run, pemap_vector);
  pemap_vector.push_back(pemap_value);
}

template <class pemap_T>
void pemap_resize(pemap_region *pemap_run, pemap_T &pemap_vector,
                  typename pemap_T::size_type pemap_size) {
  pemap_host_writes(pemap_run, &pemap_vector, sizeof(pemap_T));
  if (pemap_vector.size() == pemap_size)
    return;
  const pemap_moving_elements<pemap_T> pemap_change(pemap_run, pemap_vector);
  pemap_vector.resize(pemap_size);
}

template <class pemap_T>
void pemap_assign(pemap_region *pemap_run, pemap_T &pemap_vector,
                  typename pemap_T::size_type pemap_size,
                  typename pemap_T::value_type pemap_value) {
  pemap_host_writes(pemap_run, &pemap_vector, sizeof(pemap_T));
  if (pemap_vector.size() == pemap_size &&
      pemap_fills(pemap_run, pemap_vector.data(), pemap_size, &pemap_value,
                  sizeof(pemap_value)))
    return;
  pemap_forget(pemap_run, pemap_vector.data(),
               pemap_vector.size() * sizeof(pemap_value));
  const pemap_moving_elements<pemap_T> pemap_change(pemap_run, pemap_vector);
  pemap_vector.assign(pemap_size, pemap_value);
}

/* For a range-based for that copies the elements of a contiguous range. */
template <class pemap_T>
pemap_T &pemap_watch_elements(pemap_region *pemap_run, pemap_T &pemap_range) {
  const volatile void *pemap_first = nullptr;
  __SIZE_TYPE__ pemap_bytes = 0;
  for (auto &pemap_element : pemap_range) {
    if (!pemap_first)
      pemap_first = __builtin_addressof(pemap_element);
    pemap_bytes += sizeof(pemap_element);
  }
  pemap_watch(pemap_run, pemap_first, pemap_bytes);
  return pemap_range;
}
#endif

#define PEMAP_FRAME_VARIABLE pemap_closing_frame pemap_this_frame
#define PEMAP_STORAGE_VARIABLE(name, ...)                                      \
  pemap_ending_storage name = {{__VA_ARGS__}}
#else
#define PEMAP_FRAME_VARIABLE                                                   \
  struct pemap_frame pemap_this_frame __attribute__((__cleanup__(pemap_close)))
#define PEMAP_STORAGE_VARIABLE(name, ...)                                      \
  __extension__ struct pemap_storage name __attribute__((                      \
      __cleanup__(pemap_storage_ends), __unused__)) = {__VA_ARGS__}
#endif

#define PEMAP_FRAME                                                            \
  PEMAP_FRAME_VARIABLE;                                                        \
  struct pemap_region *const pemap_current __attribute__((__unused__)) =       \
      pemap_open(&pemap_this_frame)

/* These follow the declaration of an automatic array: one that outlives the
   run, and one that may not. */
#define PEMAP_NEW_ARRAY(region, array)                                         \
  pemap_forget(region, PEMAP_ADDRESS(&(array)), sizeof(array))
#define PEMAP_SCOPED_ARRAY(region, array)                                      \
  PEMAP_STORAGE_VARIABLE(pemap_storage_of_##array, region,                     \
                         PEMAP_ADDRESS(&(array)), sizeof(array));              \
  PEMAP_NEW_ARRAY(region, array)

/* These precede a declaration that allocates; follow that of an owner, and that
   of a copy of one; precede its return; and precede its end. */
#define PEMAP_MAY_THROW(region, name)                                          \
  const pemap_unwinding pemap_guard_of_##name = {region, pemap_exceptions()}
#define PEMAP_OWNER(region, name, vectors, bytes)                              \
  pemap_ending_owner pemap_storage_of_##name = {                               \
      {region, PEMAP_ADDRESS(&(name)), vectors, bytes}}
#define PEMAP_COPIED(region, name, ...)                                        \
  pemap_complete_copy(&pemap_storage_of_##name.pemap_object, &(__VA_ARGS__))
#define PEMAP_CONSTRUCTED(region, name)                                        \
  pemap_forget_elements(&pemap_storage_of_##name.pemap_object)
#define PEMAP_RETURNS(region, name)                                            \
  pemap_storage_of_##name.pemap_object.pemap_vectors = 0
#define PEMAP_DROP(region, name, vectors, bytes)                               \
  pemap_drop(pemap_owner_at(region, &(name), vectors, bytes))

#define PEMAP_MEMCPY(...) pemap_memcpy(pemap_current, __VA_ARGS__)
#define PEMAP_MEMMOVE(...) pemap_memcpy(pemap_current, __VA_ARGS__)
#define PEMAP_MEMSET(...) pemap_memset(pemap_current, __VA_ARGS__)
#define PEMAP_MEMCMP(...) pemap_memcmp(pemap_current, __VA_ARGS__)
#define PEMAP_FREAD(...) pemap_fread(pemap_current, __VA_ARGS__)
#define PEMAP_FWRITE(...) pemap_fwrite(pemap_current, __VA_ARGS__)
#define PEMAP_CALLOC(...) pemap_calloc(pemap_current, __VA_ARGS__)
#define PEMAP_FREE(...) pemap_free(pemap_current, __VA_ARGS__)

#define PEMAP_TRIPS(first, end) ((end) > (first) ? (end) - (first) : 0.0)
#define PEMAP_DRAWS(count, calls)                                              \
  (long *)pemap_draw_buffer(pemap_current, (count) * (calls))

/* Whether the runtime must hear of writes: anything is on the device, or it
   remembers what an index array holds. */
#define PEMAP_RESIDENT(region)                                                 \
  ((region)->pemap_private[0] != 0 || (region)->pemap_private[1] != 0)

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

/* A pointer to an object that a callee uses; a call that uses *this. */
#define PEMAP_THROUGH(notify, region, ...)                                     \
  ((__typeof__(&*(__VA_ARGS__)))notify(region, &*(__VA_ARGS__),                \
                                       sizeof(*(__VA_ARGS__))))
#define PEMAP_READ_THROUGH(region, ...)                                        \
  PEMAP_THROUGH(pemap_host_reads, region, __VA_ARGS__)
#define PEMAP_WRITE_THROUGH(region, ...)                                       \
  PEMAP_THROUGH(pemap_host_writes, region, __VA_ARGS__)
#define PEMAP_WATCH_THROUGH(region, ...)                                       \
  PEMAP_THROUGH(pemap_watch, region, __VA_ARGS__)
#define PEMAP_READ_THIS(region, ...)                                           \
  ((void)pemap_host_reads(region, this, sizeof(*this)), __VA_ARGS__)
#define PEMAP_WRITE_THIS(region, ...)                                          \
  ((void)pemap_host_writes(region, this, sizeof(*this)), __VA_ARGS__)
#define PEMAP_WATCH_THIS(region, ...)                                          \
  ((void)pemap_watch(region, this, sizeof(*this)), __VA_ARGS__)

#define PEMAP_BLOCK(region, ...)                                               \
  ((__typeof__(&*(__VA_ARGS__)))pemap_forget_block(region, (__VA_ARGS__)))
#define PEMAP_CALL_OUT(region, ...) (pemap_call_out(region), __VA_ARGS__)

#define PEMAP_WILL_READ(region, lvalue)                                        \
  (void)pemap_host_reads(region, PEMAP_ADDRESS(&(lvalue)), sizeof(lvalue))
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
