#ifndef PEMAP_ANALYSIS_POLYNOMIAL_H
#define PEMAP_ANALYSIS_POLYNOMIAL_H

#include "llvm/ADT/DynamicAPInt.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace pemap {

using SymbolId = unsigned;
using Integer = llvm::DynamicAPInt;

/// A product of symbols, sorted; empty for 1.
using Monomial = std::vector<SymbolId>;

/// A sum of monomials with exact integer coefficients.
class Polynomial {
public:
  /// Higher degrees first, so that the first term is the leading one.
  struct Order {
    bool operator()(const Monomial &A, const Monomial &B) const {
      return A.size() != B.size() ? A.size() > B.size() : A < B;
    }
  };
  using Terms = std::map<Monomial, Integer, Order>;

  Polynomial(int64_t Constant = 0) : Polynomial(Integer(Constant)) {}
  Polynomial(const Integer &Coefficient, Monomial Product = {});
  static Polynomial symbol(SymbolId Id) { return {Integer(1), {Id}}; }

  const Terms &terms() const { return Sum; }
  bool isZero() const { return Sum.empty(); }
  std::optional<Integer> constant() const;
  bool mentions(llvm::function_ref<bool(SymbolId)> Test) const;

  /// The terms that have a symbol for which \p Test holds.
  Polynomial termsWith(llvm::function_ref<bool(SymbolId)> Test) const;
  /// What \p Id, which must not occur squared, is multiplied by.
  Polynomial coefficient(SymbolId Id) const;
  Polynomial substitute(SymbolId Id, const Polynomial &Value) const;
  Polynomial rename(llvm::function_ref<SymbolId(SymbolId)> To) const;

  /// The greatest common divisor of the coefficients; 0 for zero.
  Integer content() const;
  /// \p Divisor must divide content().
  Polynomial dividedBy(const Integer &Divisor) const;
  /// With content 1 and a positive leading coefficient.
  Polynomial primitive() const;

  /// Takes from this the multiples of \p Divisor by monomials that
  /// \p IsWanted accepts, and returns their quotient.
  Polynomial takeMultiples(const Polynomial &Divisor,
                           llvm::function_ref<bool(const Monomial &)> IsWanted);

  /// As a formula, with "$7" for symbol 7.
  std::string str() const;

  Polynomial &operator+=(const Polynomial &Other);
  friend Polynomial operator+(Polynomial A, const Polynomial &B) {
    return A += B;
  }
  friend Polynomial operator*(const Polynomial &A, const Polynomial &B);
  friend Polynomial operator-(const Polynomial &A) { return A * -1; }
  friend Polynomial operator-(const Polynomial &A, const Polynomial &B) {
    return A + -B;
  }
  bool operator==(const Polynomial &Other) const { return Sum == Other.Sum; }

private:
  Terms Sum;
};

std::string decimal(const Integer &Value);

/// A C++ expression for \p Value, even if no literal can hold it.
std::string literal(const Integer &Value);

} // namespace pemap

#endif // PEMAP_ANALYSIS_POLYNOMIAL_H
