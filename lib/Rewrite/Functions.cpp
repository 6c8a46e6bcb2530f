#include "Converter.h"

#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace pemap::rewrite {

void Converter::collectJumps(const Stmt *Body) {
  Jumps.clear();
  std::vector<unsigned> Computed;
  std::vector<unsigned> Addressed;
  auto PlaceOf = [&](const LabelDecl *Label) {
    return Edits.at(Label->getStmt()->getBeginLoc());
  };
  for (std::vector<const Stmt *> Pending = {Body}; !Pending.empty();) {
    const Stmt *Node = Pending.back();
    Pending.pop_back();
    if (!Node)
      continue;
    llvm::append_range(Pending, Node->children());
    if (const auto *Goto = dyn_cast<GotoStmt>(Node))
      Jumps.emplace_back(range(Goto).Begin, PlaceOf(Goto->getLabel()));
    else if (isa<IndirectGotoStmt>(Node))
      Computed.push_back(range(Node).Begin);
    else if (const auto *Address = dyn_cast<AddrLabelExpr>(Node))
      Addressed.push_back(PlaceOf(Address->getLabel()));
    else if (const auto *Switch = dyn_cast<SwitchStmt>(Node))
      for (const SwitchCase *Case = Switch->getSwitchCaseList(); Case;
           Case = Case->getNextSwitchCase())
        Jumps.emplace_back(Edits.at(Switch->getBeginLoc()),
                           Edits.at(Case->getBeginLoc()));
  }
  for (unsigned From : Computed)
    for (unsigned To : Addressed)
      Jumps.emplace_back(From, To);
}

/// Declares \p Parameter with the type \p Passed. If that is not its own type,
/// a local takes over its name:
///   (double a[n][m])  ->  (void *a_argument) { double (*a)[m] = ...a_argument;
std::string Converter::receive(const ParmVarDecl &Parameter, QualType Passed) {
  const auto *Owner = dyn_cast<FunctionDecl>(Parameter.getDeclContext());
  if (!Parameter.getIdentifier())
    return declare(Passed);
  std::string Name = Renamed.of(Parameter);
  if (Context.hasSameUnqualifiedType(Passed, Parameter.getType()))
    return declare(Parameter.getType(), Name);
  if (!Owner || !Owner->doesThisDeclarationHaveABody() ||
      !llvm::is_contained(Owner->parameters(), &Parameter))
    return declare(Passed, Name);
  std::string Argument = Renamed.fresh(Name + "_argument");
  Receivers += ' ' + declare(Parameter.getType(), Name) + " = (__typeof__(" +
               Name + "))" + Argument + ';';
  return declare(Passed, Argument);
}

void Converter::convertParameter(const ParmVarDecl &Parameter) {
  const auto *Owner = dyn_cast<FunctionDecl>(Parameter.getDeclContext());
  if (Owner && !Owner->hasWrittenPrototype() &&
      llvm::is_contained(Owner->parameters(), &Parameter))
    return;
  TypeLoc Written = Parameter.getTypeSourceInfo()->getTypeLoc();
  auto Array = Written.getUnqualifiedLoc().IgnoreParens().getAs<ArrayTypeLoc>();
  if (Array && Array.getSizeExpr() &&
      Array.getSizeExpr()->HasSideEffects(Context))
    refuse(Array.getLBracketLoc(), "a parameter whose length has an effect");

  if (hasRunTimeSize(Parameter.getType())) {
    Edits.replace(Edits.range(Parameter.getSourceRange()),
                  receive(Parameter, parameterType(Parameter.getType())));
  } else if (Array && (isa<VariableArrayType>(Array.getTypePtr()) ||
                       Array.getTypePtr()->getSizeModifier() !=
                           ArraySizeModifier::Normal ||
                       Array.getTypePtr()->getIndexTypeCVRQualifiers())) {
    TokenRange Brackets = Edits.range(Array.getBracketsRange());
    Edits.replace({Brackets.Begin + 1, Brackets.End - 1}, "");
  } else {
    supplyInt(Parameter, Written);
  }
}

