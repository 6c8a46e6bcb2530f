// What host code tells the runtime: where objects begin and end, what it is
// about to touch, and when it enters or leaves code without such checks.
#include "Translation.h"

#include "clang/AST/StmtCXX.h"
#include "clang/Basic/CharInfo.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;

namespace pemap::variables {
namespace {

/// Whether a library function gets only the end of what it is to fill.
bool mayBeEnd(const Access &Use) {
  const auto Made = Call::of(Use.Path.back());
  return Made && StringRef(qualifiedName(*Made->Callee)).contains("_backward");
}

class HostChecker {
public:
  explicit HostChecker(Translation &Unit)
      : Unit(Unit), Whole(Unit.Whole), AST(Whole.AST), Edits(Unit.Edits) {}

  void run();

private:
  void findEscapes();
  std::string declaration(const VarDecl &Variable, StringRef Name) const;
  std::string localDeclaration(const VarDecl &Variable) const;
  void declareGlobals();
  void checkFunction(const FunctionDecl &Function, const FunctionFacts &Facts);
  void checkInPlace(const Access &Use);
  void checkLValue(const Expr *E, Intent Kind);
  void checkCall(const PlacedCall &Placed, bool IsHostOnly);
  void checkDeclarations(const DeclStmt &Declarations, const Stmt *Parent);
  void trackNew(const CXXNewExpr &New, bool HasChecks = true);
  void trackInitializer(const Expr *Initializer);

