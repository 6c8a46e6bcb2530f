// What the host code of a translated CUDA source tells the runtime: where
// objects begin and end, and what it is about to touch. Every function leaves
// errno alone.
#ifndef PEMAP_HOST_CHECKS_H
#define PEMAP_HOST_CHECKS_H

#include <cuda_runtime.h>

#include <initializer_list>
#include <stddef.h>
#include <type_traits>

#ifdef __CUDACC__
/// Precedes a template that is for the host only if its arguments are.
#define PEMAP_UNCHECKED_SIDE _Pragma("nv_exec_check_disable")
#define PEMAP_ON_DEVICE_IF_KERNEL(onDevice, onHost)                            \
  PEMAP_FOR_THIS_PASS(onDevice, onHost)
#ifdef __CUDA_ARCH__
#define PEMAP_FOR_THIS_PASS(onDevice, onHost) onDevice
#define PEMAP_ON_HOST(...)
#else
#define PEMAP_FOR_THIS_PASS(onDevice, onHost) onHost
#define PEMAP_ON_HOST(...) __VA_ARGS__
#endif
#else
#include <cuda_builtins.h>

#define PEMAP_UNCHECKED_SIDE
#define PEMAP_ON_DEVICE_IF_KERNEL(onDevice, onHost)                            \
  (::pemap::emulator::isInKernel() ? onDevice : onHost)
#define PEMAP_ON_HOST(...)                                                     \
  if (!::pemap::emulator::isInKernel()) {                                      \
    __VA_ARGS__                                                                \
  }
#endif
/// pemap-cc sets their number where CUDA sources are the whole program.
#ifndef PEMAP_PROGRAM_SOURCES
#define PEMAP_PROGRAM_SOURCES (-1)
#endif
/// Keeps an inline function with checks apart from other files' copies.
#define PEMAP_CHECKED __attribute__((abi_tag("pemap")))

struct pemap_region;

namespace pemap::host {

using Pointer = const volatile void *;

/// Does for a template in the global namespace what PEMAP_CHECKED does.
struct Checked;

/// The least and the greatest value of an integer expression in a loop.
struct Span {
  Span(long value) : low(value), high(value) {}
  /// Of a counter. Empty if its loop cannot run.
  Span(Span first, Span last)
      : low(first.low), high(last.high),
        isEmpty(first.isEmpty || last.isEmpty || high < low) {}

