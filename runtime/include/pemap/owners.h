/* The part of <pemap/region.h> that follows the lives of C++ vectors, and of
   classes that hold them. */
#ifndef PEMAP_OWNERS_H
#define PEMAP_OWNERS_H

extern "C" {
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

/* Sets so many elements to a value of so many bytes, if the device can. */
int pemap_fills(struct pemap_region *, void *, __SIZE_TYPE__, const void *,
                __SIZE_TYPE__);
}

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

/* Follows the declaration of a static owner, which is made only once. */
#define PEMAP_LASTING_OWNER(region, name, vectors, bytes)                      \
  static const bool pemap_made_##name __attribute__((__unused__)) =            \
      (PEMAP_DROP(region, name, vectors, bytes), true)

#endif /* PEMAP_OWNERS_H */