  Translation &Unit;
  const Program &Whole;
  const ASTContext &AST;
  Rewrites &Edits;
  llvm::DenseSet<const VarDecl *> Escaped;
};

/// A variable escapes where its name is not the start of an access or of a
/// kernel's argument.
void HostChecker::findEscapes() {
  for (const auto &[Function, Facts] : Unit.Facts) {
    llvm::DenseSet<const Expr *> Contained;
    for (const Access &Use : Facts.Accesses)
      if (!Call::of(Use.Path.back()) || !Use.Length.empty())
        Contained.insert(Use.Where.Origin);
    for (const PlacedCall &Placed : Facts.Calls)
      for (const Expr *Argument : Placed.Made.Arguments)
        if (Placed.Kind == CallKind::Launch)
          Contained.insert(targetOf(Argument, AST).Origin);
    for (const Stmt *Code : codeOf(*Function))
      walkEvaluated(Code, [&](const Stmt *S) {
        const auto *Name = dyn_cast<DeclRefExpr>(S);
        if (Name && !Contained.contains(Name) && Whole.runsOnHost(Function))
          Escaped.insert(placeOf(Name, AST).Variable);
      });
  }
  Escaped.insert_range(Whole.NamedByInitializers);
}

/// The arguments of pemap::host::declare.
std::string HostChecker::declaration(const VarDecl &Variable,
                                     StringRef Name) const {
  const auto *Made = dyn_cast_or_null<CXXConstructExpr>(Variable.getInit());
  const bool IsUnset =
      !isa<ParmVarDecl>(Variable) &&
      (!Variable.hasInit() ||
       (Made && Made->getConstructor()->isTrivial() &&
        Made->getNumArgs() == 0 && !Made->requiresZeroInitialization()));
  std::string Properties = "pemap::host::Initialized";
  if (IsUnset && Variable.hasLocalStorage())
    Properties = "pemap::host::Unset";
  // Another file's constructors may write a variable that the host may write.
  else if (IsUnset && annotationOf(Variable) == Annotation::Readback)
    Properties = "pemap::host::Zero";
  if (!Variable.isExternallyVisible() &&
      !Escaped.contains(Variable.getCanonicalDecl()))
    Properties += " | pemap::host::Private";
  return llvm::formatv("{0}, &{1}, sizeof({1}), {2}",
                       literal(Variable.getName()), Name, Properties);
}

std::string HostChecker::localDeclaration(const VarDecl &Variable) const {
  const StringRef Name = Variable.getName();
  if (!annotationOf(Variable) || Variable.getType()->isPointerType() ||
      Variable.hasExternalStorage() || Name.empty())
    return "";
  return llvm::formatv(Variable.isStaticLocal()
                           ? " [[maybe_unused]] static const bool pemap_{0} = "
                             "(pemap::host::declare({1}), true);"
                           : " const pemap::host::Local pemap_{0}({1});",
                       Name, declaration(Variable, Name));
}

void HostChecker::declareGlobals() {
  for (const VarDecl *Variable : Whole.Annotated) {
    if (Variable->isLocalVarDeclOrParm())
      continue;
    if (Variable->getAccess() == AS_private ||
        Variable->getAccess() == AS_protected)
      Whole.error(
          Variable->getLocation(),
          "an annotated member must be public: the runtime is told of '" +
              Variable->getName() + "' from outside its class");
    if (Variable->isThisDeclarationADefinition() &&
        !Variable->getType()->isPointerType())
      Unit.StartUp += "pemap::host::declare(" +
                      declaration(*Variable, qualifiedName(*Variable)) + ");\n";
  }
  SmallVector<std::string> Symbols;
  for (const FunctionDecl *Function : Whole.Functions)
    if (Whole.runsOnHost(Function) && Function->isExternallyVisible() &&
        !Function->isInlined() && !Function->isTemplateInstantiation() &&
        !Function->isMain())
      Symbols.push_back(literal(symbolOf(*Function)));
  if (!Symbols.empty())
    Unit.StartUp +=
        "pemap::host::declareFunctions({" + llvm::join(Symbols, ", ") + "});\n";
}

void HostChecker::checkLValue(const Expr *E, Intent Kind) {
  const StringRef Function = Kind == Intent::Read
                                 ? "reads"
                                 : (Kind == Intent::Write ? "writes" : "edits");
  const auto What =
      Kind == Intent::Read ? Rewrites::Reading : Rewrites::Writing;
  // No reference binds to a bit-field or a packed member.
  const auto *Member = dyn_cast<MemberExpr>(E->IgnoreParenImpCasts());
  const auto *Field =
      Member ? dyn_cast<FieldDecl>(Member->getMemberDecl()) : nullptr;
  if (!Field || !(Field->isBitField() || Field->hasAttr<PackedAttr>() ||
                  Field->getParent()->hasAttr<PackedAttr>() ||
                  Field->isAnonymousStructOrUnion())) {
    Edits.add(What, E->getSourceRange(), "pemap::host::" + Function + "(", ")");
    return;
  }
  const Expr *Base = Member->getBase();
  if (!Member->isArrow())
    checkLValue(Base, Kind);
  else if (Base->isImplicitCXXThis())
    Edits.add(What, Member->getSourceRange(),
              "pemap::host::" + Function + "(*this).");
  else
    Edits.add(What, Base->getSourceRange(),
              "(&pemap::host::" + Function + "(*(", ")))");
}

void HostChecker::checkInPlace(const Access &Use) {
  const std::string Kind = spellingOf(Use.Kind);
  const SourceRange Range = Use.E->getSourceRange();
  // A capture has no expression of its own in the text.
  const auto Lambda = llvm::find_if(Use.Path, llvm::IsaPred<LambdaExpr>);
  if (Lambda != Use.Path.end()) {
    const auto *Name = dyn_cast_or_null<DeclRefExpr>(Use.Where.Origin);
    Edits.before(cast<Expr>(*Lambda),
                 Name && Use.Where.What == Place::Named
                     ? "(void)pemap::host::reads(" +
                           Name->getDecl()->getNameAsString() + ")"
                     : "(void)pemap::host::settled(false, 0)");
  } else if (Use.How == Access::LValue) {
    checkLValue(Use.E, Use.Kind);
  } else if (Use.How == Access::Elements) {
    const bool IsWhole =
        Use.Where.What != Place::Unknown && !Whole.mayLaunch(Use.Path.back());
    Edits.add(Rewrites::Reading, Range,
              IsWhole ? "pemap::host::each<pemap::host::AtOnce>("
                      : "pemap::host::each(",
              ")");
  } else if (Use.How == Access::ViewedElements) {
    Edits.add(Rewrites::Reading, Range,
              "pemap::host::each<pemap::host::Viewed>(", ")");
  } else if (!Use.E->isImplicitCXXThis()) {
    if (Use.E->IgnoreParenImpCasts()->getType()->isVariableArrayType())
      Edits.add(Rewrites::Conversion, Range, "+(", ")");
    SmallVector<std::string> Factors;
    for (const Expr *Factor : Use.Length)
      if (const auto Text = repeatable(Factor, AST))
        Factors.push_back("size_t(" + *Text + ")");
    const auto *Name = dyn_cast_or_null<DeclRefExpr>(Use.Where.Origin);
    const std::string Vague =
        Use.Kind == Intent::Write ? spellingOf(Intent::Edit) : Kind;
    if (!Factors.empty() && Factors.size() == Use.Length.size())
      Edits.add(Rewrites::Passing, Range,
                "pemap::host::passes(" + Kind + ", " +
                    llvm::join(Factors, " * ") + ", ",
                ")");
    // The end of one variable may be the start of the next.
    else if (Name && Use.Where.What == Place::Named && Use.Where.Variable &&
             (!Use.Where.Steps.empty() || !Use.Where.HasAllSteps))
      Edits.add(Rewrites::Passing, Range,
                "((void)pemap::host::passes(" + Vague + ", " +
                    pointerCast(*Name) + "&" + sourceName(*Name) + "), ",
                ")");
    else
      Edits.add(
          Rewrites::Passing, Range,
          (mayBeEnd(Use) ? "pemap::host::passesEnd(" : "pemap::host::passes(") +
              Vague + ", ",
          ")");
  }
}

void HostChecker::checkCall(const PlacedCall &Placed, bool IsHostOnly) {
  const Call &Made = Placed.Made;
  const auto *Plain = dyn_cast<CallExpr>(Made.E);
  const StringRef Name = Made.name();
  if (Placed.Kind == CallKind::Library && Name == "free" && !Made.Object)
    Edits.add(Rewrites::Lifetime, Made.Arguments[0]->getSourceRange(),
              "pemap::host::frees(", ")");
  const bool IsForeign = Unit.Risks.of(Made) != Exposure::None;
  if (!IsHostOnly || !(IsForeign || Placed.Kind == CallKind::Library))
    return;

  const bool HasChecks =
      IsForeign || followsView(Made) ||
      llvm::any_of(Made.Arguments, [&](const Expr *Argument) {
        return !Whole.mayLaunch(Argument) &&
               (placeOf(Argument, AST).What != Place::Nowhere ||
                targetOf(Argument, AST).What != Place::Nowhere);
      });
  for (const Expr *Argument : Made.Arguments)
    if (HasChecks && Whole.mayLaunch(Argument) &&
        isa<CallExpr, BinaryOperator>(Argument->IgnoreUnlessSpelledInSource()))
      Edits.add(Rewrites::Settling, Argument->getSourceRange(),
                Placed.Kind == CallKind::Foreign
                    ? "pemap::host::settled(true, "
                    : "pemap::host::settled(false, ",
                ")");
  if (!Plain || IsForeign || Made.Object)
    return;

  const std::string Tracked = trackerOf(Made);
  if (!Tracked.empty())
    Edits.add(Rewrites::Replacement, Plain->getCallee()->getSourceRange(),
              Tracked);
  else if (llvm::is_contained<StringRef>(
               {"exit", "quick_exit", "err", "errx", "verr", "verrx"}, Name))
    Edits.before(Plain, "pemap::host::beforeExit()");
  else if (Name == "error" || Name == "error_at_line")
    Edits.before(Plain, "pemap::host::touchIfOtherCopies()");
  else if (llvm::is_contained<StringRef>(
               {"cudaEventRecord", "cudaStreamSynchronize", "cudaStreamQuery"},
               Name))
    Edits.before(Plain, "pemap::host::joinDefaultStream()");
}

void HostChecker::trackNew(const CXXNewExpr &New, bool HasChecks) {
  if (!isBytewise(New.getAllocatedType(), AST) ||
      (New.getOperatorNew() &&
       New.getOperatorNew()->isReservedGlobalPlacementOperator()))
    return;
  const auto *Made = New.getConstructExpr();
  const bool IsUnset =
      !New.hasInitializer() ||
      (Made && Made->getConstructor()->isTrivial() &&
       New.getInitializationStyle() == CXXNewInitializationStyle::None);
  std::string Count = ", 1";
  if (const Expr *Size = New.getArraySize().value_or(nullptr)) {
    // A list in braces, or a typedef, may stand for the size.
    const auto *Fixed = dyn_cast<IntegerLiteral>(Size->IgnoreImpCasts());
    if (Fixed &&
        isDigit(*AST.getSourceManager().getCharacterData(Fixed->getLocation())))
      Fixed = nullptr;
    Count = Fixed ? ", " + llvm::toString(Fixed->getValue(), 10, false) : "";
    if (!Fixed)
      Edits.add(Rewrites::Lifetime, Size->getSourceRange(),
                "pemap::host::New::count(", ")");
  }
  const SourceLocation Begin = New.getBeginLoc();
  Edits.add(Rewrites::Allocation,
            {Begin, Whole.EndsOfNew.lookup_or(Begin, New.getEndLoc())},
            IsUnset && HasChecks
                ? "pemap::host::New{pemap::host::Unset}("
                : "pemap::host::New{pemap::host::Initialized}(",
            Count + ")");
}

/// Writes in initialisers have no checks, so the memory counts as written.
void HostChecker::trackInitializer(const Expr *Initializer) {
  walkEvaluated(Initializer, [&](const Stmt *S) {
    if (const auto *New = dyn_cast<CXXNewExpr>(S))
      trackNew(*New, /*HasChecks=*/false);
    const auto Made = Call::of(S);
    if (!Made || Whole.kindOf(*Made) != CallKind::Library)
      return;
    if (const auto *Owner = dyn_cast<CXXConstructorDecl>(Made->Callee);
        Owner && Owner->getParent()->getName().ends_with("_ptr"))
      for (const Expr *Argument : Made->Arguments)
        if (Argument->getType()->isObjectPointerType())
          Edits.add(Rewrites::Passing, Argument->getSourceRange(),
                    "pemap::host::passes(" + spellingOf(Intent::Disown) + ", ",
                    ")");
    if (trackerOf(*Made).empty())
      return;
    Edits.add(Rewrites::Replacement,
              cast<CallExpr>(S)->getCallee()->getSourceRange(),
              trackerOf(*Made));
    Edits.add(Rewrites::Allocation, S->getSourceRange(),
              "pemap::host::passes(pemap::host::Edit, ", ")");
  });
}

void HostChecker::checkDeclarations(const DeclStmt &Declarations,
                                    const Stmt *Parent) {
  for (const Decl *Declared : Declarations.decls()) {
    const auto *Variable = dyn_cast<VarDecl>(Declared);
    if (!Variable)
      continue;
    const bool IsInBlock = isa<CompoundStmt, SwitchCase, LabelStmt>(Parent);
    std::string Text = localDeclaration(*Variable);
    if (!Text.empty() && !IsInBlock)
      Whole.error(
          Variable->getLocation(),
          "'" + Variable->getName() +
              "' must be declared by a statement of its own, in a block");
    if (!Text.empty() && IsInBlock)
      Text =
          declareAcrossJumps(*Variable, Declarations,
                             declaration(*Variable, Variable->getName()), Unit)
              .value_or(Text);
    if (!Text.empty() && IsInBlock)
      Edits.add(Rewrites::InBlock, Declarations.getSourceRange(), "", Text);
  }
}

void HostChecker::checkFunction(const FunctionDecl &Function,
                                const FunctionFacts &Facts) {
  llvm::DenseSet<const Stmt *> Unchecked;
  const auto NoteNests = [&](const Ancestors &Path, const Stmt *Itself) {
    for (const Stmt *S :
         llvm::concat<const Stmt *const>(Path, ArrayRef(Itself)))
      if (Unit.Nests.contains(S))
        Unchecked.insert(S);
  };
  for (const Access &Use : Facts.Accesses) {
    if (hoistCheck(Use, Function, Unit))
      continue;
    checkInPlace(Use);
    NoteNests(Use.Path, Use.E);
  }
  const bool IsHostOnly = Whole.isHostOnly(&Function);
  guardUncheckedCalls(Function, Unit);
  for (const PlacedCall &Placed : Facts.Calls) {
    checkCall(Placed, IsHostOnly);
    if (Placed.Kind != CallKind::Internal)
      continue;
    FunctionSet Callees = Whole.reachedFrom({Placed.Made.E});
    if (Unit.HasRegions && llvm::any_of(Callees, [&](const FunctionDecl *F) {
          return !Unit.Facts.find(F)->second.Accesses.empty();
        }))
      NoteNests(Placed.Path, Placed.Made.E);
  }
  for (const Stmt *Nest : Unchecked)
    Edits.add(Rewrites::LoopChecks, Nest->getSourceRange(),
              "pemap::host::touchEverything(); ");

  for (const Stmt *Code : codeOf(Function))
    walkEvaluated(Code, [&](const Stmt *S) {
      for (const Stmt *Child : S->children())
        if (const auto *Declarations = dyn_cast_or_null<DeclStmt>(Child))
          checkDeclarations(*Declarations, S);
      if (const auto *New = dyn_cast<CXXNewExpr>(S); New && IsHostOnly)
        trackNew(*New);
      if (const auto *Delete = dyn_cast<CXXDeleteExpr>(S);
          Delete && isBytewise(Delete->getDestroyedType(), AST))
        Edits.add(Rewrites::Lifetime, Delete->getArgument()->getSourceRange(),
                  "pemap::host::frees(", ")");
    });

  if (Function.isDefaulted() || Function.isImplicit())
    return;
  std::string Start;
  const bool MayBeCalledBack =
      Function.isExternallyVisible() || isa<CXXMethodDecl>(Function) ||
      Whole.AddressTaken.contains(Function.getCanonicalDecl());
  if (IsHostOnly && MayBeCalledBack && Whole.mayLaunch(&Function))
    Start = Function.isMain() ? " const pemap::host::Entry pemap_entry(true);"
                              : " const pemap::host::Entry pemap_entry;";
  if (IsHostOnly && Unit.Risks.ofParts(Function) != Exposure::None)
    Start += " const pemap::host::Farewell pemap_parts;";
  for (const ParmVarDecl *Parameter : Function.parameters())
    Start += localDeclaration(*Parameter);
  const Stmt *Body = Function.getBody();
  if (const auto *Try = dyn_cast<CXXTryStmt>(Body))
    Body = Try->getTryBlock();
  if (!Start.empty())
    Edits.add(Rewrites::Lifetime, Body->getBeginLoc(), "", Start);
}

void HostChecker::run() {
  findEscapes();
  declareGlobals();
  for (const Expr *Initializer : Whole.Initializers)
    trackInitializer(Initializer);
  for (const auto &[Function, Facts] : Unit.Facts)
    if (Whole.runsOnHost(Function))
      checkFunction(*Function, Facts);
}

} // namespace

void checkHostCode(Translation &Unit) { HostChecker(Unit).run(); }

} // namespace pemap::variables
