// Any choice of strides is sound, because a guard checks that they separate the
// subscripts. The choice only decides whether that guard will hold.
#include "Shapes.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace llvm;

namespace pemap {
namespace {

/// A smaller constant factor is a step within a row, or a member's offset.
constexpr int64_t SmallFactor = 4;

Integer nearestQuotient(const Integer &Value, const Integer &Divisor) {
  return floorDiv(Value * 2 + Divisor, Divisor * 2);
}

/// Takes from \p Offset what it has of \p Stride.
Polynomial takeSubscript(Polynomial &Offset, const Polynomial &Stride,
                         const Symbols &Table) {
  const std::optional<Integer> Constant = Stride.constant();
  if (!Constant)
    return Offset.takeMultiples(Stride, [&](const Monomial &Product) {
      return Product.size() <= 1 ||
             none_of(Product, [&](SymbolId Id) { return Table.varies(Id); });
    });
  Polynomial Subscript;
  for (const auto &[Product, Coefficient] : Offset.terms())
    Subscript += Polynomial(nearestQuotient(Coefficient, *Constant), Product);
  Offset += -(Subscript * Stride);
  return Subscript;
}

/// The largest first, and 1 last.
std::vector<Polynomial> stridesOf(ArrayRef<Position *> All,
                                  const Symbols &Table) {
  std::vector<Polynomial> Strides;
  std::set<Integer> Factors;
  for (const Position *Own : All)
    for (const Dimension &D : Table.split(Own->Offset, Own->Strides))
      if (!D.Stride.constant())
        unite(Strides, {D.Stride});
      else
        for (const Polynomial Varying = Table.varyingPart(D.Index);
             const Integer &Factor : make_second_range(Varying.terms()))
          Factors.insert(abs(Factor));
  sort(Strides, [](const Polynomial &A, const Polynomial &B) {
    return std::pair(A.terms().begin()->first.size(), A.str()) >
           std::pair(B.terms().begin()->first.size(), B.str());
  });
  const auto Symbolic = static_cast<ptrdiff_t>(Strides.size());
  Integer Largest(1);
  for (const Integer &Factor : Factors)
    if (Factor > Largest * SmallFactor)
      Strides.insert(Strides.begin() + Symbolic, Largest = Factor);
  Strides.emplace_back(1);
  return Strides;
}

/// Division may have put a row's length in the row or in the column.
void carry(Position &Own, size_t Column, const Polynomial &Length,
           Symbols &Table) {
  const Set Typical = Table.typical(Own.Points);
  for (const int Carry : {0, -1, 1}) {
    const Polynomial Moved = Own.Subscripts[Column] + Length * Carry;
    if (Typical.is_subset(Table.inputsOf(
            Own.Points.subtract(Table.between(0, Moved, Length - 1)))))
      continue;
    Own.Subscripts[Column] = Moved;
    Own.Subscripts[Column - 1] += -Carry;
    return;
  }
}

/// The difference between the greatest and the least subscript.
std::optional<Polynomial> reachOf(ArrayRef<Position *> All, size_t Index,
                                  bool IsLast, Symbols &Table) {
  const SymbolId Value = Table.add({Symbol::Derived});
  Set Values = Table.nothing();
  for (const Position *Own : All) {
    const Polynomial &Low = Own->Subscripts[Index];
    Values = Values.unite(Table.forget(
        Own->Points.intersect(
            Table.between(Low, Polynomial::symbol(Value),
                          IsLast ? Low + (Own->Length - 1) : Low)),
        [&](SymbolId Id) { return Id != Value && Table.varies(Id); }));
  }
  const Set Hull =
      isl::manage(isl_set_remove_divs(Values.release())).coalesce();
  const std::optional<Range> Span =
      Table.range(Polynomial::symbol(Value), Hull, Table.inputsOf(Hull));
  return Span ? std::optional(Span->High - Span->Low) : std::nullopt;
}

} // namespace

std::optional<unsigned> findShape(MutableArrayRef<Position> All, Symbols &Table,
                                  Guards &Needs) {
  SmallVector<Position *> Known;
  for (Position &Own : All)
    if (!Table.comesFromData(Own.Offset))
      Known.push_back(&Own);
  std::vector<Polynomial> Strides = stridesOf(Known, Table);
  for (Position *Own : Known) {
    Polynomial Rest = Own->Offset;
    for (const Polynomial &Stride : Strides)
      if (!Table.isAffine(
              Own->Subscripts.emplace_back(takeSubscript(Rest, Stride, Table))))
        return std::nullopt;
  }
  if (Strides.size() == 1)
    return 1;

  for (auto [Index, Stride] : enumerate(drop_end(Strides))) {
    Integer Common(0);
    for (const Position *Own : Known)
      Common = gcd(Common, Own->Subscripts[Index].content());
    if (Common <= 1)
      continue;
    Stride = Stride * Common;
    for (Position *Own : Known)
      Own->Subscripts[Index] = Own->Subscripts[Index].dividedBy(Common);
  }
  for (size_t Column = Strides.size() - 1; Column > 0; --Column) {
    Polynomial Rest = Strides[Column - 1];
    const Polynomial Length = Rest.takeMultiples(
        Strides[Column], [](const Monomial &) { return true; });
    for (Position *Own : Known)
      if (Rest.isZero() && Own->Subscripts[Column] != 0)
        carry(*Own, Column, Length, Table);
  }
  SmallVector<Formula> Terms;
  for (const auto [Index, Stride] : enumerate(Strides)) {
    const std::optional<Polynomial> Reach =
        reachOf(Known, Index, Index + 1 == Strides.size(), Table);
    if (!Reach)
      return std::nullopt;
    Terms.push_back("{" + Stride.str() + ", " + Reach->str() + "}");
  }
  unite(Needs, {"pemap::separated({" + join(Terms, ", ") + "})"});
  return Strides.size();
}

} // namespace pemap