/// Gives a declaration with no prototype, or with a merely compatible one, the
/// parameters that the others have.
void Converter::rewriteParameters(const FunctionDecl &Defined,
                                  FunctionTypeLoc Written) {
  QualType Type = typeOf(Defined);
  const auto *Prototype = Type->getAs<FunctionProtoType>();
  TokenRange Parentheses = Edits.range(Written.getParensRange());
  TokenRange Inside = {Parentheses.Begin + 1, Parentheses.End - 1};
  if (Defined.hasWrittenPrototype()) {
    if (!llvm::all_of_zip(Defined.parameters(), Prototype->param_types(),
                          [&](const ParmVarDecl *Own, QualType Common) {
                            return Context.hasSameType(
                                parameterType(Own->getType()),
                                parameterType(Common));
                          }))
      Edits.replace(Inside, spellParameters(Type));
    return;
  }
  if (!Defined.doesThisDeclarationHaveABody() || Inside.Begin == Inside.End) {
    Edits.replace(Inside, spellParameters(Type));
    return;
  }

  std::vector<std::string> Parameters;
  for (auto [Own, Common] :
       llvm::zip(Defined.parameters(), Prototype->param_types()))
    Parameters.push_back(receive(*Own, parameterType(Common)));
  if (Prototype->isVariadic())
    Parameters.emplace_back("...");
  Edits.replace(Inside, llvm::join(Parameters, ", "));
  if (Edits.is(Parentheses.End, tok::r_paren))
    refuse(Defined.getLocation(), "an old-style definition that returns a "
                                  "pointer to a function or array");
  Edits.replace({Parentheses.End, range(Defined.getBody()).Begin}, "");
}

void Converter::declareAhead(const FunctionDecl &Function) {
  unsigned Statement = std::exchange(Here.StatementStart, Here.FileScopeStart);
  Edits.insert(Here.FileScopeStart,
               declare(typeOf(Function), Renamed.of(Function)) +
                   Renamed.symbolLabel(Function) + ";\n");
  Here.StatementStart = Statement;
}

/// False only if control certainly does not leave \p Node at its end.
static bool mayFallThrough(const Stmt *Node) {
  if (!Node)
    return true;
  if (const auto *Block = dyn_cast<CompoundStmt>(Node))
    return mayFallThrough(Block->body_back());
  if (const auto *Label = dyn_cast<LabelStmt>(Node))
    return mayFallThrough(Label->getSubStmt());
  if (const auto *If = dyn_cast<IfStmt>(Node))
    return mayFallThrough(If->getThen()) || mayFallThrough(If->getElse());
  return !isa<ReturnStmt, GotoStmt>(Node);
}

void Converter::convertFunction(const FunctionDecl &Defined) {
  if (FunctionTypeLoc Written = Defined.getFunctionTypeLoc())
    rewriteParameters(Defined, Written);
  if (Defined.isMain() &&
      !Context.hasSameType(Defined.getReturnType(), Context.IntTy))
    refuse(Defined.getLocation(), "a 'main' that does not return int");

  // C++ may drop an inline function that C has to provide to other files.
  const FunctionDecl *Definition = Defined.getDefinition();
  if (Defined.isInlineSpecified() && Definition && Definition->isInlined() &&
      Definition->hasExternalFormalLinkage() &&
      Definition->isInlineDefinitionExternallyVisible())
    eraseKeyword(tok::kw_inline,
                 Edits.range({Defined.getBeginLoc(), Defined.getLocation()}));

  if (!Defined.doesThisDeclarationHaveABody())
    return;
  if (!Renamed.symbolLabel(Defined).empty())
    declareAhead(Defined);
  TokenRange Body = range(Defined.getBody());
  if (!Receivers.empty())
    Edits.wrap({Body.Begin, Body.Begin + 1}, "", std::exchange(Receivers, ""));
  // Harmless in C if nobody uses the value, but undefined in C++.
  if (!Defined.getReturnType()->isVoidType() && !Defined.isMain() &&
      !Defined.isNoReturn() && mayFallThrough(Defined.getBody()))
    Edits.insert(Body.End - 1, "return {}; ");
}

} // namespace pemap::rewrite