  long low, high;
  bool isEmpty = false;
};
Span operator+(Span left, Span right);
Span operator-(Span left, Span right);
Span operator*(Span left, Span right);
inline Span below(Span first, Span end) { return {first, end - 1}; }

enum Intent : unsigned char {
  Read,
  /// Most of the bytes get new values, so the device's copy is dropped.
  Write,
  /// Few may. They are found by comparison before the next kernel.
  Edit,
  /// A CUDA call is about to copy from, or to, the memory.
  CopyFrom,
  CopyTo,
  /// The memory passes to an owner that frees it without notice.
  Disown,
};

/// The host is about to use these bytes.
void touch(Intent intent, Pointer at, size_t bytes) noexcept;

/// It is about to use any part of the object that this points into.
void touchObject(Intent intent, Pointer into) noexcept;

/// The same for the one that ends here, if a pointer can lead to that.
void touchObjectEndingAt(Intent intent, Pointer end) noexcept;

/// The same for those above it, if code without checks may have moved it back.
void touchAbove(Intent intent, Pointer base) noexcept;

/// It is about to use `bytes` at each of these offsets from `base`.
void touchSpan(Intent intent, Pointer base, Span offsets,
               size_t bytes) noexcept;

/// Likewise a nest of the region, which gets on the device what is there.
void lendSpan(pemap_region *region, Intent intent, Pointer base, Span offsets,
              size_t bytes) noexcept;
/// Before a launch: what the thread's regions left on the device stays there.
void takeBack() noexcept;

/// It is about to use whatever other code could know the address of.
void touchEscaped() noexcept;
void touchEverything() noexcept;
/// The former, if the program may have such code.
void touchIfOtherCopies() noexcept;
/// Likewise, for its exit handlers and its globals' destructors.
void beforeExit() noexcept;

/// A pointer has been moved back, perhaps out of its object.
void noteShift(Pointer origin, Pointer result) noexcept;

/// Starts to send the object that this points into.
void sendEarly(Pointer into) noexcept;

// Before a loop. In a template, `base` may turn out not to be a pointer.
template <class T> void expect(Intent intent, T *base) {
  touchObject(intent, base);
}
template <class T>
void expect(Intent intent, T *base, Span offsets, size_t bytes) {
  touchSpan(intent, base, offsets, bytes);
}
template <class T> void expect(Intent, const T &, Span = 0, size_t = 0) {}
template <class T>
void lend(pemap_region *region, Intent intent, T *base, Span offsets,
          size_t bytes) {
  lendSpan(region, intent, base, offsets, bytes);
}
template <class T> void lend(pemap_region *, Intent, const T &, Span, size_t) {}
/// `base` may be the end of the object, and another object's start.
template <class T> void expectAround(Intent intent, T *base) {
  touchObject(intent, base);
  touchObjectEndingAt(intent, base);
}
template <class T> void expectAround(Intent, const T &) {}
template <class T> void expectAbove(Intent intent, T *base) {
  touchAbove(intent, base);
}
template <class T> void expectAbove(Intent, const T &) {}

#define PEMAP_AT_RUN_TIME(...)                                                 \
  if (!__builtin_is_constant_evaluated()) {                                    \
    PEMAP_ON_HOST(__VA_ARGS__;)                                                \
  }
#define PEMAP_LVALUE(name, intent)                                             \
  template <class T> __host__ __device__ constexpr T &&name(T &&lvalue) {      \
    PEMAP_AT_RUN_TIME(touch(intent, __builtin_addressof(lvalue), sizeof(T)))   \
    return static_cast<T &&>(lvalue);                                          \
  }
PEMAP_LVALUE(reads, Read)
PEMAP_LVALUE(writes, Write)
PEMAP_LVALUE(edits, Edit)
#undef PEMAP_LVALUE

/// Before a call that may run another file's copy of an inline function.
__host__ __device__ constexpr void beforeInlineCall() {
  PEMAP_AT_RUN_TIME(touchIfOtherCopies())
}

/// `p + i - 1` is `shifted(from(p) + i - 1)`, and `&p[i]` is
/// `shifted(&from(p)[i])`. In a template, `p` may turn out not to be a pointer.
template <class T> struct Shift {
  struct Element {
    __host__ __device__ constexpr Shift operator&() const { return shift; }
    Shift shift;
  };
  __host__ __device__ constexpr Shift operator+(ptrdiff_t by) const {
    return {origin, at + by};
  }
  __host__ __device__ constexpr Shift operator-(ptrdiff_t by) const {
    return {origin, at - by};
  }
  __host__ __device__ constexpr ptrdiff_t operator-(const T *other) const {
    return at - other;
  }
  __host__ __device__ constexpr Element operator[](ptrdiff_t by) const {
    return {*this + by};
  }
  friend __host__ __device__ constexpr Shift operator+(ptrdiff_t by,
                                                       Shift shift) {
    return shift + by;
  }
  T *origin, *at;
};
template <class T> __host__ __device__ constexpr Shift<T> from(T *pointer) {
  return {pointer, pointer};
}
template <class T> __host__ __device__ constexpr T &&from(T &&value) {
  return static_cast<T &&>(value);
}
template <class T> __host__ __device__ constexpr T *shifted(Shift<T> shift) {
  PEMAP_AT_RUN_TIME(if ((size_t)shift.at < (size_t)shift.origin)
                        noteShift(shift.origin, shift.at))
  return shift.at;
}
PEMAP_UNCHECKED_SIDE
template <class T> __host__ __device__ constexpr T shifted(T value) {
  return value;
}

template <class T> auto shiftedAtRunTime(T shift) { return shifted(shift); }

/// `--p` is `--Step(p).pointer`.
template <class T> struct Step {
  explicit Step(T &pointer) : pointer(pointer), before(address(pointer)) {}
  Step(const Step &) = delete;
  ~Step() {
    if (address(pointer) < before)
      noteShift((Pointer)before, (Pointer)address(pointer));
  }
  template <class U> static size_t address(U *value) { return (size_t)value; }
  template <class U> static size_t address(const U &) { return 0; }

  T &pointer;
  size_t before;
};

/// A pointer through which a library function reaches any part of an object.
template <class T>
__host__ __device__ constexpr T &&passes(Intent intent, T &&pointer) {
  PEMAP_AT_RUN_TIME(expect(intent, pointer))
  (void)intent;
  return static_cast<T &&>(pointer);
}
/// The same, where it may be the object's end.
template <class T>
__host__ __device__ constexpr T &&passesEnd(Intent intent, T &&pointer) {
  PEMAP_AT_RUN_TIME(expectAround(intent, pointer))
  (void)intent;
  return static_cast<T &&>(pointer);
}
/// The same, where the length is known.
template <class T>
__host__ __device__ constexpr T &&passes(Intent intent, size_t bytes,
                                         T &&pointer) {
  PEMAP_AT_RUN_TIME(expect(intent, pointer, 0, bytes))
  (void)intent, (void)bytes;
  return static_cast<T &&>(pointer);
}

PEMAP_UNCHECKED_SIDE
template <class Range>
__host__ __device__ constexpr auto beginOf(Range &range, int)
    -> std::decay_t<decltype(range.begin())> {
  return range.begin();
}
PEMAP_UNCHECKED_SIDE
template <class Range>
__host__ __device__ constexpr auto beginOf(Range &range, long) {
  if constexpr (std::is_array_v<Range>)
    return +range;
  else
    return begin(range);
}
PEMAP_UNCHECKED_SIDE
template <class Range>
__host__ __device__ constexpr auto endOf(Range &range, int)
    -> std::decay_t<decltype(range.end())> {
  return range.end();
}
PEMAP_UNCHECKED_SIDE
template <class Range>
__host__ __device__ constexpr auto endOf(Range &range, long) {
  if constexpr (std::is_array_v<Range>)
    return range + sizeof range / sizeof range[0];
  else
    return end(range);
}

/// What a loop over a range checks.
enum Checks : unsigned char {
  EachElement,
  /// The range's own bytes, when the loop starts.
  AtOnce,
  /// Whatever library code could reach, at each step.
  Viewed,
};

/// The range of a `for (x : range)`. No check is in `each`: the compiler may
/// evaluate that as a constant.
template <Checks checks, class Range> struct Elements {
  template <class Iterator> struct Cursor {
    PEMAP_UNCHECKED_SIDE
    __host__ __device__ constexpr decltype(auto) operator*() {
      if constexpr (std::is_lvalue_reference_v<decltype(*at)>)
        return reads(*at);
      else
        return *at;
    }
    PEMAP_UNCHECKED_SIDE
    __host__ __device__ constexpr void operator++() {
      if constexpr (checks == Viewed) {
        PEMAP_AT_RUN_TIME(touchEscaped())
      }
      ++at;
    }
    PEMAP_UNCHECKED_SIDE
    template <class End>
    __host__ __device__ constexpr bool operator!=(End &&end) {
      return at != end;
    }
    Iterator at;
  };
  PEMAP_UNCHECKED_SIDE
  __host__ __device__ constexpr auto begin() {
    if constexpr (checks == Viewed) {
      PEMAP_AT_RUN_TIME(touchEscaped())
    }
    if constexpr (checks == AtOnce)
      return beginOf(reads(range), 0);
    else
      return Cursor<decltype(beginOf(range, 0))>{beginOf(range, 0)};
  }
  PEMAP_UNCHECKED_SIDE
  __host__ __device__ constexpr auto end() { return endOf(range, 0); }
  Range range;
};
PEMAP_UNCHECKED_SIDE
template <Checks checks = EachElement, class Range>
__host__ __device__ constexpr Elements<checks, Range> each(Range &&range) {
  return {static_cast<Range &&>(range)};
}

/// Lives while a call runs that may reach code without these checks. `function`
/// is the callee's symbol, if known: it may be in another translated file.
class ForeignCall {
public:
  explicit ForeignCall(const char *function = nullptr) noexcept;
  ForeignCall(const ForeignCall &) = delete;
  ForeignCall &operator=(const ForeignCall &) = delete;
  ~ForeignCall();

private:
  bool wasForeign;
};

/// Lives in a function that launches, and that such code may call.
class Entry {
public:
  explicit Entry(bool isMain = false) noexcept;
  Entry(const Entry &) = delete;
  Entry &operator=(const Entry &) = delete;
  ~Entry();

private:
  bool wasForeign, isMain;
};

/// Around an argument that launches: the checks for the call and its other
/// arguments may have come first.
void settle(bool forForeignCall) noexcept;
template <class T> T &&settled(bool forForeignCall, T &&value) {
  settle(forForeignCall);
  return static_cast<T &&>(value);
}

/// Follows the declaration of an object whose destructor may lack checks.
struct Farewell {
  ~Farewell();
};

/// Before the program's own CUDA calls that observe the default stream.
void joinDefaultStream() noexcept;

enum Property : unsigned {
  Initialized = 0,
  /// Until the host writes it, the object has no value worth sending.
  Unset = 1,
  Zero = 2,
  /// No code without checks can know its address.
  Private = 4,
};

/// Makes an object known. `name` is null for an allocation.
void declare(const char *name, Pointer at, size_t bytes,
             unsigned properties) noexcept;
/// Before the object that starts here, if any, ends.
void retire(Pointer at) noexcept;
/// The file's functions with external linkage, by symbol.
void declareFunctions(std::initializer_list<const char *> symbols) noexcept;

/// Once for each translated file.
void declareSource(int programSources, bool hasExitCode) noexcept;

/// Follows the declaration of an annotated variable on the stack.
class Local {
public:
  Local(const char *name, Pointer at, size_t bytes, unsigned properties)
      : at(at) {
    declare(name, at, bytes, properties);
  }
  Local(const Local &) = delete;
  Local &operator=(const Local &) = delete;
  ~Local() { retire(at); }

private:
  Pointer at;
};

/// The same where a jump passes the declaration. It precedes the jump, and is
/// entered at the declaration and where the jump lands.
class PassedLocal {
public:
  PassedLocal() = default;
  PassedLocal(const PassedLocal &) = delete;
  PassedLocal &operator=(const PassedLocal &) = delete;
  ~PassedLocal() { retire(at); }

