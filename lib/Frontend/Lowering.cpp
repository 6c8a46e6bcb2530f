// Gives C++'s other loops the one form that the later stages know:
//
//   for (auto &x : v) f(x);   ->  for (range = v, it = range.begin(), end =
//   ...;
//                                      it != end; ++it) { auto &x = *it; f(x);
//                                      }
//   std::fill(a, b, 0.0);     ->  for (first = a, last = b, value = 0.0;
//                                      first != last; ++first) *first = value;
//
// The host still runs the user's text.
#include "pemap/Frontend/Lowering.h"

#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Syntax.h"

#include "clang/Lex/Lexer.h"
#include "clang/Sema/Sema.h"

using namespace clang;

namespace pemap {
namespace {

/// A letter for each parameter: i, j and o are iterators over two inputs and an
/// output, e ends i, n counts, v is a value, c a value that counts up, f a
/// function and a the start of what accumulates.
struct Algorithm {
  StringRef Name, Parameters;
};
constexpr Algorithm Algorithms[] = {
    {"fill", "oev"},        {"fill_n", "onv"},        {"iota", "oec"},
    {"copy", "ieo"},        {"copy_n", "ino"},        {"transform", "ieof"},
    {"transform", "iejof"}, {"for_each", "ief"},      {"accumulate", "iea"},
    {"accumulate", "ieaf"}, {"inner_product", "ieja"}};

/// Where \p S ends, with its semicolon.
SourceLocation endOf(const Stmt &S, const ASTContext &Context) {
  const SourceManager &Sources = Context.getSourceManager();
  const std::optional<Token> Next =
      Lexer::findNextToken(Sources.getExpansionRange(S.getEndLoc()).getEnd(),
                           Sources, Context.getLangOpts());
  const Stmt *Last = &S;
  while (!isa<CompoundStmt, DoStmt>(Last) && !subStatements(Last).empty())
    Last = subStatements(Last).back();
  return Next && Next->is(tok::semi) &&
                 !isa<CompoundStmt, DeclStmt, NullStmt, CXXTryStmt>(Last)
             ? Next->getLocation()
             : S.getEndLoc();
}

ForStmt *makeLoop(ASTContext &Context, SourceLocation Start,
                  MutableArrayRef<Decl *> Variables, Expr *Condition,
                  Expr *Increment, Stmt *Body) {
  auto *Init = new (Context) DeclStmt(
      DeclGroupRef::Create(Context, Variables.data(), Variables.size()), Start,
      Start);
  return new (Context) ForStmt(Context, Init, Condition, nullptr, Increment,
                               Body, Start, {}, {});
}

Stmt *lowerRangeFor(CXXForRangeStmt &Loop, ASTContext &Context) {
  if (!Loop.getCond() || !isa_and_present<DeclStmt>(Loop.getBeginStmt()) ||
      (Loop.getInit() && !isa<DeclStmt>(Loop.getInit())))
    return nullptr;
  SmallVector<Decl *> Variables;
  for (DeclStmt *Own :
       {cast_if_present<DeclStmt>(Loop.getInit()), Loop.getRangeStmt(),
        Loop.getBeginStmt(), Loop.getEndStmt()})
    if (Own)
      llvm::append_range(Variables, Own->decls());
  cast<VarDecl>(Loop.getBeginStmt()->getSingleDecl())
      ->setDeclName(&Context.Idents.get(
          "__" + Loop.getLoopVariable()->getName().str() + "_at"));
  SmallVector<Stmt *> Body = {Loop.getLoopVarStmt()};
  for (const Stmt *S : statementsOf(Loop.getBody()))
    Body.push_back(const_cast<Stmt *>(S));
  return makeLoop(Context, Loop.getForLoc(), Variables, Loop.getCond(),
                  Loop.getInc(),
                  CompoundStmt::Create(Context, Body, {}, Loop.getRParenLoc(),
                                       endOf(*Loop.getBody(), Context)));
}

/// Builds the loop of one call. A step that fails gives null, and so do those
/// that use it.
class AlgorithmLowering {
public:
  AlgorithmLowering(Sema &Semantics, FunctionDecl &Owner, Expr &Statement)
      : Semantics(Semantics), Context(Semantics.Context), Owner(Owner),
        Statement(Statement), Where(Statement.getBeginLoc()) {}

