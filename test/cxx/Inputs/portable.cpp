// The emulator calls the host's library, so the GPU's own formulas are compared
// with that here.
#include <pemap/complex.h>

#include <cstdio>
#include <initializer_list>

using Complex = pemap::Complex<double>;

static int failures = 0;

static void check(const char *name, Complex z, Complex got, Complex wanted) {
  using pemap::detail::isFinite, pemap::detail::isInfinite;
  const double size = fmax(fabs(wanted.real), fabs(wanted.imag));
  const double error =
      fmax(fabs(got.real - wanted.real), fabs(got.imag - wanted.imag));
  if (isFinite(wanted)
          ? isFinite(got) && error <= 1e-13 * size + 1e-300
          : !isFinite(got) && isInfinite(got) == isInfinite(wanted))
    return;
  std::printf("%s(%g, %g) is (%g, %g), not (%g, %g)\n", name, z.real, z.imag,
              got.real, got.imag, wanted.real, wanted.imag);
  ++failures;
}

int main() {
  namespace host = pemap::builtin;
  namespace gpu = pemap::portable;
  const double parts[] = {0,     -0.0,   0.6,    -0.8,     1,         709.9,
                          3e200, -1e308, 1e-200, INFINITY, -INFINITY, NAN};
  for (const double real : parts)
    for (const double imag : parts) {
      const Complex z = {real, imag};
      check("cexp", z, gpu::cexp(z), host::cexp(z));
      check("clog", z, gpu::clog(z), host::clog(z));
      check("csqrt", z, gpu::csqrt(z), host::csqrt(z));
      for (const Complex other : {Complex{0, 0}, {0.5, -2}, {4e107, 1e107}}) {
        check("dividend", z, gpu::quotient(z, other), z / other);
        check("divisor", z, gpu::quotient(other, z), other / z);
      }
    }
  return failures != 0;
}
