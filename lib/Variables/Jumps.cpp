// Annotated locals whose declarations a goto or a switch jumps past. No jump
// may pass the object that tells the runtime of such a variable.
#include "Translation.h"

#include "llvm/ADT/SmallPtrSet.h"

using namespace clang;

namespace pemap::variables {
namespace {

struct Jump {
  const Stmt *From, *To;
};

SmallVector<Jump> jumpsIn(const Stmt *Body) {
  SmallVector<Jump> Found;
  walkEvaluated(Body, [&](const Stmt *S) {
    if (const auto *Goto = dyn_cast<GotoStmt>(S))
      Found.push_back({S, Goto->getLabel()->getStmt()});
    else if (const auto *Switch = dyn_cast<SwitchStmt>(S))
      for (const SwitchCase *Case = Switch->getSwitchCaseList(); Case;
           Case = Case->getNextSwitchCase())
        Found.push_back({S, Case});
  });
  return Found;
}

const Stmt *withoutLabels(const Stmt *S) {
  while (isa<LabelStmt, SwitchCase>(S))
    S = isa<LabelStmt>(S) ? cast<LabelStmt>(S)->getSubStmt()
                          : cast<SwitchCase>(S)->getSubStmt();
  return S;
}

bool isIn(ArrayRef<const Stmt *> Statements, const Stmt *Part) {
  return llvm::any_of(Statements, [&](const Stmt *Outer) {
    return contains(Outer, [&](const Stmt *S) { return S == Part; });
  });
}

} // namespace

std::optional<std::string> declareAcrossJumps(const VarDecl &Variable,
                                              const DeclStmt &Declaration,
                                              StringRef Arguments,
                                              Translation &Unit) {
  const Stmt *Body = cast<Decl>(Variable.getDeclContext())->getBody();
  const CompoundStmt *Block = nullptr;
  ArrayRef<const Stmt *> Earlier, Scope;
  walkEvaluated(Body, [&](const Stmt *S) {
    const auto *Around = dyn_cast<CompoundStmt>(S);
    if (!Around)
      return;
    const ArrayRef<const Stmt *> All(Around->body_begin(), Around->body_end());
    for (const auto [Index, Child] : llvm::enumerate(All)) {
      if (withoutLabels(Child) != &Declaration)
        continue;
      Block = Around;
      Earlier = All.take_front(Index + 1);
      Scope = All.drop_front(Index + 1);
    }
  });

  llvm::SmallSetVector<const Stmt *, 4> Entries;
  const Stmt *Switch = nullptr;
  bool IsSimple = true;
  for (const auto [From, To] : jumpsIn(Body)) {
    const bool StartsInside = isIn(Earlier, From) || isIn(Scope, From);
    if (isIn(Scope, To) && !isIn(Scope, From)) {
      Entries.insert(withoutLabels(To));
      IsSimple &= llvm::any_of(Scope, [&, To = To](const Stmt *S) {
        return withoutLabels(S) == withoutLabels(To);
      });
    }
    if (isa<SwitchStmt>(From) && cast<SwitchStmt>(From)->getBody() == Block)
      Switch = From;
    else if (isIn(Earlier, To))
      IsSimple &= isIn(Earlier, From);
    else if (isIn(Scope, To))
      IsSimple &= StartsInside;
  }
  if (Entries.empty() || (Variable.isStaticLocal() && !IsSimple))
    return std::nullopt;
  if (!IsSimple) {
    Unit.Whole.error(Variable.getLocation(),
                     "a jump passes the declaration of the annotated variable "
                     "'" +
                         Variable.getName() + "'; declare it before the jump");
    return "";
  }

  const std::string Name = "pemap_" + Variable.getNameAsString();
  const std::string Guard = " pemap::host::PassedLocal " + Name + "; ";
  std::string Text = (" pemap::host::declare(" + Arguments + "); ").str();
  if (!Variable.isStaticLocal()) {
    Text = (" " + Name + ".enter(" + Arguments + "); ").str();
    if (Switch)
      Unit.Edits.add(Rewrites::InBlock, Switch->getSourceRange(), "{" + Guard,
                     " }");
    else
      Unit.Edits.add(Rewrites::Lifetime, Block->getLBracLoc(), "", Guard);
  }
  for (const Stmt *Entry : Entries)
    Unit.Edits.add(Rewrites::AfterStatement, Entry->getSourceRange(), Text);
  return Text;
}

} // namespace pemap::variables