  Stmt *run() {
    const Algorithm *Known = recognise();
    if (!Known)
      return nullptr;
    const Sema::ContextRAII InOwner(Semantics, &Owner);
    Semantics.PushFunctionScope();
    Stmt *Loop = nullptr;
    {
      const Sema::SFINAETrap Trap(Semantics);
      Loop = build(*Known);
      Semantics.DiscardCleanupsInEvaluationContext();
    }
    Semantics.PopFunctionScopeInfo();
    return Loop;
  }

private:
  const Algorithm *recognise() {
    Expr *Value = Statement.IgnoreImplicit();
    if (auto *Store = dyn_cast<BinaryOperator>(Value);
        Store && Store->getOpcode() == BO_Assign) {
      Total = dyn_cast<DeclRefExpr>(Store->getLHS());
      Value = Total ? Store->getRHS() : Value;
    }
    Call = dyn_cast<CallExpr>(Value);
    const FunctionDecl *Callee = Call ? Call->getDirectCallee() : nullptr;
    if (!Callee || !Callee->isInStdNamespace() || !Callee->getIdentifier() ||
        contains(Call, [](const Stmt *S) { return assignedBy(S); }))
      return nullptr;
    const auto *Known = llvm::find_if(Algorithms, [&](const Algorithm &A) {
      return A.Name == Callee->getName() &&
             A.Parameters.size() == Call->getNumArgs();
    });
    // An overload with an execution policy takes that by reference.
    if (Known == std::end(Algorithms) || Call->getArg(0)->isGLValue() ||
        Known->Parameters.contains('a') != (Total != nullptr))
      return nullptr;
    return !Total || canAccumulate(Known->Parameters.find('a')) ? Known
                                                                : nullptr;
  }

  /// Whether the call cannot see its result's variable change as it goes.
  bool canAccumulate(unsigned Start) const {
    const VarDecl *Variable = namedObject(Total);
    if (!Variable || isAlias(*Variable) || !Variable->hasLocalStorage() ||
        takesAddress(Owner.getBody(), *Variable))
      return false;
    return llvm::all_of(llvm::enumerate(Call->arguments()), [&](auto Entry) {
      return Entry.index() == Start ||
             !contains(Entry.value(), [&](const Stmt *S) {
               return isa<DeclRefExpr>(S) &&
                      namedObject(cast<Expr>(S)) == Variable;
             });
    });
  }

  VarDecl *declare(StringRef Name, QualType Type, Expr *Init) {
    auto *Variable =
        VarDecl::Create(Context, &Owner, Init->getBeginLoc(), Init->getEndLoc(),
                        &Context.Idents.get(Name), Type, nullptr, SC_None);
    Variable->setImplicit();
    Variable->setInit(Init);
    Variables.push_back(Variable);
    return Variable;
  }

  void addParameter(char Role, const ParmVarDecl &Parameter, Expr *Argument) {
    if (Role == 'f' &&
        Argument->IgnoreImpCasts()->getType()->isFunctionType()) {
      Function = Argument->IgnoreImpCasts();
      return;
    }
    QualType Type = Parameter.getType();
    if (auto *Temporary = dyn_cast<MaterializeTemporaryExpr>(Argument)) {
      Argument = Temporary->getSubExpr();
      Type = Type.getNonReferenceType();
    }
    const CXXRecordDecl *Class = Type->getAsCXXRecordDecl();
    if (Role == 'f' && Class && Class->isLambda() &&
        Class->getLambdaCallOperator()->isConst())
      Type.addConst();
    const std::string Name = "__" + plainName(Parameter);
    // The sum starts as the last part of the header, in a variable of no use.
    if (Role == 'a')
      Argument = value(binary(BO_Assign, name(*Total->getDecl()), Argument));
    if (!Argument)
      return;
    Roles[Role] = declare(Name, Type, Argument);
    if (Role != 'a')
      Roles[Role]->setIsUsed();
  }

  Expr *name(ValueDecl &D) const {
    return DeclRefExpr::Create(Context, {}, {}, &D, false, D.getLocation(),
                               D.getType().getNonReferenceType(), VK_LValue);
  }
  Expr *name(char Role) const {
    VarDecl *Variable = Roles.lookup(Role);
    return Variable ? name(*Variable) : nullptr;
  }
  static Expr *usable(ExprResult Result) {
    return Result.isUsable() ? Result.get() : nullptr;
  }
  Expr *value(Expr *E) {
    return E ? usable(Semantics.DefaultLvalueConversion(E)) : nullptr;
  }
  Expr *unary(UnaryOperatorKind Op, char Role) {
    VarDecl *Variable = Roles.lookup(Role);
    return usable(Semantics.BuildUnaryOp(nullptr, Variable->getBeginLoc(), Op,
                                         name(*Variable)));
  }
  Expr *binary(BinaryOperatorKind Op, Expr *Left, Expr *Right) {
    return Left && Right
               ? usable(Semantics.BuildBinOp(nullptr, Where, Op, Left, Right))
               : nullptr;
  }
  Expr *both(Expr *First, Expr *Second) {
    return First && Second ? BinaryOperator::Create(Context, First, Second,
                                                    BO_Comma, Second->getType(),
                                                    Second->getValueKind(),
                                                    OK_Ordinary, Where, {})
                           : nullptr;
  }

  Expr *iteration() {
    SmallVector<Expr *> Operands;
    if (Total)
      Operands.push_back(name(*Total->getDecl()));
    for (const char Role : {'i', 'j'})
      if (Roles.contains(Role))
        Operands.push_back(unary(UO_Deref, Role));
    for (const char Role : {'v', 'c'})
      if (Roles.contains(Role))
        Operands.push_back(name(Role));
    if (llvm::is_contained(Operands, nullptr))
      return nullptr;
    Expr *Result = Operands.back();
    if (Expr *Callee = Function ? Function : name('f'))
      Result = usable(
          Semantics.BuildCallExpr(nullptr, Callee, Where, Operands, Where));
    else if (Total)
      Result =
          binary(BO_Add, Operands[0],
                 Operands.size() == 3 ? binary(BO_Mul, Operands[1], Operands[2])
                                      : Operands[1]);
    if (Total)
      return binary(BO_Assign, name(*Total->getDecl()), Result);
    return Roles.contains('o') ? binary(BO_Assign, unary(UO_Deref, 'o'), Result)
                               : Result;
  }

