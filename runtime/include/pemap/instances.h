// Numbers the instantiations of a template in a way that the translator can
// repeat, so that one edited text calls the right launcher in each. If the two
// disagree, no launcher is chosen and the user's loop runs.
// It includes nothing, because it comes before the user's feature-test macros.
#ifndef PEMAP_INSTANCES_H
#define PEMAP_INSTANCES_H

#pragma GCC system_header

namespace pemap_instances {

using Number = unsigned long long;

constexpr Number mix(Number sofar, Number next) {
  const Number spread =
      (sofar ^ (sofar >> 29) ^ 0x9e3779b97f4a7c15ULL) * 0xbf58476d1ce4e5b9ULL;
  return (spread ^ (spread >> 32) ^ next) * 0x94d049bb133111ebULL;
}

template <class... Rest> constexpr Number mixAll(Number sofar, Rest... rest) {
  ((sofar = mix(sofar, static_cast<Number>(rest))), ...);
  return sofar;
}

constexpr Number ofName(const char *name, __SIZE_TYPE__ length) {
  Number number = 0;
  for (__SIZE_TYPE__ at = 0; at < length; ++at)
    number = mix(number, static_cast<unsigned char>(name[at]));
  return number;
}

/// Of the name that ends "... T = outer::Name<arguments>]". Compilers differ on
/// the scope and the arguments.
constexpr Number ofLastName(const char *text, int length) {
  int end = length - 1;
  for (int depth = 0; end > 0 && (depth > 0 || text[end - 1] == '>'); --end)
    depth += (text[end - 1] == '>') - (text[end - 1] == '<');
  int begin = end;
  while (begin > 0 && text[begin - 1] != ' ' && text[begin - 1] != ':')
    --begin;
  return ofName(text + begin, end - begin);
}

template <class T> constexpr unsigned long long ofClass() {
  return ofLastName(__PRETTY_FUNCTION__, sizeof(__PRETTY_FUNCTION__) - 1);
}

// A closure's number is the result of a friend that tagged() defines.
template <class F> struct Closure {
  friend constexpr auto tagOf(Closure);
};
template <Number Tag, class F> struct Tagged {
  friend constexpr auto tagOf(Closure<F>) { return Tag; }
  using Type = F;
};
template <Number Tag, class F>
constexpr typename Tagged<Tag, F>::Type tagged(F &&closure) {
  return static_cast<F &&>(closure);
}

template <class T, class = decltype(tagOf(Closure<T>{}))>
constexpr Number ofTagOrClass(int /*preferred*/) {
  return tagOf(Closure<T>{});
}
template <class T> constexpr Number ofTagOrClass(...) { return ofClass<T>(); }

template <Number N> struct Is {
  static constexpr Number value = N;
};
/// Stands for a template argument that is a number.
template <auto N> using Value = Is<static_cast<Number>(N)> (*)();

template <class T> struct Key : Is<ofTagOrClass<T>(0)> {};
template <Number N> struct Key<Is<N> (*)()> : Is<N> {};
template <class T> struct Key<T *> : Is<mix('*', Key<T>::value)> {};
template <class T> struct Key<T &> : Is<mix('&', Key<T>::value)> {};
template <class T> struct Key<T &&> : Is<mix('r', Key<T>::value)> {};
template <class T> struct Key<const T> : Is<mix('c', Key<T>::value)> {};
template <class T, __SIZE_TYPE__ N>
struct Key<T[N]> : Is<mix(N, Key<T>::value)> {};
template <class T, __SIZE_TYPE__ N>
struct Key<const T[N]> : Is<mix('c', Key<T[N]>::value)> {};
template <template <class...> class C, class... T>
struct Key<C<T...>> : Is<mixAll(ofClass<C<T...>>(), Key<T>::value...)> {};
template <template <auto...> class C, auto N, auto... M>
struct Key<C<N, M...>> : Is<mixAll(ofClass<C<N, M...>>(), N, M...)> {};
template <template <class, auto...> class C, class T, auto N, auto... M>
struct Key<C<T, N, M...>>
    : Is<mixAll(ofClass<C<T, N, M...>>(), Key<T>::value, N, M...)> {};

#define PEMAP_KEY(Type)                                                        \
  template <> struct Key<Type> : Is<ofName(#Type, sizeof(#Type) - 1)> {};
PEMAP_KEY(bool)
PEMAP_KEY(char)
PEMAP_KEY(signed char)
PEMAP_KEY(unsigned char)
PEMAP_KEY(short)
PEMAP_KEY(unsigned short)
PEMAP_KEY(int)
PEMAP_KEY(unsigned int)
PEMAP_KEY(long)
PEMAP_KEY(unsigned long)
PEMAP_KEY(long long)
PEMAP_KEY(unsigned long long)
PEMAP_KEY(float)
PEMAP_KEY(double)
PEMAP_KEY(long double)
#undef PEMAP_KEY

template <class... T> constexpr Number key = mixAll(0, Key<T>::value...);

} // namespace pemap_instances

#endif // PEMAP_INSTANCES_H
