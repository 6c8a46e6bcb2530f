#include "Scratch.h"

#include "Scalars.h"
#include "pemap/Frontend/Survey.h"

#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace pemap {
namespace {

/// Scratch lives on a CPU thread's stack.
constexpr int64_t MaxScratchBytes = int64_t{1} << 20;
constexpr int64_t PointerBytes = sizeof(void *);

/// Whether the addresses in \p Pointers matter, beyond what they lead to and
/// how far they are apart.
bool showsAddress(ArrayRef<const Value *> Pointers) {
  using namespace PatternMatch;
  SmallSetVector<const Value *, 8> Derived(Pointers.begin(), Pointers.end());
  for (size_t Next = 0; Next < Derived.size(); ++Next)
    for (const User *U : Derived[Next]->users())
      if (isa<GetElementPtrInst, PHINode, SelectInst>(U))
        Derived.insert(U);
  const auto IsOwn = [&](const Value *Operand) {
    return Derived.contains(Operand) || isa<ConstantPointerNull>(Operand);
  };
  const auto IsDistance = [&](const User *U) {
    const Value *A = nullptr, *B = nullptr;
    return match(U, m_Sub(m_PtrToInt(m_Value(A)), m_PtrToInt(m_Value(B)))) &&
           Derived.contains(A) && Derived.contains(B);
  };
  return any_of(Derived, [&](const Value *V) {
    return any_of(V->users(), [&](const User *U) {
      return (isa<PtrToIntInst>(U) && !all_of(U->users(), IsDistance)) ||
             (isa<StoreInst>(U) && U->getOperand(0) == V) ||
             (isa<ICmpInst>(U) && !all_of(U->operand_values(), IsOwn));
    });
  });
}

/// The nest's load of the pointer that lies \p Bytes after \p Pointer's place.
const LoadInst *pointerAfter(const LoadInst &Pointer, int64_t Bytes) {
  for (const Instruction &I : *Pointer.getParent())
    if (const auto *Other = dyn_cast<LoadInst>(&I);
        Other && Other->getPointerOperand()->getPointerOffsetFrom(
                     Pointer.getPointerOperand(), I.getDataLayout()) == Bytes)
      return Other;
  return nullptr;
}

class Privatiser {
public:
  Privatiser(Model &M, Dependences &Tests, ArrayRef<const Access *> OneBase,
             Nest &Into, Guards &Needs)
      : M(M), Tests(Tests), OneBase(OneBase), Base(OneBase.front()->Base),
        Into(Into), Needs(Needs), Level(Into.Loops.size() - 1) {}

  /// An array variable, a struct, or a pointer's buffer.
  std::optional<Refusal> named(Capture &Scratch, const Refusal &Otherwise) {
    const clang::ASTContext &AST = M.Nest.Context.AST;
    const clang::QualType Type = Scratch.Variable->getType();
    if (showsAddress(M.Table[Base].Base) ||
        !Tests.isPrivate(OneBase, Level, Needs))
      return Otherwise;
    Scratch.KeepsLast = Type->isPointerType() ||
                        M.Nest.Variables[&Scratch - Into.Captures.data()].Live;
    if (Scratch.KeepsLast && !lastWritesAll())
      return hiddenLastValue(Otherwise);

    const std::optional<int64_t> Whole =
        Type->isPointerType() ? std::nullopt : constantSize(AST, Type);
    const int64_t Element =
        constantSize(AST, scratchElement(Scratch)).value_or(0);
    if (Type->isRecordType() &&
        (Element > MaxPrivateBytes || Scratch.Mode == Capture::Value))
      return Otherwise;
    // As when a base class reaches the members of a derived one.
    const auto IsOutside = [&](const Access *A) {
      return Whole && M.Table.isAffine(A->Offset) && !A->Points.is_empty() &&
             A->Points.is_disjoint(M.Table.between(0, A->Offset, *Whole - 1));
    };
    if (Element == 0 || any_of(OneBase, IsOutside))
      return Otherwise;
    if (Whole && *Whole <= MaxPrivateBytes) {
      Scratch.ScratchLength = std::to_string(*Whole / Element);
      Scratch.Mode = Scratch.KeepsLast ? Capture::Memory : Capture::Private;
      return std::nullopt;
    }
    const std::optional<Formula> Length = elementsReached(Element);
    if (!Length)
      return Otherwise;
    Scratch.ScratchLength = Length;
    return std::nullopt;
  }

