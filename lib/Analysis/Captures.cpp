#include "Captures.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace pemap {
namespace {

/// Kernel parameters share 4 KB.
constexpr int64_t MaxCopyBytes = 256, MaxCopiedBytes = 2048;

/// The pointers that the nest loads from the object at \p Base.
SmallVector<InputId> pointersIn(const Symbols &Table, InputId Base) {
  SmallVector<InputId> Pointers;
  for (const auto &[Id, In] : Table.inputs())
    if (In.From && In.From->Base == Base && In.Type->isPointerType())
      Pointers.push_back(Id);
  return Pointers;
}

/// Whether a copy of the \p Type at \p Base can stand in for it.
bool canCopy(Model &M, InputId Base, clang::QualType Type,
             const AccessesByBase &ByBase, int64_t &Budget) {
  const std::optional<int64_t> Size = constantSize(M.Nest.Context.AST, Type);
  bool Written = false;
  if (!Size || Type->isArrayType() ||
      !isAccessedInPlace(*M.Table[Base].Base, Written) || Written ||
      (Type->isRecordType() && *Size > std::min(MaxCopyBytes, Budget)))
    return false;
  const auto IsInside = [&](const Access *A) {
    const std::optional<Integer> Offset = A->Offset.constant();
    return Offset && *Offset >= 0 && *Offset + A->Bytes <= *Size;
  };
  const auto HasName = [&](InputId Pointer) {
    return M.Table.inputs().at(Pointer).From->Member.has_value();
  };
  if (!all_of(ByBase.lookup(Base), IsInside) ||
      !all_of(pointersIn(M.Table, Base), HasName))
    return false;
  Budget -= *Size;
  return true;
}

/// Whether two loads give the start and the end of one vector in a table, whose
/// rows the kernel finds in no other way.
bool areOneVector(Model &M, const Value &Begin, const Value &End,
                  ArrayRef<Access> Accesses, const Nest &Result) {
  const auto *Start = find_if(Accesses, [&](const Access &A) {
    return A.Instruction == &Begin && A.StartsVector;
  });
  const Pieces From = M.Values.modular(getLoadStorePointerOperand(&Begin));
  const Pieces To = M.Values.modular(getLoadStorePointerOperand(&End));
  return Start != Accesses.end() && From.size() == 1 && To.size() == 1 &&
         To[0].Value - From[0].Value == static_cast<int64_t>(sizeof(void *)) &&
         none_of(Result.Arrays, [&](const Array &A) {
           const std::optional<Place> &Holder =
               M.Table.inputs().at(A.Base).From;
           return Holder && Holder->Base == Start->Base;
         });
}

/// Whether \p End can be translated with the array at \p Begin, as the end of a
/// vector can, so that their distance stays the same on the device.
bool moveTogether(Model &M, const Value &Begin, const Value &End,
                  ArrayRef<Access> Accesses, Nest &Result,
                  SmallVectorImpl<InputId> &Unmoved) {
  if (!isa<LoadInst>(Begin) || !isa<LoadInst>(End) ||
      M.Nest.isFixed(&Begin) != M.Nest.isFixed(&End))
    return false;
  const Pieces Last = M.Values.modular(&End);
  const std::optional<SymbolId> Own =
      Last.size() == 1 ? baseOf(Last[0].Value, M.Table) : std::nullopt;
  if (!Own)
    return false;
  if (!M.Nest.isFixed(&Begin) && areOneVector(M, Begin, End, Accesses, Result))
    return true;
  if (!M.Nest.isFixed(&Begin))
    return any_of(Accesses,
                  [&](const Access &A) {
                    return distanceToRowEnd(M, A, *Own).has_value();
                  }) &&
           any_of(Result.Arrays, [](const Array &A) {
             return any_of(A.Boxes, [](const Box &B) {
               return !B.Rows.empty() && B.Rows.back().EndDistance;
             });
           });

  const std::optional<SymbolId> Base =
      baseOf(M.Host.valueOf(&Begin, false), M.Table);
  const auto Partner =
      find_if(Result.Arrays, [&](const Array &A) { return A.Base == Base; });
  const bool IsBound = any_of(Result.Arrays, [&](const Array &A) {
    return A.Base == *Own ||
           (A.Base != Base && is_contained(A.Companions, *Own));
  });
  if (IsBound || !Base)
    return false;
  // Two pointers that are never followed both keep their values.
  if (Partner == Result.Arrays.end()) {
    Unmoved.append({*Own, *Base});
    return none_of(Result.Arrays, [&](const Array &A) {
      return is_contained(A.Companions, *Base);
    });
  }
  const InputId Holder = M.Table.inputs().at(*Own).From->Base;
  if (is_contained(Unmoved, *Own) ||
      none_of(Result.Captures, [&](const Capture &C) {
        return copiedObject(C, M.Table.inputs()) == Holder;
      }))
    return false;
  unite(Partner->Companions, {*Own});
  return true;
}

} // namespace