  Stmt *build(const Algorithm &Known) {
    const FunctionDecl *Callee = Call->getDirectCallee();
    if (const FunctionDecl *Definition = Callee->getDefinition())
      Callee = Definition;
    for (const auto [Role, Parameter, Argument] :
         llvm::zip(Known.Parameters, Callee->parameters(), Call->arguments()))
      addParameter(Role, *Parameter, Argument);

    Expr *Condition = nullptr, *Increment = nullptr;
    if (VarDecl *Count = Roles.lookup('n')) {
      if (!Count->getType()->isIntegerType())
        return nullptr;
      Condition = binary(BO_GT, name('n'),
                         Semantics.ActOnIntegerConstant(Where, 0).get());
    } else {
      Condition = binary(BO_NE, name(Known.Parameters.front()), name('e'));
    }
    for (const char Role : Known.Parameters) {
      if (!StringRef("ijocn").contains(Role))
        continue;
      Expr *Step = unary(Role == 'n' ? UO_PreDec : UO_PreInc, Role);
      Increment =
          Role == Known.Parameters.front() ? Step : both(Increment, Step);
    }
    Stmt *Body = iteration();
    if (!Condition || !Condition->getType()->isBooleanType() || !Increment ||
        !Body || (Total && !Roles.contains('a')))
      return nullptr;
    return makeLoop(Context, Where, Variables, Condition, Increment,
                    CompoundStmt::Create(Context, Body, {}, Where,
                                         endOf(Statement, Context)));
  }

  Sema &Semantics;
  ASTContext &Context;
  FunctionDecl &Owner;
  Expr &Statement;
  SourceLocation Where;
  CallExpr *Call = nullptr;
  /// The variable that the result is assigned to.
  DeclRefExpr *Total = nullptr;
  /// A function that is passed by name.
  Expr *Function = nullptr;
  llvm::SmallDenseMap<int, VarDecl *> Roles;
  SmallVector<Decl *> Variables;
};

class Lowering {
public:
  explicit Lowering(Sema &Semantics) : Semantics(Semantics) {}

  void statement(Stmt *&Slot, const FunctionDecl &Owner) {
    Stmt *Lowered = nullptr;
    if (auto *Loop = dyn_cast<CXXForRangeStmt>(Slot)) {
      // Its end is only known once the loops inside it have theirs.
      children(*Loop, {Loop->getBody()}, Owner);
      Lowered = lowerRangeFor(*Loop, Semantics.Context);
    } else if (auto *E = dyn_cast<Expr>(Slot)) {
      Lowered =
          AlgorithmLowering(Semantics, const_cast<FunctionDecl &>(Owner), *E)
              .run();
    } else {
      children(*Slot, subStatements(Slot), Owner);
    }
    if (Lowered)
      Slot = Lowered;
  }

  void children(Stmt &Parent, ArrayRef<const Stmt *> Chosen,
                const FunctionDecl &Owner) {
    for (Stmt *&Slot : Parent.children())
      if (Slot && llvm::is_contained(Chosen, Slot))
        statement(Slot, Owner);
  }

  void callees(const Stmt &Root) {
    walk(&Root, [&](const Stmt *S) {
      const std::optional<CallSite> Call = asCall(S);
      const FunctionDecl *Callee =
          Call && Call->Callee ? Call->Callee->getDefinition() : nullptr;
      if (Callee && Callee->getBody() && Visited.insert(Callee).second) {
        Stmt &Body = *Callee->getBody();
        if (!isFromLibrary(*Callee))
          children(Body, subStatements(&Body), *Callee);
        callees(Body);
      }
      return true;
    });
  }

  llvm::DenseSet<const FunctionDecl *> Visited;

private:
  Sema &Semantics;
};

} // namespace

bool isLowered(const Stmt &S) {
  const auto *Loop = dyn_cast<ForStmt>(&S);
  return Loop && Loop->getLParenLoc().isInvalid();
}

void lowerLoops(Sema &Semantics, std::vector<Region> &Regions) {
  if (!Semantics.getLangOpts().CPlusPlus)
    return;
  Lowering Loops(Semantics);
  for (const Region &R : Regions)
    Loops.Visited.insert(R.Function);
  for (Region &R : Regions) {
    if (R.Statements.empty() || R.Function->isTemplated())
      continue;
    auto &Block = const_cast<CompoundStmt &>(*R.Block);
    Stmt **Slot = llvm::find(Block.body(), R.Statements.front());
    for (const Stmt *&Own : R.Statements) {
      Loops.statement(*Slot, *R.Function);
      Own = *Slot++;
      Loops.callees(*Own);
    }
  }
  Semantics.PerformPendingInstantiations();
}

} // namespace pemap