  /// The buffer behind a member of an object that each iteration gets a copy
  /// of.
  std::optional<Refusal> held(const Refusal &Otherwise) {
    const std::optional<Place> From = M.Table.inputs().at(Base).From;
    if (!From || !From->Member || From->Member->Path.empty() ||
        !From->Member->Type->isPointerType())
      return Otherwise;
    const auto Holder = find_if(Into.Captures, [&](const Capture &C) {
      return copiedObject(C, M.Table.inputs()) == From->Base;
    });
    const int64_t Element =
        constantSize(M.Nest.Context.AST, From->Member->Type->getPointeeType())
            .value_or(0);
    if (Holder == Into.Captures.end() || Element == 0 ||
        M.Nest.Variables[Holder - Into.Captures.begin()].Promoted)
      return Otherwise;

    HeldScratch New{Base, "", *From->Member, std::nullopt};
    const auto &Start = *cast<LoadInst>(M.Table[Base].Base);
    SmallVector<const Value *> Pointers = {&Start};
    if (const clang::FieldDecl *Field = New.Start.Path.back().Field;
        Field && Field->getName() == "_M_start") {
      if (pointerAfter(Start, 2 * PointerBytes))
        return Otherwise;
      if (const LoadInst *End = pointerAfter(Start, PointerBytes)) {
        const Polynomial Address = M.Host.valueOf(End, false);
        const std::optional<SymbolId> Id = baseOf(Address, M.Table);
        if (!Id || leadsToAccess(*End))
          return Otherwise;
        New.End = M.Table.inputs().at(*Id).From->Member;
        Pointers.push_back(End);
        expectToUseWhole(*Id);
      }
    }
    if (showsAddress(Pointers) || !Tests.isPrivate(OneBase, Level, Needs))
      return Otherwise;
    if (!lastWritesAll())
      return hiddenLastValue(Otherwise);
    const std::optional<Formula> Length = elementsReached(Element);
    if (!Length)
      return Otherwise;
    New.Length = *Length;
    std::erase_if(Holder->Held,
                  [&](const HeldScratch &Old) { return Old.Base == Base; });
    Holder->Held.push_back(std::move(New));
    Holder->ScratchLength = "0";
    Holder->KeepsLast = true;
    return std::nullopt;
  }

private:
  static bool leadsToAccess(const Value &Pointer) {
    return any_of(Pointer.users(), [](const User *U) {
      return !isa<ICmpInst, PtrToIntInst>(U) &&
             !Outline::isProbe(*cast<Instruction>(U)) &&
             !(isa<PHINode>(U) && all_of(U->users(), [&](const User *Next) {
                 return Next == U || isa<ICmpInst>(Next) ||
                        Outline::isProbe(*cast<Instruction>(Next));
               }));
    });
  }

  /// One loop may go to the \p End of a vector, and another to a size that is
  /// meant to be the same.
  void expectToUseWhole(SymbolId End) {
    Symbols &Table = M.Table;
    const Polynomial Size = Polynomial::symbol(End) - Polynomial::symbol(Base);
    const SymbolId Byte = Table.add({Symbol::Derived});
    Set Unwritten = Table.between(0, Polynomial::symbol(Byte), Size - 1);
    bool ReadsWhole = false;
    for (const Access *A : OneBase) {
      if (!Table.isAffine(A->Offset))
        return;
      const bool GoesToEnd = is_contained(Table.symbolsOf(A->Points), End);
      ReadsWhole = ReadsWhole || (GoesToEnd && !A->Writes);
      if (!A->comesFromData(Table))
        Table.expectNoPointIn(A->Points.intersect(
            Table.nonNegative(A->Offset + A->Bytes - 1 - Size)));
      if (A->Writes && !ReadsWhole)
        Unwritten = Unwritten.subtract(Table.forget(
            A->Points.intersect(Table.between(
                A->Offset, Polynomial::symbol(Byte), A->Offset + A->Bytes - 1)),
            [&](SymbolId Id) { return Id != Byte && Table.varies(Id); }));
    }
    if (ReadsWhole)
      Table.expectNoPointIn(Unwritten);
  }