std::optional<InputId> copiedObject(const Capture &C,
                                    const std::map<InputId, Input> &Inputs) {
  if (C.Mode == Capture::Value)
    return C.Address;
  if (C.Mode == Capture::Fields)
    for (const auto &[Id, In] : Inputs)
      if (In.From && In.From->Base == C.Address && In.Type->isPointerType())
        return Id;
  return std::nullopt;
}

std::vector<Capture> chooseCaptures(Model &M, AccessesByBase &ByBase) {
  // Every pointer that the nest follows is an input by now.
  std::vector<Capture> Captures;
  int64_t Budget = MaxCopiedBytes;
  for (const auto [Position, Variable] : enumerate(M.Nest.Variables)) {
    const clang::QualType Type = Variable.Declaration->getType();
    const InputId Address = M.Host.addressOf(Position);
    Capture New{Variable.Declaration, Address, Capture::Memory,
                Variable.Escapes};
    const bool HasPlaces = any_of(ByBase.lookup(Address), [](const Access *A) {
      return A->Origin == Access::OfSlot;
    });
    if (Variable.Promoted ||
        (!HasPlaces && canCopy(M, Address, Type, ByBase, Budget))) {
      New.Mode = Capture::Value;
      ByBase.erase(Address);
      const SmallVector<InputId> Loaded = pointersIn(M.Table, Address);
      if (!Variable.Promoted && Type->isPointerType() && Loaded.size() == 1 &&
          ByBase.contains(Loaded[0]) &&
          canCopy(M, Loaded[0], Type->getPointeeType(), ByBase, Budget)) {
        New.Mode = Capture::Fields;
        New.Mapped = M.Nest.SurelyMapped.count(M.Table[Loaded[0]].Base);
      }
    }
    Captures.push_back(New);
  }
  return Captures;
}

void addHostAccesses(Model &M, Nest &Result) {
  for (const Capture &C : Result.Captures) {
    if (C.Mode == Capture::Fields) {
      const InputId Pointer = pointersIn(M.Table, C.Address).front();
      for (Array &A : Result.Arrays)
        for (Box &B : A.Boxes)
          B.Captured = B.Captured || A.Base == Pointer;
    }
    if (!C.Escapes || C.Mode == Capture::Memory)
      continue;
    const bool Writes = C.Mode == Capture::Private ||
                        any_of(Result.Scalars, [&](const Scalar &S) {
                          return S.Variable == C.Variable;
                        });
    Result.Arrays.push_back(
        {C.Address,
         *constantSize(M.Nest.Context.AST, C.Variable->getType()),
         {{.Does = Writes ? Box::Writes : Box::Reads, .Captured = true}},
         {}});
  }
}

