#include "RowLengths.h"

#include "pemap/Analysis/Layout.h"

using namespace llvm;

namespace pemap {
namespace {

/// A shorter constant stride may be a step between windows that overlap.
constexpr int ShortestFlatRow = 16;

/// The bytes of each row that \p Element is declared to lie in.
SmallVector<Integer> declaredRows(const clang::Expr *Element,
                                  const clang::ASTContext &AST) {
  using namespace clang;
  SmallVector<Integer> Rows;
  while (Element) {
    Element = Element->IgnoreParenImpCasts();
    if (Element->getType()->isArrayType() && isa<ArraySubscriptExpr>(Element))
      if (const auto Bytes = constantSize(AST, Element->getType()))
        Rows.emplace_back(*Bytes);
    const auto *Member = dyn_cast<MemberExpr>(Element);
    const auto *Subscript = dyn_cast<ArraySubscriptExpr>(Element);
    Element = Member ? Member->getBase()
                     : (Subscript ? Subscript->getBase() : nullptr);
  }
  return Rows;
}

/// A loop that goes "i += length" is meant to stay within each such block, as
/// the butterflies of a Fourier transform do.
void expectToFitBlock(const Access &Write, ArrayRef<Access> All, Model &M) {
  Symbols &Table = M.Table;
  const Loop *L =
      M.Nest.get<LoopAnalysis>().getLoopFor(Write.Instruction->getParent());
  for (L = L ? L->getParentLoop() : nullptr; L; L = L->getParentLoop()) {
    const auto Stepped = M.Values.shapeOf(L).Variable;
    if (!Stepped || !Table.isAffine(Write.Offset))
      continue;
    const Polynomial Scale = Write.Offset.coefficient(Stepped->Distance);
    const Polynomial Length = Stepped->Step * Scale * Stepped->Direction;
    if (Scale.constant().value_or(Integer(0)) <= 0 || Length.isZero())
      continue;
    for (const Access &Other : All)
      if (Other.Writes && Other.Base == Write.Base &&
          Table.varyingPart(Other.Offset) == Table.varyingPart(Write.Offset))
        Table.expectNoPointIn(Write.Points.intersect(Table.nonNegative(
            Write.Offset.substitute(Stepped->Distance, 0) -
            (Other.Offset - Table.varyingPart(Other.Offset)) - Length)));
  }
}

} // namespace

void expectLoopsToFitRows(ArrayRef<Access> All, Model &M) {
  for (const Access &A : All) {
    if (A.Writes && A.Origin == Access::InLoop && !A.comesFromData(M.Table))
      expectToFitBlock(A, All, M);
    std::map<SymbolId, Integer> Steps;
    for (const auto &[Product, Coefficient] : A.Offset.terms())
      if (Product.size() == 1 && M.Table[Product[0]].Kind == Symbol::Counter)
        Steps[Product[0]] = abs(Coefficient);
    if (Steps.empty() || !A.Exact)
      continue;

    const SmallVector<Integer> Declared =
        declaredRows(A.Source, M.Nest.Context.AST);
    // Nobody stores into a flattened row only to overwrite it from the next.
    const bool OnlyStores =
        A.Writes && none_of(All, [&](const Access &Read) {
          return !Read.Writes && Read.Base == A.Base && Read.Offset == A.Offset;
        });
    for (const auto &[Counter, Step] : Steps) {
      SmallVector<Integer> Rows = Declared;
      for (const Integer &Row : make_second_range(Steps))
        if (OnlyStores && Row >= Step * ShortestFlatRow)
          Rows.push_back(Row);
      erase_if(Rows, [&](const Integer &Row) { return Row <= Step; });
      if (!Rows.empty())
        M.Table.expectNoPointIn(A.Points.intersect(M.Table.nonNegative(
            Polynomial::symbol(Counter) * Step - *min_element(Rows))));
    }
  }
}

} // namespace pemap