  bool lastWritesAll() {
    return none_of(Into.Loops,
                   [](const ParallelLoop &L) { return L.Ragged; }) &&
           Tests.writesAreUniform(OneBase, iterationsOf(M, Level), Level,
                                  Needs);
  }

  Refusal hiddenLastValue(const Refusal &Otherwise) const {
    return {Reason::HiddenLastValue, Otherwise.Where,
            rootOf(Base, M.Table).getNameAsString()};
  }

  /// How many elements of that size the accesses reach, if not too many.
  std::optional<Formula> elementsReached(int64_t Element) {
    const Polynomial Last = Polynomial::symbol(M.Table.add({Symbol::Derived}));
    Set Reached = M.Table.zero(Last);
    for (const Access *A : OneBase) {
      const auto Starts = M.Values.within({A->Points, A->Offset}, Integer(0),
                                          std::nullopt, A->Points);
      if (!Starts)
        return std::nullopt;
      unite(Needs, *Starts);
      Reached = Reached.unite(A->Points.intersect(
          M.Table.between(0, Last * Element, A->Offset + A->Bytes - 1)));
    }
    const std::optional<Range> Span =
        M.Table.range(Last, Reached, M.Table.everything());
    if (!Span ||
        Span->Count.constant().value_or(Integer(0)) * Element > MaxScratchBytes)
      return std::nullopt;
    if (!Span->Count.constant())
      unite(Needs, {Span->Count.str() +
                    " <= " + std::to_string(MaxScratchBytes / Element)});
    return Span->Count.str();
  }

  Model &M;
  Dependences &Tests;
  ArrayRef<const Access *> OneBase;
  InputId Base;
  Nest &Into;
  Guards &Needs;
  unsigned Level;
};

} // namespace

Capture *ownerOf(InputId Base, Nest &Facts, const Model &M) {
  const std::optional<Place> &From = M.Table.inputs().at(Base).From;
  for (auto [Own, Variable] : zip(Facts.Captures, M.Nest.Variables)) {
    const clang::QualType Type = Own.Variable->getType();
    if (!Own.Held.empty()
            ? any_of(Own.Held,
                     [&](const HeldScratch &S) { return S.Base == Base; })
        : Type->isArrayType() || Type->isRecordType()
            ? Own.Address == Base
            : Type->isPointerType() && Own.Mode == Capture::Value &&
                  !Variable.Promoted && From && From->Base == Own.Address)
      return &Own;
  }
  return nullptr;
}

clang::QualType scratchElement(const Capture &C) {
  const clang::QualType Type = C.Variable->getType();
  if (const clang::ArrayType *Array =
          C.Variable->getASTContext().getAsArrayType(Type))
    return Array->getElementType();
  return Type->isPointerType() ? Type->getPointeeType() : Type;
}

std::optional<Refusal> makePrivate(Model &M, Dependences &Tests,
                                   ArrayRef<const Access *> OneBase, Nest &Into,
                                   const Refusal &Otherwise, Guards &Needs) {
  if (all_of(OneBase, [](const Access *A) { return A->Writes; }))
    return Otherwise;
  Privatiser Own(M, Tests, OneBase, Into, Needs);
  Capture *Owner = ownerOf(OneBase.front()->Base, Into, M);
  return Owner && Owner->Held.empty() ? Own.named(*Owner, Otherwise)
                                      : Own.held(Otherwise);
}

} // namespace pemap