std::optional<Refusal> findAddressUse(Model &M,
                                      ArrayRef<const Instruction *> Skipped,
                                      ArrayRef<Access> Accesses, Nest &Result) {
  SmallSetVector<const Value *, 32> OnDevice;
  bool KeepsPointers = false;
  for (const Instruction &I : instructions(*M.Nest.Function)) {
    if (I.isTerminator() || I.mayWriteToMemory())
      OnDevice.insert(&I);
    const auto *Store = dyn_cast<StoreInst>(&I);
    KeepsPointers =
        KeepsPointers ||
        (Store && Store->getValueOperand()->getType()->isPointerTy());
  }
  for (size_t Next = 0; Next < OnDevice.size(); ++Next)
    if (const auto *I = dyn_cast<Instruction>(OnDevice[Next]);
        I && !is_contained(Skipped, I))
      OnDevice.insert_range(I->operand_values());

  const auto Objects = [](const Value *Pointer) {
    SmallVector<const Value *> All;
    getUnderlyingObjects(Pointer, All, nullptr, 0);
    erase_if(All, IsaPred<ConstantPointerNull, UndefValue>);
    return All;
  };
  SmallVector<InputId> Unmoved;
  const auto InOneArray = [&](const Value *A, const Value *B) {
    SmallVector<const Value *> All = Objects(A);
    append_range(All, Objects(B));
    if (isa<ConstantPointerNull>(A) || isa<ConstantPointerNull>(B) ||
        all_equal(All))
      return true;
    return All.size() == 2 &&
           (moveTogether(M, *All[0], *All[1], Accesses, Result, Unmoved) ||
            moveTogether(M, *All[1], *All[0], Accesses, Result, Unmoved));
  };
  const auto DependsOnAddress = [&](const Value *V) {
    if (const auto *Compare = dyn_cast<ICmpInst>(V))
      return Compare->getOperand(0)->getType()->isPointerTy() &&
             !is_contained(Skipped, Compare) &&
             !InOneArray(Compare->getOperand(0), Compare->getOperand(1));
    if (const auto *Store = dyn_cast<StoreInst>(V))
      return Store->getValueOperand()->getType()->isPointerTy() &&
             !Objects(Store->getValueOperand()).empty() &&
             !Outline::isLocal(Store->getPointerOperand());
    if (const auto *Copy = dyn_cast<MemTransferInst>(V)) {
      const auto HoldsPointers = [&](const Value *Object) {
        if (!M.Nest.isFixed(Object))
          return KeepsPointers || (isa<LoadInst>(Object) &&
                                   any_of(Accesses, [](const Access &A) {
                                     return A.Rows.size() > 1;
                                   }));
        const auto Base = baseOf(M.Host.valueOf(Object, false), M.Table);
        return Base && (!pointersIn(M.Table, *Base).empty() ||
                        any_of(make_second_range(M.Table.inputs()),
                               [&](const Input &In) {
                                 return In.Kind == Input::Rows &&
                                        In.Source == Base;
                               }));
      };
      return !Outline::isLocal(Copy->getRawDest()) &&
             any_of(Objects(Copy->getRawSource()), HoldsPointers);
    }
    return isa<PtrToIntInst>(V) &&
           any_of(V->users(), [&](const User *Difference) {
             const Value *A = nullptr, *B = nullptr;
             using namespace PatternMatch;
             return OnDevice.contains(Difference) &&
                    !(match(Difference, m_Sub(m_PtrToInt(m_Value(A)),
                                              m_PtrToInt(m_Value(B)))) &&
                      InOneArray(A, B));
           });
  };
  const auto *Found = find_if(OnDevice, DependsOnAddress);
  if (Found == OnDevice.end())
    return std::nullopt;
  const clang::Expr *Source =
      M.Nest.Context.Tags.sourceOf(*cast<Instruction>(*Found));
  return Refusal{Reason::HostAddress,
                 Source ? Source->getBeginLoc() : clang::SourceLocation()};
}

} // namespace pemap
