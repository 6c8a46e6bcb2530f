// What a translated CUDA source calls, so that its annotated variables are one
// memory for the host and its kernels. This part is for kernels and launches.
#ifndef PEMAP_VARIABLES_H
#define PEMAP_VARIABLES_H

#include <pemap/host_checks.h>
#include <pemap/reach.h>

#ifdef __CUDACC__
#define PEMAP_START(kernel, shape)                                             \
  kernel<<<shape.pemapBlocks(), shape.pemapThreads(), shape.pemapBytes(),      \
           shape.pemapStream()>>>
#else
#define PEMAP_START(kernel, shape)                                             \
  PEMAP_LAUNCH(kernel)                                                         \
  (shape.pemapBlocks(), shape.pemapThreads(), shape.pemapBytes(),              \
   shape.pemapStream())
#endif
#define PEMAP_UNWRAP(...) __VA_ARGS__

namespace pemap::device {

enum Use : unsigned {
  /// The kernel only compares the pointer.
  Compares = 0,
  Reads = 1,
  Writes = 2,
  /// It stores the pointer where that outlives the launch.
  Keeps = 4,
  /// It stores some pointer there.
  StoresPointers = 8,
  /// The pointer is an annotated variable, so its object must be known.
  Annotated = 16,
  /// The host is going to read the result.
  Awaited = 32,
  /// The pointer lies inside a struct.
  Member = 64,
};

/// A pointer that a kernel gets. At depth 0 it lies at `offset` in an argument.
/// Otherwise one lies at `offset` in every `stride` bytes of the object that
/// the last link of the depth before leads to.
struct Link {
  int argument;
  unsigned use;
  const char *name = nullptr;
  long offset = 0;
  int depth = 0;
  long stride = 0;
};

/// Constant memory, through which kernels know a variable by name. It has the
/// variable's value or its address.
template <size_t Bytes, size_t Alignment> struct Slot {
  alignas(Alignment) unsigned char bytes[Bytes];
};

/// A variable that a kernel names. It is passed like one more argument.
struct Named {
  void *(*findSlot)();
  host::Pointer variable;
  /// Zero if the slot has the address.
  size_t valueBytes;
  /// Set if the kernel gets the slot as a parameter instead.
  const void *parameterKey = nullptr;
};

enum Trait : unsigned {
  Contained = 0,
  /// It uses device memory of the program's own, so CUDA's order applies.
  UsesOtherMemory = 1,
  Prints = 2,
  /// Another file could launch it.
  Exported = 4,
};

/// `parameters` has the uses of each one that is a plain pointer. The links'
/// arguments are indices of `named`. `instance` tells it from others of its
/// name.
void declareKernel(const char *name, unsigned traits,
                   std::initializer_list<unsigned> parameters,
                   std::initializer_list<Named> named,
                   std::initializer_list<Link> links, unsigned instance = 0,
                   void (*describeReach)(Reach &) = nullptr) noexcept;

struct Site {
  /// Empty for a launch through a pointer.
  const char *kernel;
  std::initializer_list<Link> links;
  /// The variables of the launches that follow, soonest first, between blanks.
  const char *upcoming = "";
  /// Those that the kernel writes by name, and the host is going to read.
  const char *awaited = "";
  /// Zero if the name is all that is known.
  unsigned instance = 0;
};

struct Shape {
  // For launches in the user's text, where `threads` may be a macro.
  dim3 pemapBlocks() const { return blocks; }
  dim3 pemapThreads() const { return threads; }
  size_t pemapBytes() const { return sharedBytes; }
  cudaStream_t pemapStream() const { return stream; }