  void enter(const char *name, Pointer begin, size_t bytes,
             unsigned properties) {
    at = begin;
    declare(name, at, bytes, properties);
  }

private:
  Pointer at = nullptr;
};

// The C library's functions, which also tell of the allocation.
void *trackedMalloc(size_t bytes) noexcept;
void *trackedCalloc(size_t count, size_t bytes) noexcept;
void *trackedRealloc(void *old, size_t bytes) noexcept;
void *trackedAlignedAlloc(size_t alignment, size_t bytes) noexcept;
int trackedPosixMemalign(void **to, size_t alignment, size_t bytes) noexcept;

/// `New{properties}(new T[New::count(n)])`
class New {
public:
  explicit New(unsigned properties) : properties(properties) {}

  template <class T> static T count(T elements) {
    push(static_cast<size_t>(elements));
    return elements;
  }
  template <class T> T *operator()(T *made) const {
    return (*this)(made, pop());
  }
  template <class T> T *operator()(T *made, size_t elements) const {
    declare(nullptr, made, elements * sizeof(T), properties);
    return made;
  }

private:
  static void push(size_t elements) noexcept;
  static size_t pop() noexcept;
  unsigned properties;
};

template <class T> __host__ __device__ constexpr T &&frees(T &&pointer) {
  PEMAP_AT_RUN_TIME(retire(pointer))
  return static_cast<T &&>(pointer);
}
#undef PEMAP_AT_RUN_TIME

} // namespace pemap::host

#endif // PEMAP_HOST_CHECKS_H
