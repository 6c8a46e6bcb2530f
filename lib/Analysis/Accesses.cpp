#include "Accesses.h"

#include "VectorRows.h"
#include "pemap/Frontend/Cxx.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace pemap {
namespace {

constexpr size_t MaxAccesses = 2000;
/// As in T ***.
constexpr unsigned MaxTables = 3;

/// Whether \p E is an element of a std::array, or of a member that cannot stand
/// for a longer array.
bool isInBoundedMember(const clang::Expr &E) {
  using namespace clang;
  if (const auto *Call = dyn_cast<CXXOperatorCallExpr>(E.IgnoreParens())) {
    const CXXRecordDecl *Class =
        Call->getArg(0)->getType()->getAsCXXRecordDecl();
    return Class && Class->isInStdNamespace() && Class->getName() == "array";
  }
  const auto *Element = dyn_cast<ArraySubscriptExpr>(E.IgnoreParens());
  const auto *Member =
      Element ? dyn_cast<MemberExpr>(Element->getBase()->IgnoreParenImpCasts())
              : nullptr;
  const auto *Field =
      Member ? dyn_cast<FieldDecl>(Member->getMemberDecl()) : nullptr;
  // An element of an array has a neighbour where a longer member would go on.
  return Field && Field->getType()->isConstantArrayType() &&
         (Field->getFieldIndex() + 1 != Field->getParent()->getNumFields() ||
          (!Member->isArrow() &&
           isa<ArraySubscriptExpr, CXXOperatorCallExpr>(
               Member->getBase()->IgnoreParenImpCasts()) &&
           Field->getASTContext()
                   .getAsConstantArrayType(Field->getType())
                   ->getZExtSize() > 1));
}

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
    Access Here = Common;
    Here.Points = Here.Points.intersect(Where.Points);
    Here.Exact = Here.Exact && Where.Exact;
    for (Access &A : resolve(Here, Pointer, 0)) {
      if (Accesses.size() == MaxAccesses)
        Failure = Refusal{Reason::TooLarge, {}, "memory accesses"};
      if (Failure)
        return;
      confine(A);
      Accesses.push_back(std::move(A));
    }
  }

  /// The cases of \p Common at \p Pointer, through \p Depth tables so far.
  std::vector<Access> resolve(const Access &Common, const Value *Pointer,
                              unsigned Depth) {
    std::vector<Access> Cases;
    for (const Piece &Case : M.Values.modular(Pointer)) {
      Access A = Common;
      A.Points = A.Points.intersect(Case.When).coalesce();
      const std::optional<SymbolId> Base = baseOf(Case.Value, M.Table);
      const bool FromNull = !Case.Value.mentions([&](SymbolId Id) {
        return M.Table[Id].Base || M.Table[Id].Kind == Symbol::Unknown;
      });
      const bool IsRow = Base && M.Table.varies(*Base);
      const auto *Entry =
          IsRow ? dyn_cast<LoadInst>(M.Table[*Base].Base) : nullptr;
      if (A.Points.is_empty() ||
          (Depth == 0 && (FromNull || (IsRow && !Entry))))
        continue;
      if (!Base || (IsRow && (!Entry || Depth == MaxTables ||
                              !M.Values.isReadOnly(*Entry)))) {
        Failure = Refusal{Reason::UnknownPointer, locate(A),
                          A.Source ? describe(A, M) : "a pointer"};
        return {};
      }
      M.Values.require(Case.Needs);
      A.Exact = A.Exact && Case.Exact;
      A.Base = *Base;
      std::vector<Access> Rows = {A};
      if (IsRow) {
        A.Offset = 0;
        Rows = resolve(A, Entry->getPointerOperand(), Depth + 1);
      }
      for (Access &Row : Rows) {
        if (IsRow) {
          Row.Rows.push_back({Row.Offset, Row.Strides});
          Row.Base = rowsOf(Row.Base);
        }
        Row.Offset = Common.Offset +
                     M.Values.recombine(Case.Value - Polynomial::symbol(*Base));
        Row.Strides = Case.Strides;
        Cases.push_back(std::move(Row));
      }
    }
    return Cases;
  }

  InputId rowsOf(InputId Table) {
    const auto [Entry, IsNew] = Families.try_emplace(Table);
    if (IsNew)
      Entry->second = M.Table.addInput({.Kind = Input::Rows, .Source = Table});
    return Entry->second;
  }

  /// s.v[i] stays inside v, which tells it from the members that follow.
  void confineToMember(Access &A) {
    const auto *Step = dyn_cast_if_present<GEPOperator>(
        A.Source && A.Instruction ? getLoadStorePointerOperand(A.Instruction)
                                  : nullptr);
    // A read is left alone where its loop bounds it.
    const bool IsOpen =
        A.Writes || any_of(M.Table.symbolsOf(A.Points), [&](SymbolId Id) {
          return M.Table[Id].Kind == Symbol::Unknown;
        });
    if (!Step || !IsOpen || !isInBoundedMember(*A.Source) ||
        !Step->getSourceElementType()->isArrayTy() ||
        Step->getNumIndices() != 2)
      return;
    const Pieces Index = M.Values.modular(Step->getOperand(2));
    if (Index.size() == 1 && M.Table.isAffine(Index[0].Value))
      A.Points = A.Points.intersect(M.Table.between(
          0, Index[0].Value,
          static_cast<int64_t>(
              Step->getSourceElementType()->getArrayNumElements()) -
              1));
  }

  /// What is not known exactly still stays inside its variable. An alias may
  /// name a part of something larger.
  void confine(Access &A) {
    confineToMember(A);
    const Input &Base = M.Table.inputs().at(A.Base);
    if (A.Exact || Base.Kind != Input::Address || isAlias(*Base.Variable) ||
        !M.Table.isAffine(A.Offset))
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
  std::map<InputId, InputId> Families;
};

} // namespace

