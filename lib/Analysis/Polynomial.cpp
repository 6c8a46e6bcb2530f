#include "pemap/Analysis/Polynomial.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <algorithm>

namespace pemap {

Polynomial::Polynomial(const Integer &Coefficient, Monomial Product) {
  if (Coefficient != 0)
    Sum.emplace(std::move(Product), Coefficient);
}

std::optional<Integer> Polynomial::constant() const {
  if (Sum.empty())
    return Integer(0);
  if (Sum.begin()->first.empty())
    return Sum.begin()->second;
  return std::nullopt;
}

bool Polynomial::mentions(llvm::function_ref<bool(SymbolId)> Test) const {
  return llvm::any_of(
      Sum, [&](const auto &Term) { return llvm::any_of(Term.first, Test); });
}

Polynomial
Polynomial::termsWith(llvm::function_ref<bool(SymbolId)> Test) const {
  Polynomial Selected;
  for (const auto &Term : Sum)
    if (llvm::any_of(Term.first, Test))
      Selected.Sum.insert(Term);
  return Selected;
}

Polynomial Polynomial::coefficient(SymbolId Id) const {
  return termsWith([&](SymbolId Other) { return Other == Id; })
      .substitute(Id, 1);
}

Polynomial Polynomial::substitute(SymbolId Id, const Polynomial &Value) const {
  Polynomial Result;
  for (const auto &[Product, Coefficient] : Sum) {
    Polynomial Term(Coefficient);
    for (const SymbolId Factor : Product)
      Term = Term * (Factor == Id ? Value : symbol(Factor));
    Result += Term;
  }
  return Result;
}

Polynomial Polynomial::rename(llvm::function_ref<SymbolId(SymbolId)> To) const {
  Polynomial Result;
  for (const auto &[Product, Coefficient] : Sum) {
    Monomial Renamed;
    llvm::transform(Product, std::back_inserter(Renamed), To);
    llvm::sort(Renamed);
    Result += {Coefficient, Renamed};
  }
  return Result;
}

Integer Polynomial::content() const {
  Integer Divisor(0);
  for (const auto &Term : Sum)
    Divisor = gcd(Divisor, abs(Term.second));
  return Divisor;
}

Polynomial Polynomial::dividedBy(const Integer &Divisor) const {
  Polynomial Result = *this;
  for (auto &Term : Result.Sum)
    Term.second /= Divisor;
  return Result;
}

Polynomial Polynomial::primitive() const {
  return isZero() ? *this
                  : dividedBy(Sum.begin()->second < 0 ? -content() : content());
}

Polynomial
Polynomial::takeMultiples(const Polynomial &Divisor,
                          llvm::function_ref<bool(const Monomial &)> IsWanted) {
  const auto &[Leading, Scale] = *Divisor.Sum.begin();
  Polynomial Quotient;
  // Each step removes one term and changes only later ones.
  for (auto Term = Sum.begin(); Term != Sum.end();) {
    const Monomial Product = Term->first;
    Monomial Rest;
    std::ranges::set_difference(Product, Leading, std::back_inserter(Rest));
    if (Rest.size() + Leading.size() == Product.size() &&
        Term->second % Scale == 0 && IsWanted(Rest)) {
      const Polynomial Step(Term->second / Scale, Rest);
      Quotient += Step;
      *this += -(Step * Divisor);
    }
    Term = Sum.upper_bound(Product);
  }
  return Quotient;
}

Polynomial &Polynomial::operator+=(const Polynomial &Other) {
  for (const auto &[Product, Coefficient] : Other.Sum)
    if ((Sum[Product] += Coefficient) == 0)
      Sum.erase(Product);
  return *this;
}

Polynomial operator*(const Polynomial &A, const Polynomial &B) {
  Polynomial Result;
  for (const auto &[Left, LeftScale] : A.Sum)
    for (const auto &[Right, RightScale] : B.Sum) {
      Monomial Product;
      std::ranges::merge(Left, Right, std::back_inserter(Product));
      Result += {LeftScale * RightScale, Product};
    }
  return Result;
}

std::string Polynomial::str() const {
  std::string Text;
  for (const auto &[Product, Coefficient] : Sum) {
    if (!Text.empty())
      Text += Coefficient < 0 ? " - " : " + ";
    else if (Coefficient < 0)
      Text += "-";
    const char *Separator = "";
    if (Product.empty() || abs(Coefficient) != 1) {
      Text += literal(abs(Coefficient));
      Separator = " * ";
    }
    for (const SymbolId Factor : Product) {
      Text += Separator + ("$" + std::to_string(Factor));
      Separator = " * ";
    }
  }
  return Text.empty() ? "0" : Text;
}

std::string decimal(const Integer &Value) {
  std::string Text;
  llvm::raw_string_ostream Out(Text);
  Value.print(Out);
  return Text;
}

std::string literal(const Integer &Value) {
  if (abs(Value) <= INT64_MAX)
    return decimal(Value);
  const Integer Word(int64_t{1} << 32);
  return "(pemap::Index(" + literal(Value / Word) + ") * " + decimal(Word) +
         " + " + decimal(Value % Word) + ")";
}

} // namespace pemap
