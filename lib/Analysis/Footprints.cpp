#include "Footprints.h"

using namespace llvm;

namespace pemap {
namespace {

/// A box in bytes.
struct Block {
  struct Extent {
    Polynomial Count, Stride;
    std::optional<Polynomial> FirstIteration;
  };
  const Access *From;
  bool Exact;
  Polynomial Offset;
  std::vector<Extent> Extents = {};
};

class BlockBuilder {
public:
  BlockBuilder(Symbols &Table, const FootprintContext &Context)
      : Table(Table), Context(Context) {}

  std::optional<Block> build(const Access &Original) {
    Access Loose = Original;
    Loose.Points = Table.loosened(Original.Points);
    Loose.Exact = Original.Exact && Loose.Points.get() == Original.Points.get();
    std::optional<Block> Covering = tightest(Loose);
    if (!Covering)
      Covering = tightest(Original);
    if (Covering)
      Covering->From = &Original;
    return Covering;
  }

private:
  std::optional<Block> tightest(const Access &A) {
    const Polynomial Varying = Table.varyingPart(A.Offset);
    std::vector<SymbolId> Used;
    for (const Monomial &Product : make_first_range(Varying.terms()))
      for (const SymbolId Id : Product)
        if (Table.varies(Id))
          unite(Used, {Id});
    sort(Used);
    std::vector<Dimension> BySymbol;
    for (const SymbolId Id : Used)
      BySymbol.push_back({Varying.coefficient(Id), Polynomial::symbol(Id)});
    if (isProduct(A, Used))
      return cover(A, BySymbol);

    // A triangle or a skewed range is tighter when taken row by row.
    std::vector<Dimension> ByStride = Table.split(Varying, A.Strides);
    erase_if(ByStride, [](const Dimension &D) { return D.Index.isZero(); });
    for (auto &[Stride, Index] : ByStride) {
      Stride = Stride * Index.content();
      Index = Index.dividedBy(Index.content());
    }
    std::optional<Block> Wide = cover(A, ByStride);
    if (Wide)
      Wide->Exact = false;
    return Wide;
  }

  /// Whether the symbols in \p Used range independently of each other.
  bool isProduct(const Access &A, ArrayRef<SymbolId> Used) {
    const Set Points = Table.forget(A.Points, [&](SymbolId Id) {
      return Table.varies(Id) && !is_contained(Used, Id);
    });
    Set Product = Context.Running.intersect(Table.inputsOf(Points));
    for (const SymbolId Id : Used) {
      const Set Alone = Table.forget(Points, [&](SymbolId Other) {
        return Table.varies(Other) && Other != Id;
      });
      // No holes: whatever lies between two values is a value.
      const Polynomial Own = Polynomial::symbol(Id);
      const auto Reaches = [&](int Direction) {
        return Table.forget(
            Table.other(Alone).intersect(
                Table.nonNegative((Table.other(Own) - Own) * Direction)),
            [](SymbolId Twin) { return !Symbols::isFirst(Twin); });
      };
      Product = Product.intersect(Reaches(1)).intersect(Reaches(-1));
    }
    return Product.is_subset(Points);
  }

  std::optional<Block> cover(const Access &A,
                             std::vector<Dimension> Dimensions) {
    Block Result{&A, A.Exact, A.Offset - Table.varyingPart(A.Offset)};
    // A single place still needs a count, to say whether it is touched at all.
    if (Dimensions.empty())
      Dimensions.push_back({0, 0});
    for (const auto &[Stride, Index] : Dimensions) {
      const std::optional<Range> Span =
          Table.range(Index, A.Points, Context.Running);
      if (!Span)
        return std::nullopt;
      Result.Offset += Stride * Span->Low;
      const bool Follows =
          Context.Slowest && Index == Polynomial::symbol(*Context.Slowest);
      if (Span->Count != 1 || Follows)
        Result.Extents.push_back(
            {Span->Count, Stride,
             Follows ? std::optional(Span->Low) : std::nullopt});
    }
    return Result;
  }

  Symbols &Table;
  const FootprintContext &Context;
};

} // namespace

std::variant<Array, Refusal> footprintOf(Model &M,
                                         ArrayRef<const Access *> OneBase,
                                         const FootprintContext &Context) {
  BlockBuilder Builder(M.Table, Context);
  std::vector<Block> Blocks;
  Integer Unit(0);
  for (const Access *A : OneBase) {
    std::optional<Block> Covering = Builder.build(*A);
    if (!Covering)
      return Refusal{Reason::UnknownExtent, locate(*A), describe(*A, M)};
    Unit = gcd(gcd(Unit, Integer(A->Bytes)), Covering->Offset.content());
    for (const Block::Extent &Extent : Covering->Extents)
      Unit = gcd(Unit, Extent.Stride.content());
    Blocks.push_back(std::move(*Covering));
  }

  Array Result{OneBase.front()->Base, static_cast<int64_t>(Unit), {}, {}};
  for (const Block &B : Blocks) {
    const bool OnHost = B.From->Origin == Access::OfSlot;
    Box New{B.From->Writes,
            !B.Exact,
            OnHost,
            Context.Speculative.contains(B.From->Instruction),
            {},
            {}};
    for (const Block::Extent &Extent : B.Extents)
      New.Extents.push_back(
          {Extent.Count.str(), Extent.Stride.dividedBy(Unit).str(),
           Extent.FirstIteration ? std::optional(Extent.FirstIteration->str())
                                 : std::nullopt});
    if (B.From->Bytes != Unit)
      New.Extents.push_back({decimal(B.From->Bytes / Unit), "1", std::nullopt});
    auto Alike = find_if(Result.Boxes, [&](const Box &Old) {
      return std::tie(Old.Writes, Old.Maybe, Old.Captured, Old.Speculative,
                      Old.Extents) == std::tie(New.Writes, New.Maybe,
                                               New.Captured, New.Speculative,
                                               New.Extents);
    });
    Box &Into =
        Alike != Result.Boxes.end() ? *Alike : Result.Boxes.emplace_back(New);
    unite(Into.Offsets, {B.Offset.dividedBy(Unit).str()});
  }
  return Result;
}

} // namespace pemap