std::vector<Access::Entry> Access::subscripts() const {
  std::vector<Entry> All = Rows;
  All.push_back({Offset, Strides});
  return All;
}

bool Access::comesFromData(const Symbols &Table) const {
  return any_of(subscripts(),
                [&](const Entry &E) { return Table.comesFromData(E.Offset); });
}

const clang::VarDecl &rootOf(InputId Id, const Symbols &Table) {
  const Input *In = &Table.inputs().at(Id);
  while (!In->Variable)
    In = &Table.inputs().at(In->From ? In->From->Base : In->Source);
  return *In->Variable;
}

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
  // Reverse post-order alone may list a loop's body after what follows the
  // loop.
  const LoopInfo &Loops = M.Nest.get<LoopAnalysis>();
  const ReversePostOrderTraversal<Function *> Order(M.Nest.Function);
  const std::function<void(const Loop *)> Visit = [&](const Loop *Scope) {
    for (const BasicBlock *Block : Order) {
      const Loop *Own = Loops.getLoopFor(Block);
      if (Own == Scope)
        for (const Instruction &I : *Block)
          All.visit(I);
      else if (Own && Own->getHeader() == Block &&
               Own->getParentLoop() == Scope)
        Visit(Own);
    }
  };
  Visit(nullptr);
  for (const Slot &S : M.Nest.Slots)
    if (!S.Variable && !S.Mirrors)
      All.visit(S);
  if (All.Failure)
    return *All.Failure;
  markVectorRows(M, All.Accesses);
  return std::move(All.Accesses);
}

std::optional<int64_t> distanceToRowEnd(Model &M, const Access &A,
                                        SymbolId End) {
  const auto *Last = dyn_cast_if_present<LoadInst>(M.Table[End].Base);
  const Value *Pointer =
      A.Instruction ? getLoadStorePointerOperand(A.Instruction) : nullptr;
  if (!Last || !Pointer || !M.Table.varies(End) || !M.Table.isAffine(A.Offset))
    return std::nullopt;
  const Pieces Address = M.Values.modular(Pointer);
  const std::optional<SymbolId> Row =
      Address.size() == 1 ? baseOf(Address[0].Value, M.Table) : std::nullopt;
  if (!Row || !M.Table.varies(*Row))
    return std::nullopt;
  const Pieces From =
      M.Values.modular(cast<LoadInst>(M.Table[*Row].Base)->getPointerOperand());
  const Pieces To = M.Values.modular(Last->getPointerOperand());
  if (From.size() != 1 || To.size() != 1 ||
      To[0].Value - From[0].Value != static_cast<int64_t>(sizeof(void *)))
    return std::nullopt;
  const Polynomial Length = Polynomial::symbol(End) - Polynomial::symbol(*Row);
  if (!A.Points.is_subset(M.Table.between(0, A.Offset, Length - 1)))
    return std::nullopt;
  return sizeof(void *);
}

std::string describe(const Access &A, const Model &M) {
  if (A.Source)
    return sourceText(A.Source, M.Nest.Context.AST);
  const clang::VarDecl &Root = rootOf(A.Base, M.Table);
  return isThis(Root) ? "*this" : plainName(Root);
}

clang::SourceLocation locate(const Access &A) {
  return A.Source ? A.Source->IgnoreParens()->getBeginLoc()
                  : clang::SourceLocation();
}

} // namespace pemap