  dim3 blocks, threads;
  size_t sharedBytes;
  cudaStream_t stream;
};

struct Argument {
  void *value;
  size_t bytes;
  bool isPointer;
  bool isStruct;
  bool isInteger = false;
  Values::Wide integer = 0;
};

/// Brings the kernel's data to the device, turns host addresses in the
/// arguments into device addresses, and calls `start` with a stream.
void launch(const Site &site, const Shape &shape, bool hasStream,
            std::initializer_list<Argument> arguments, void *context,
            void (*start)(void *context, cudaStream_t stream));

/// Within `start`: the slot with this key, as the kernel is to get it.
void copyPassed(const void *key, void *to) noexcept;
template <class Bytes> Bytes passed(const void *key) {
  Bytes slot = {};
  copyPassed(key, &slot);
  return slot;
}

template <class T> Argument argument(T *&value) {
  return {(void *)&value, sizeof(void *), true, false};
}
template <class T> Argument argument(T &value) {
  if constexpr (std::is_integral_v<T>)
    return {&value, sizeof value, false, false, true, value};
  else
    return {__builtin_addressof(value), sizeof value, false, __is_class(T)};
}

template <class Start> struct Launcher {
  struct Configured {
    template <class... Values> void operator()(Values... values) {
      auto run = [&](cudaStream_t stream) {
        start(Shape{shape.blocks, shape.threads, shape.sharedBytes, stream},
              values...);
      };
      launch(site, shape, hasStream, {argument(values)...}, &run,
             [](void *self, cudaStream_t stream) {
               (*static_cast<decltype(run) *>(self))(stream);
             });
    }
    Start start;
    const Site &site;
    Shape shape;
    bool hasStream;
  };

  Configured operator()(const Site &site, dim3 blocks, dim3 threads,
                        size_t sharedBytes = 0) const {
    return {start, site, {blocks, threads, sharedBytes, nullptr}, false};
  }
  Configured operator()(const Site &site, dim3 blocks, dim3 threads,
                        size_t sharedBytes, cudaStream_t stream) const {
    return {start, site, {blocks, threads, sharedBytes, stream}, true};
  }
  Start start;
};
template <class Start> Launcher<Start> launcher(Start start) { return {start}; }

/// A load of memory that no kernel writes, through the read-only data cache.
template <class T> __device__ __forceinline__ T readOnly(const T &value) {
  return __ldg(&value);
}

template <class T, class Bytes>
__device__ __forceinline__ T &valueIn(Bytes &slot) {
  return *(T *)slot.bytes;
}
template <class T, class Bytes>
__device__ __forceinline__ T &objectOf(Bytes &slot) {
  T *object = *(T **)slot.bytes;
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal((const void *)object));
#endif
  return *object;
}

} // namespace pemap::device

/// `kernel<<<shape>>>(arguments)` is `PEMAP_RUN(kernel)(site,
/// shape)(arguments)`.
#define PEMAP_RUN(...)                                                         \
  ::pemap::device::launcher([&](const ::pemap::device::Shape &pemap_shape,     \
                                auto &...pemap_arguments) {                    \
    PEMAP_START(PEMAP_UNWRAP(__VA_ARGS__), pemap_shape)(pemap_arguments...);   \
  })

/// The same for a kernel whose first parameters are slots.
#define PEMAP_RUN_WITH(slots, ...)                                             \
  ::pemap::device::launcher([&](const ::pemap::device::Shape &pemap_shape,     \
                                auto &...pemap_arguments) {                    \
    PEMAP_START(PEMAP_UNWRAP(__VA_ARGS__), pemap_shape)(PEMAP_UNWRAP slots,    \
                                                        pemap_arguments...);   \
  })
#define PEMAP_PASS(slot) ::pemap::device::passed<slot##_type>(&slot##_key)
/// It hides the slot in constant memory.
#define PEMAP_PARAMETER(slot) [[maybe_unused]] const slot##_type slot

#define PEMAP_SLOT(slot, bytes, alignment)                                     \
  using slot##_type = ::pemap::device::Slot<bytes, alignment>;                 \
  [[maybe_unused]] static char slot##_key;                                     \
  [[maybe_unused]] static __constant__ slot##_type slot
#define PEMAP_FIND(slot)                                                       \
  [] {                                                                         \
    void *address = nullptr;                                                   \
    cudaGetSymbolAddress(&address, slot);                                      \
    return address;                                                            \
  }

/// A variable in device code, when its slot has its value or its address.
#define PEMAP_VALUE(slot, ...)                                                 \
  (::pemap::device::valueIn<decltype(__VA_ARGS__)>(slot))
#define PEMAP_OBJECT(slot, ...)                                                \
  (::pemap::device::objectOf<decltype(__VA_ARGS__)>(slot))
/// The same in a __host__ __device__ function.
#define PEMAP_EITHER(form, slot, ...)                                          \
  PEMAP_ON_DEVICE_IF_KERNEL(form(slot, __VA_ARGS__), (__VA_ARGS__))

#endif // PEMAP_VARIABLES_H
