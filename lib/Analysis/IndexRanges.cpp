// Bounds for subscripts that come from data. The launcher scans an index array
// for its least and greatest element, and follows a subscript that is computed
// from real numbers by interval arithmetic.
#include "Footprints.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

#include <numeric>

using namespace llvm;

namespace pemap {
namespace {
constexpr const char *AnyNumber = "pemap::Interval()";
constexpr unsigned MaxDepth = 12;

Formula rounded(const Formula &Exact, const Value &Result) {
  return Exact + (Result.getType()->isFloatTy() ? ".rounded<float>()"
                                                : ".rounded<double>()");
}

/// A pointer's distance from its array: Offset plus a multiple of Stride.
struct Lattice {
  int64_t Offset = 0, Stride = 0;

  Lattice(const Value *Pointer, const Value *Array, const DataLayout &Layout) {
    SmallMapVector<Value *, APInt, 4> Indices;
    APInt Constant(64, 0);
    for (const GEPOperator *Step = nullptr;
         Pointer != Array && (Step = dyn_cast<GEPOperator>(Pointer)) &&
         Step->collectOffset(Layout, 64, Indices, Constant);)
      Pointer = Step->getPointerOperand();
    Offset = Constant.getSExtValue();
    Stride = Pointer == Array ? 0 : 1;
    for (const APInt &Scale : make_second_range(Indices))
      Stride = std::gcd(Stride, Scale.getSExtValue());
  }

  /// Whether \p Other may be from \p Low to \p High bytes after this.
  bool mayPrecede(const Lattice &Other, int64_t Low, int64_t High) const {
    const int64_t Period = std::gcd(Stride, Other.Stride),
                  Distance = Other.Offset - Offset;
    return Period == 0 ? Low <= Distance && Distance <= High
                       : mod(Distance - Low, Period) <= High - Low;
  }

