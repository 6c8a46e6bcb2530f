#include "Accesses.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace pemap {
namespace {

constexpr size_t MaxAccesses = 2000;

class Collector {
public:
  explicit Collector(Model &M) : M(M) {}

  void visit(const Instruction &I) {
    const auto SizeOf = [&](Type *T) {
      return static_cast<int64_t>(I.getDataLayout().getTypeStoreSize(T));
    };
    Access Common{M.Nest.isFixed(&I) ? Access::Hoisted : Access::InLoop,
                  &I,
                  M.Nest.Context.Tags.sourceOf(I),
                  isa<StoreInst>(I),
                  0,
                  0,
                  0,
                  {},
                  M.Table.everything(),
                  true};
    if (const Value *Pointer = getLoadStorePointerOperand(&I)) {
      Common.Bytes = SizeOf(getLoadStoreType(&I));
      add(Common, Pointer);
    } else if (const auto *Block = dyn_cast<MemIntrinsic>(&I)) {
      if (const auto *Copy = dyn_cast<MemTransferInst>(Block))
        addBlock(Common, Copy->getRawSource(), *Block);
      Common.Writes = true;
      addBlock(Common, Block->getRawDest(), *Block);
    }
  }

  void visit(const Slot &S) {
    add({Access::OfSlot,
         nullptr,
         S.Uses.front(),
         true,
         0,
         0,
         *constantSize(M.Nest.Context.AST, S.Member.Type),
         {},
         M.Table.everything(),
         false},
        S.Address);
  }

  std::vector<Access> Accesses;
  std::optional<Refusal> Failure;

private:
  /// A block of variable length is an access to each of its bytes.
  void addBlock(Access Common, const Value *Pointer,
                const MemIntrinsic &Block) {
    if (const auto *Length = dyn_cast<ConstantInt>(Block.getLength())) {
      Common.Bytes = Length->getSExtValue();
      return add(Common, Pointer);
    }
    if (Outline::isLocal(Pointer))
      return;
    Common.Bytes = 1;
    Common.Offset = Polynomial::symbol(M.Table.add(
        {Symbol::Derived,
         M.Nest.get<LoopAnalysis>().getLoopFor(Block.getParent())}));
    for (const Piece &Length : M.Values.modular(Block.getLength())) {
      M.Values.require(Length.Needs);
      Common.Exact = Length.Exact;
      Common.Points = Length.When.intersect(
          M.Table.isAffine(Length.Value)
              ? M.Table.between(0, Common.Offset, Length.Value - 1)
              : M.Table.nonNegative(Common.Offset));
      add(Common, Pointer);
    }
  }

  void add(const Access &Common, const Value *Pointer) {
    if (Outline::isLocal(Pointer) || Failure)
      return;
    const bool InLoop = Common.Origin == Access::InLoop;
    const Domain Where =
        InLoop ? M.Values.domainOf(Common.Instruction->getParent())
               : Domain{M.Table.everything(), false};
    for (const Piece &Case : M.Values.modular(Pointer)) {
      Access A = Common;
      A.Points =
          A.Points.intersect(Where.Points).intersect(Case.When).coalesce();
      const std::optional<SymbolId> Base = baseOf(Case.Value, M.Table);
      const bool FromNull = !Case.Value.mentions([&](SymbolId Id) {
        return M.Table[Id].Base || M.Table[Id].Kind == Symbol::Unknown;
      });
      if (FromNull || A.Points.is_empty() || (Base && M.Table.varies(*Base)))
        continue;
      if (!Base || Accesses.size() == MaxAccesses) {
        Failure = Base ? Refusal{Reason::TooLarge, {}, "memory accesses"}
                       : Refusal{Reason::UnknownPointer, locate(A),
                                 A.Source ? describe(A, M) : "a pointer"};
        return;
      }
      M.Values.require(Case.Needs);
      A.Base = *Base;
      A.Offset += M.Values.recombine(Case.Value - Polynomial::symbol(*Base));
      A.Strides = Case.Strides;
      A.Exact = A.Exact && Where.Exact && Case.Exact;
      confine(A);
      Accesses.push_back(std::move(A));
    }
  }

  /// What is not known exactly still stays inside its variable.
  void confine(Access &A) {
    const Input &Base = M.Table.inputs().at(A.Base);
    if (A.Exact || Base.Kind != Input::Address || !M.Table.isAffine(A.Offset))
      return;
    const clang::QualType Type = Base.Variable->getMostRecentDecl()->getType();
    const auto *Record = Type->getAsRecordDecl();
    if (const std::optional<int64_t> Size =
            constantSize(M.Nest.Context.AST, Type);
        Size && !(Record && Record->hasFlexibleArrayMember()))
      A.Points =
          A.Points.intersect(M.Table.between(0, A.Offset, *Size - A.Bytes));
  }

  Model &M;
};

} // namespace

std::optional<SymbolId> baseOf(const Polynomial &Address,
                               const Symbols &Table) {
  const Polynomial Bases =
      Address.termsWith([&](SymbolId Id) { return Table[Id].Base != nullptr; });
  if (Bases.terms().size() != 1)
    return std::nullopt;
  const auto &[Product, Coefficient] = *Bases.terms().begin();
  if (Product.size() != 1 || Coefficient != 1)
    return std::nullopt;
  return Product.front();
}

std::variant<std::vector<Access>, Refusal> collectAccesses(Model &M) {
  Collector All(M);
  for (const BasicBlock *Block :
       ReversePostOrderTraversal<Function *>(M.Nest.Function))
    for (const Instruction &I : *Block)
      All.visit(I);
  for (const Slot &S : M.Nest.Slots)
    if (!S.Variable)
      All.visit(S);
  if (All.Failure)
    return *All.Failure;
  return std::move(All.Accesses);
}

std::string describe(const Access &A, const Model &M) {
  if (A.Source)
    return sourceText(A.Source, M.Nest.Context.AST);
  const Input *Base = &M.Table.inputs().at(A.Base);
  while (Base->From)
    Base = &M.Table.inputs().at(Base->From->Base);
  return Base->Variable->getNameAsString();
}

clang::SourceLocation locate(const Access &A) {
  return A.Source ? A.Source->IgnoreParens()->getBeginLoc()
                  : clang::SourceLocation();
}

} // namespace pemap