  /// Whether \p Other is always a multiple of \p Period bytes away.
  bool isInStep(const Lattice &Other, int64_t Period) const {
    return Period != 0 &&
           std::gcd(std::gcd(Stride, Other.Stride), Other.Offset - Offset) %
                   Period ==
               0;
  }
};
} // namespace

/// The accesses of \p Loads, if they all read what was there before the nest.
std::vector<const Access *>
Footprints::unchangedReads(ArrayRef<const LoadInst *> Loads) {
  const LoopInfo &Loops = M.Nest.get<LoopAnalysis>();
  std::vector<const Access *> Reads;
  for (const auto &OneBase : make_second_range(ByBase))
    for (const Access *Read : OneBase) {
      if (!is_contained(Loads, Read->Instruction))
        continue;
      // An iteration may go on to overwrite its own index.
      const auto ComesTooSoon = [&](const Access *Write) {
        return Write->Writes &&
               !(Write->Instruction &&
                 M.Values.areDifferentMembers(*Read->Instruction,
                                              *Write->Instruction)) &&
               (Write < Read || Write->Origin != Access::InLoop ||
                Context.Updates.contains(Write) ||
                Loops.getLoopDepth(Read->Instruction->getParent()) >
                    Context.IndependentDepth);
      };
      if (any_of(OneBase, ComesTooSoon) || !coverOf(*Read))
        return {};
      Reads.push_back(Read);
    }
  const auto IsSeen = [&](const LoadInst *Load) {
    SmallVector<const Value *> Objects;
    getUnderlyingObjects(Load->getPointerOperand(), Objects, nullptr, 0);
    return hostCanCompute(*Load) && !Load->getType()->isPointerTy() &&
           none_of(Objects, IsaPred<AllocaInst, GlobalVariable>) &&
           any_of(Reads, [&](const Access *Read) {
             return Read->Instruction == Load;
           });
  };
  if (!all_of(Loads, IsSeen))
    return {};
  std::vector<const Access *> Needed;
  for (const Access *Read : Reads)
    if (none_of(Needed, [&](const Access *Earlier) {
          return Earlier->Base == Read->Base &&
                 Earlier->Offset == Read->Offset && Read->Rows.empty() &&
                 Read->Points.is_subset(Earlier->Points);
        }))
      Needed.push_back(Read);
  return Needed;
}

Formula Footprints::scan(const Access &Read, bool Signed) {
  const clang::QualType Type =
      M.Nest.Context.AST.getIntTypeForBitwidth(Read.Bytes * 8, Signed);
  const auto Known = find_if(Scans, [&](const auto &Earlier) {
    return Earlier.second == &Read &&
           M.Table.inputs().at(Earlier.first).Type == Type;
  });
  const InputId Id =
      Known != Scans.end()
          ? Known->first
          : M.Table.addInput(
                {.Kind = Input::Values, .Type = Type, .Source = Read.Base});
  if (Known == Scans.end())
    Scans.emplace_back(Id, &Read);
  return Polynomial::symbol(Id).str();
}

std::optional<Refusal> Footprints::requireRising(const Access &Read,
                                                 bool Signed) {
  if (!coverOf(Read))
    return Refusal{Reason::UnknownExtent, locate(Read), describe(Read, M)};
  const Formula Values = scan(Read, Signed);
  M.Table.input(Scans.back().first).Rising = true;
  M.Values.require({Values + ".low <= " + Values + ".high"});
  return std::nullopt;
}

Formula Footprints::intervalOfCall(const CallInst &Call, unsigned Depth) {
  const auto Operand = [&](unsigned N) {
    return interval(Call.getArgOperand(N), Depth + 1);
  };
  switch (Call.getIntrinsicID()) {
  case Intrinsic::fmuladd:
  case Intrinsic::fma:
    return rounded(
        "(" + rounded("(" + Operand(0) + " * " + Operand(1) + ")", Call) +
            " + " + Operand(2) + ")",
        Call);
  case Intrinsic::floor:
    return Operand(0) + ".floor()";
  case Intrinsic::ceil:
    return Operand(0) + ".ceil()";
  case Intrinsic::round:
  case Intrinsic::rint:
  case Intrinsic::nearbyint:
    return Operand(0) + ".nearest()";
  case Intrinsic::sqrt:
    return rounded(Operand(0) + ".sqrt()", Call);
  case Intrinsic::fabs:
    return Operand(0) + ".magnitude()";
  case Intrinsic::minnum:
    return Operand(0) + ".least(" + Operand(1) + ")";
  case Intrinsic::maxnum:
    return Operand(0) + ".greatest(" + Operand(1) + ")";
  case Intrinsic::sin:
  case Intrinsic::cos:
    return "pemap::Interval(-1, 1)";
  default:
    return AnyNumber;
  }
}

Formula Footprints::interval(const Value *Real, unsigned Depth) {
  const auto *I = dyn_cast<Instruction>(Real);
  if (Depth > MaxDepth ||
      !(Real->getType()->isFloatTy() || Real->getType()->isDoubleTy()))
    return AnyNumber;
  if (M.Nest.isFixed(Real))
    return "pemap::Interval(" + M.Host.real(Real) + ")";
  if (!I)
    return AnyNumber;
  const auto Operand = [&](unsigned N) {
    return interval(I->getOperand(N), Depth + 1);
  };
  const auto Rounded = [&](const Formula &Exact) { return rounded(Exact, *I); };
  SmallVector<Formula> Cases;
  switch (I->getOpcode()) {
  case Instruction::FAdd:
    return Rounded("(" + Operand(0) + " + " + Operand(1) + ")");
  case Instruction::FSub:
    return Rounded("(" + Operand(0) + " - " + Operand(1) + ")");
  case Instruction::FMul:
    return Rounded("(" + Operand(0) + " * " + Operand(1) + ")");
  case Instruction::FDiv:
    return Rounded("(" + Operand(0) + " / " + Operand(1) + ")");
  case Instruction::FNeg:
    return "(-" + Operand(0) + ")";
  case Instruction::FPExt:
  case Instruction::FPTrunc:
    return Rounded(Operand(0));
  case Instruction::Call:
    return intervalOfCall(cast<CallInst>(*I), Depth);
  case Instruction::SIToFP:
  case Instruction::UIToFP:
    for (const Piece &Case :
         M.Values.exact(I->getOperand(0), isa<SIToFPInst>(I), I->getParent())) {
      const std::optional<Range> Span =
          M.Table.isAffine(Case.Value) && Case.Needs.empty()
              ? range(Case.Value, Case.When.intersect(
                                      M.Values.domainOf(I->getParent()).Points))
              : std::nullopt;
      Cases.push_back(Span ? Rounded("pemap::Interval(double(" +
                                     Span->Low.str() + "), double(" +
                                     Span->High.str() + "))")
                           : AnyNumber);
    }
    break;
  case Instruction::Load:
    for (const Access *Read : unchangedReads(cast<LoadInst>(I)))
      Cases.push_back(Formula(I->getType()->isFloatTy()
                                  ? "pemap::Interval::of<float>("
                                  : "pemap::Interval::of<double>(") +
                      scan(*Read, true) + ", " + scan(*Read, false) + ")");
    break;
  case Instruction::Select:
    Cases = {Operand(1), Operand(2)};
    break;
  case Instruction::PHI:
    if (!M.Nest.get<LoopAnalysis>().isLoopHeader(I->getParent()))
      transform(seq(I->getNumOperands()), std::back_inserter(Cases), Operand);
    break;
  default:
    break;
  }
  return Cases.empty()       ? AnyNumber
         : Cases.size() == 1 ? Cases.front()
                             : "(" + join(Cases, " | ") + ")";
}

/// As a pemap::Values.
std::optional<Formula> Footprints::valuesOf(const Pieces &Cases,
                                            const Set &Points, bool MayScan) {
  std::optional<Formula> All;
  for (const Piece &Case : Cases) {
    Set Where = Points.intersect(Case.When);
    if (MayScan)
      Where = withIndexRanges(Where, varyingIn(Case.Value));
    std::optional<Range> Span = M.Table.bounds(Case.Value, Case.Strides, Where);
    if (!Span && MayScan)
      Span = M.Table.bounds(Case.Value, Case.Strides,
                            withIndexRanges(Where, M.Table.symbolsOf(Where)));
    if (!Span)
      return std::nullopt;
    M.Values.require(Case.Needs);
    const Formula Own =
        "pemap::Values{" + Span->Low.str() + ", " + Span->High.str() + "}";
    All = All ? "pemap::either(" + *All + ", " + Own + ")" : Own;
  }
  return All;
}

/// For a variable of a search, such as an end of a bisection: its start, and
/// all that it is set to while each such variable only rises, or only falls.
std::optional<Formula>
Footprints::valuesInSearch(const PHINode &Phi, bool Signed, const Set &Points) {
  const Loop &L = *M.Nest.get<LoopAnalysis>().getLoopFor(Phi.getParent());
  if (!L.isLoopSimplifyForm())
    return std::nullopt;
  const auto Incoming = [&](const PHINode &Own, const BasicBlock *From) {
    return M.Values.exact(Own.getIncomingValueForBlock(From), Signed, From);
  };
  Set Repeats = M.Values.domainOf(L.getLoopLatch()).Points;
  for (const PHINode &Other : L.getHeader()->phis()) {
    if (!Other.getType()->isIntegerTy() || M.Nest.Inductions.contains(&Other))
      continue;
    const Pieces Now = M.Values.exact(&Other, Signed, L.getHeader());
    const Pieces Start = Incoming(Other, L.getLoopPreheader()),
                 Next = Incoming(Other, L.getLoopLatch());
    for (const int Direction : {1, -1})
      if (Now.size() == 1 && Start.size() == 1 &&
          M.Table.isAffine(Start[0].Value) &&
          all_of(Next, [&](const Piece &Case) {
            return Case.Needs.empty() && M.Table.isAffine(Case.Value) &&
                   Repeats.intersect(Case.When).is_subset(M.Table.nonNegative(
                       (Case.Value - Now[0].Value) * Direction));
          }))
        Repeats = Repeats.intersect(Start[0].When)
                      .intersect(M.Table.nonNegative(
                          (Now[0].Value - Start[0].Value) * Direction));
  }
  Pieces Changes = Incoming(Phi, L.getLoopLatch());
  const Pieces Now = M.Values.exact(&Phi, Signed, L.getHeader());
  erase_if(Changes, [&](const Piece &Case) {
    return Now.size() == 1 && Case.Value == Now[0].Value;
  });
  const Set Outside = M.Table.forget(
      Points, [&](SymbolId Id) { return L.contains(M.Table[Id].Scope); });
  const std::optional<Formula> First =
      valuesOf(Incoming(Phi, L.getLoopPreheader()), Outside);
  std::optional<Formula> Later = valuesOf(Changes, Repeats, /*MayScan=*/false);
  if (!Later) {
    // The limits may come from data, as the ends of two rows that are merged.
    std::vector<SymbolId> Limits = M.Table.symbolsOf(Repeats);
    erase_if(Limits,
             [&](SymbolId Id) { return L.contains(M.Table[Id].Scope); });
    Later =
        valuesOf(Changes, withIndexRanges(Repeats, Limits), /*MayScan=*/false);
  }
  return First && Later
             ? std::optional("pemap::either(" + *First + ", " + *Later + ")")
             : std::nullopt;
}

/// An iteration's own array, such as its nearest neighbours so far, holds only
/// what was put into it.
std::optional<Formula> Footprints::valuesInScratch(const LoadInst &Load,
                                                   bool Signed) {
  const Value *Array = getUnderlyingObject(Load.getPointerOperand(), 0);
  if (!isa<AllocaInst>(Array) && none_of(Context.Private, [&](InputId Base) {
        return M.Table[Base].Base == Array;
      }))
    return std::nullopt;
  const DataLayout &Layout = Load.getDataLayout();
  const auto PlaceOf = [&](const Value *Pointer) {
    return Lattice(Pointer, Array, Layout);
  };
  const auto SizeOf = [&](const Value &V) {
    return static_cast<int64_t>(Layout.getTypeStoreSize(V.getType()));
  };
  const Lattice Read = PlaceOf(Load.getPointerOperand());
  // It stands for this member of every element.
  const auto IsElement = [&](const LoadInst *Other) {
    return Other->getType() == Load.getType() && Read.Stride >= SizeOf(Load) &&
           Read.isInStep(PlaceOf(Other->getPointerOperand()), Read.Stride);
  };
  std::optional<Formula> All;
  const auto Add = [&](const Formula &Own) {
    All = All ? "pemap::either(" + *All + ", " + Own + ")" : Own;
  };
  for (const Instruction &I : instructions(*M.Nest.Function)) {
    const auto *Store = dyn_cast<StoreInst>(&I);
    if (!Store && !isa<MemIntrinsic>(I))
      continue;
    SmallVector<const Value *> Targets;
    getUnderlyingObjects(I.getOperand(Store ? 1 : 0), Targets, nullptr, 0);
    if (any_of(Targets, [](const Value *Target) {
          const auto *Held = dyn_cast<LoadInst>(Target);
          return Held && Outline::isLocal(Held->getPointerOperand());
        }))
      return std::nullopt;
    const Lattice Written = PlaceOf(I.getOperand(Store ? 1 : 0));
    if (!is_contained(Targets, Array) ||
        (Store && !Read.mayPrecede(Written, 1 - SizeOf(*I.getOperand(0)),
                                   SizeOf(Load) - 1)))
      continue;
    if (const auto *Fill = dyn_cast<MemSetInst>(&I)) {
      const auto *Byte = dyn_cast<ConstantInt>(Fill->getValue());
      if (!Byte || !(Byte->isZero() || (Signed && Byte->isMinusOne())))
        return std::nullopt;
      Add(Byte->isZero() ? "pemap::Values{0, 0}" : "pemap::Values{-1, -1}");
    } else if (!Store) {
      if (Read.Stride < SizeOf(Load) ||
          !Written.isInStep(PlaceOf(cast<MemTransferInst>(I).getRawSource()),
                            Read.Stride))
        return std::nullopt;
    } else {
      if (Store->getValueOperand()->getType() != Load.getType() ||
          std::min(Store->getAlign(), Load.getAlign()).value() <
              static_cast<uint64_t>(SizeOf(Load)))
        return std::nullopt;
      Pieces Cases =
          M.Values.exact(Store->getValueOperand(), Signed, I.getParent());
      erase_if(Cases, [&](const Piece &Case) {
        return Case.Value.mentions([&](SymbolId Id) {
          const Symbol &Moved = M.Table[Id];
          return Case.Value == Polynomial::symbol(Id) && !Moved.Loads.empty() &&
                 all_of(Moved.Loads, IsElement);
        });
      });
      const std::optional<Formula> Own =
          valuesOf(Cases, M.Values.domainOf(I.getParent()).Points);
      if (Own)
        Add(*Own);
      else if (!Cases.empty())
        return std::nullopt;
    }
  }
  return All;
}

std::optional<Formula> Footprints::valuesOf(const Symbol &Own,
                                            const Set &Points) {
  std::optional<Formula> All;
  for (const Access *Read : unchangedReads(Own.Loads))
    All = All ? "pemap::either(" + *All + ", " + scan(*Read, Own.Signed) + ")"
              : scan(*Read, Own.Signed);
  if (!All && Own.Loads.size() == 1 && !Own.Base)
    return valuesInScratch(*Own.Loads.front(), Own.Signed);
  const Instruction *I = Own.Operation;
  if (!I || I->getType()->getIntegerBitWidth() > 64)
    return All;

  if (const auto *Phi = dyn_cast<PHINode>(I);
      Phi && M.Nest.get<LoopAnalysis>().isLoopHeader(Phi->getParent()))
    return valuesInSearch(*Phi, Own.Signed, Points);
  const auto *Call = dyn_cast<IntrinsicInst>(I);
  const bool Rounds =
      Call && is_contained({Intrinsic::lrint, Intrinsic::llrint,
                            Intrinsic::lround, Intrinsic::llround},
                           Call->getIntrinsicID());
  if (isa<FPToSIInst, FPToUIInst>(I) || Rounds) {
    const Formula Reals =
        interval(I->getOperand(0), 0) + (Rounds ? ".nearest()" : "");
    const bool IsClamped = StringRef(Reals).contains(".least(") &&
                           StringRef(Reals).contains(".greatest(");
    if (StringRef(Reals).contains(AnyNumber) && !IsClamped)
      return std::nullopt;
    return Reals + ".truncated()";
  }
  const Set Where = Points.intersect(M.Values.domainOf(I->getParent()).Points);
  const auto Operand = [&](unsigned N, bool Signed) {
    return valuesOf(M.Values.exact(I->getOperand(N), Signed, I->getParent()),
                    Where);
  };
  const auto Binary = [&](const char *Function,
                          bool Signed) -> std::optional<Formula> {
    const std::optional<Formula> Left = Operand(0, Signed),
                                 Right = Operand(1, Signed);
    return Left && Right
               ? std::optional(Function + ("(" + *Left + ", " + *Right + ")"))
               : std::nullopt;
  };
  const Pieces Wrapping = M.Values.modular(I);
  const bool WasFollowed = none_of(Wrapping, [&](const Piece &Case) {
    return Case.Value.mentions(
        [&](SymbolId Id) { return M.Table[Id].Operation == I; });
  });
  if (WasFollowed)
    All = valuesOf(Wrapping, Where);
  else if (I->getOpcode() == Instruction::Mul)
    All = Binary("pemap::products", Own.Signed);
  else if (I->getOpcode() == Instruction::SDiv ||
           I->getOpcode() == Instruction::UDiv)
    All = Binary("pemap::quotients", I->getOpcode() == Instruction::SDiv);
  else if (I->getOpcode() == Instruction::AShr ||
           I->getOpcode() == Instruction::LShr)
    All = Binary("pemap::shifted", I->getOpcode() == Instruction::AShr);
  const auto [Low, High] =
      limitsOf(I->getType()->getIntegerBitWidth(), Own.Signed);
  return All ? std::optional("pemap::wrapped(" + *All + ", " + literal(Low) +
                             ", " + literal(High) + ")")
             : All;
}

std::optional<Range> Footprints::rangeOfIndex(SymbolId Id, const Set &Points) {
  if (!Pending.insert(Id).second)
    return std::nullopt;
  const std::optional<Formula> Values = valuesOf(Symbol(M.Table[Id]), Points);
  Pending.erase(Id);
  if (!Values)
    return std::nullopt;
  return Range{Polynomial::symbol(M.Table.computed(*Values + ".low")),
               Polynomial::symbol(M.Table.computed(*Values + ".high")), 0};
}

Set Footprints::withIndexRanges(Set Points, ArrayRef<SymbolId> Ids) {
  const Set Original = Points;
  for (const SymbolId Id : Ids)
    if (const std::optional<Range> Values = rangeOfIndex(Id, Original)) {
      const Polynomial Own = Polynomial::symbol(Id);
      // The range is within the limits of the index's type, so those can go.
      if (!M.Table[Id].Loads.empty())
        Points = Points.gist(M.Values.limitsOfLoad(Id));
      Points =
          Points.intersect(M.Table.between(Values->Low, Own, Values->High));
    }
  return Points;
}

} // namespace pemap
