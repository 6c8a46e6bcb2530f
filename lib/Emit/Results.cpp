#include "Body.h"

#include "pemap/Frontend/Cxx.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using llvm::formatv;

namespace pemap {
namespace {

/// Ties are settled by iteration where they can be told apart.
bool isOrdered(const Scalar &S) {
  return S.Reduces && !S.Reduces->InOrder &&
         (S.Member.Type->isRealFloatingType() || S.Reduces->HasFollowers) &&
         (S.Reduces->Operator == Reduction::Least ||
          S.Reduces->Operator == Reduction::Greatest);
}

bool keepsStart(const Scalar &S) { return S.Reduces && S.Reduces->KeepsStart; }

/// The class of <pemap/reductions.h> that collects \p S.
std::string collectorOf(const Scalar &S, Definitions &Defs) {
  const std::string Type = Defs.declareMutable(S.Member.Type);
  if (S.Result == Scalar::Scanned)
    return "pemap::Reduce<" + (S.Member.Type->isPointerType() ? "long" : Type) +
           ", pemap::Sum>";
  if (!S.Reduces)
    return "pemap::Last<" + Type + ">";
  if (!isOrdered(S) && !S.Reduces->InOrder)
    return formatv("pemap::Reduce<{0}, {1}>", Type,
                   operatorName(S.Reduces->Operator));
  return formatv("pemap::{0}<{1}, {2}, pemap::{3}>",
                 S.Reduces->InOrder ? "ExtremeInOrder" : "Extreme", Type,
                 operatorName(S.Reduces->Operator),
                 S.Reduces->LaterWins ? "LaterWins" : "EarlierWins");
}

std::string amountOf(const Update &Change, Printer &In, Definitions &Defs) {
  if (!Change.Operand)
    return Change.Subtracts ? "-1" : "1";
  const QualType Type = Change.Target->getType();
  // Without its first term, a sum of integers might overflow.
  if (Change.Repeated)
    In.Replaced[Change.Repeated] =
        Type->isRealFloatingType() ? "(" + Defs.declareMutable(Type) + ")-0.0"
                                   : "0UL";
  std::string Text = Change.Subtracts ? "-(" + Defs.declareMutable(Type) + ")" +
                                            In.operand(*Change.Operand)
                                      : In.expression(*Change.Operand);
  In.Replaced.erase(Change.Repeated);
  return Text;
}

} // namespace

/// Defines \p Name to hold the running sums, or else the other results, and
/// clears it if there are none.
std::string BodyEmitter::structure(std::string &Name, bool Running) {
  std::string Members, Merges;
  llvm::StringSet<> Taken = {"merge", "other", "restarts"};
  const auto Belongs = [&](const Scalar &S) {
    return S.Result != Scalar::Dead && (S.Result == Scalar::Scanned) == Running;
  };
  for (auto [S, Member] : llvm::zip(Facts.Scalars, Names.Members)) {
    if (!Belongs(S))
      continue;
    for (Member = baseName(S); !Taken.insert(Member).second;)
      Member += "_";
    Members += collectorOf(S, Defs) + " " + Member + ";\n";
  }
  for (const auto [Index, S, Member] :
       llvm::enumerate(Facts.Scalars, Names.Members)) {
    if (!Belongs(S) || S.Result == Scalar::Follows)
      continue;
    std::string Copies;
    for (const unsigned Follower : followersOf(Index, Facts))
      Copies += formatv("{0} = other.{0};\n", Names.Members[Follower]);
    const std::string Merge = formatv("{0}.merge(other.{0})", Member);
    Merges += Copies.empty() ? Merge + ";\n"
                             : "if (" + Merge + ") {\n" + Copies + "}\n";
  }
  if (!Running && Facts.scattersRestart()) {
    Members += "pemap::NaNWatch restarts;\n";
    Merges += "restarts.merge(other.restarts);\n";
  }
  if (Members.empty()) {
    Name.clear();
    return "";
  }
  return formatv(
      "struct {0} {{\n{1}\n{2}void merge(const {0} &other) {{\n{3}}\n};\n\n",
      Name, Members, qualifiers(), Merges);
}

std::string BodyEmitter::memberOf(const Scalar &S) const {
  return (S.Result == Scalar::Scanned ? RunningName : ResultsName) + "." +
         Names.Members[&S - Facts.Scalars.data()];
}

/// Whether the user's statements can work directly on the thread's total.
bool BodyEmitter::isBound(const Scalar &S) {
  const bool Accumulates = S.Result == Scalar::Scanned
                               ? !S.Member.Type->isPointerType()
                               : S.Reduces && !isOrdered(S) && !keepsStart(S);
  return Accumulates && (!S.Start || S.Mirrors) &&
         (!S.Variable || S.Member.Path.empty());
}

/// Starts the totals that work on a copy, and follows assignments from here on.
void BodyEmitter::startResults() {
  for (const Scalar &S : Facts.Scalars) {
    if (S.Result == Scalar::Scanned && S.Member.Type->isPointerType()) {
      Origins[&S] = Code.Outermost.addHelper(baseName(S) + "_first");
      Code.line(formatv("const auto {0} = {1};\n{1} += {2}.value;", Origins[&S],
                        lvalueOf(S), memberOf(S)));
    } else if ((S.Reduces || S.Result == Scalar::Scanned) && !isBound(S) &&
               !keepsStart(S)) {
      Code.line(lvalueOf(S) + " = " + memberOf(S) +
                (isOrdered(S) ? ".identity();" : ".value;"));
    }
  }
  walk(Facts.Statement, [&](const Stmt *S) {
    if (const Expr *Target = assignedBy(S))
      Assignments[Target] = cast<Expr>(S);
    if (const Expr *Object = copiedInto(S);
        llvm::is_contained(Facts.Deferred, Object))
      Assignments[Object] = cast<Expr>(S);
    return true;
  });
  Code.OnAssignment = [this](const Expr &Target, std::string Text) {
    return assignment(Target, std::move(Text));
  };
}

/// The update of \p Target through its accumulator, or else \p Text.
std::string BodyEmitter::accumulated(Printer &In, ArrayRef<const Expr *> Path,
                                     const Expr &Target, std::string Text) {
  const auto IsThis = [&](const Update &Change) {
    return Change.Target == &Target && Path.equals(Change.Path);
  };
  for (const Update &Mark : Facts.Marks)
    if (IsThis(Mark))
      return formatv("pemap::mark<{0}>({1}, {2})",
                     Defs.declareMutable(Target.getType()),
                     In.expression(Target), In.expression(*Mark.Operand));
  for (const auto [Own, Accumulator] : llvm::zip(Facts.Scatters, Accumulators))
    for (const Update &Change : Own.Updates) {
      if (!IsThis(Change))
        continue;
      const std::string Amount = amountOf(Change, In, Defs);
      return formatv("{0}.apply(&{1}, {2})", Accumulator, In.operand(Target),
                     Change.RestartsAtNaN
                         ? ResultsName + ".restarts.noteNaN(" + Amount + ")"
                         : Amount);
    }
  return Text;
}

/// Prints a callee again for each call that leads to an update. \p Caller
/// prints the function at the end of \p Path.
std::string BodyEmitter::calleesWithUpdates(Printer &Caller,
                                            ArrayRef<const Expr *> Path) {
  std::string Text;
  Caller.Accumulators = Accumulators;
  std::vector<Update> All = Facts.Marks;
  for (const Scatter &Own : Facts.Scatters)
    llvm::append_range(All, Own.Updates);
  for (const Update &Change : All) {
    const auto Longer = ArrayRef(Change.Path).take_front(Path.size() + 1);
    if (Longer.size() <= Path.size() || Longer.drop_back() != Path ||
        Caller.Versions.contains(Longer.back()))
      continue;
    const FunctionDecl &Callee =
        *asCall(Longer.back())->Callee->getDefinition();
    Caller.Versions[Longer.back()] =
        Defs.Identifiers.global(Defs.function(Callee) + "_in_" + Names.Body);
    const std::string Own =
        printFunction(Callee, Defs, Surveys, [&](Printer &Inner) {
          Text += calleesWithUpdates(Inner, Longer);
          Inner.OnAssignment = [&, this](const Expr &Target,
                                         std::string Plain) {
            return accumulated(Inner, Longer, Target, std::move(Plain));
          };
          return Caller.Versions.at(Longer.back());
        });
    Text += Own;
  }
  return Text;
}

/// An assignment to \p S that also says that it happened.
std::string BodyEmitter::tracked(const Scalar &S, const Expr &Whole,
                                 const std::string &Text) {
  const auto [Choice, New] = asConditionalAssignment(Whole, S);
  std::string Taken =
      Flags.at(&S) + " = true, " +
      (Choice ? lvalueOf(S) + " = " + Code.operand(*New) : Text);
  if (const Scalar &Leader = Facts.Scalars[S.Leader];
      S.Result == Scalar::Follows && Leader.Mirrors) {
    const auto Mirror = Code.Replaced.extract(Leader.Uses.front());
    Taken += ", " + Mirror.mapped() + " = " + Code.expression(*Mirror.key()) +
             ", " + lvalueOf(S);
    Code.Replaced[Mirror.key()] = Mirror.mapped();
  }
  if (!Choice)
    return "(" + Taken + ")";
  return formatv("({0}{1} ? ({2}) : {3})",
                 New == Choice->getTrueExpr() ? "" : "!",
                 Code.operand(*Choice->getCond()), Taken, lvalueOf(S));
}

std::string BodyEmitter::assignment(const Expr &Target, std::string Text) {
  // While it is taken out, the assignment can be printed again without us.
  auto Entry = Assignments.extract(&Target);
  if (!Entry)
    return Text;
  const Expr &Whole = *Entry.mapped();
  Text = accumulated(Code, {}, Target, std::move(Text));
  if (llvm::is_contained(Facts.Deferred, &Target)) {
    const auto *Op = dyn_cast<BinaryOperator>(&Whole);
    const std::string Place = Code.expression(Target);
    Code.Replaced[&Target] =
        formatv("pemap::{0}<{1}>({2})",
                copiedInto(&Whole) || (Op && Op->getOpcode() == BO_Assign)
                    ? "deferred"
                    : "deferredUpdate",
                Commit, Place);
    Text = Code.expression(Whole);
    Code.Replaced.erase(&Target);
  }
  for (const Scalar &S : Facts.Scalars) {
    if (S.Mirrored == &Target)
      Text = "(" + lvalueOf(S) + " = " + Text + ")";
    else if (S.isUsedBy(&Target) && Flags.contains(&S))
      Text = tracked(S, Whole, Text);
    else if (S.isUsedBy(&Target) && S.Reduces &&
             (S.Reduces->RestartsAtNaN || S.Reduces->InOrder))
      Text = memberOf(S) + ".noteNaN(" + Text + ")";
  }
  Assignments.insert(std::move(Entry));
  return Text;
}

void BodyEmitter::collectResults() {
  for (const auto [Index, S] : llvm::enumerate(Facts.Scalars)) {
    if (S.Result == Scalar::LastAssigned) {
      Code.line(formatv("if ({0})\n{1}.set({2}, {3});", Flags.at(&S),
                        memberOf(S), lvalueOf(S), position()));
    } else if (isOrdered(S)) {
      const std::string Add =
          formatv("{0}.add({1}, {2})", memberOf(S), lvalueOf(S), position());
      std::string Assigned, Copies;
      for (const unsigned Position : followersOf(Index, Facts)) {
        const Scalar &Follower = Facts.Scalars[Position];
        Assigned = Flags.at(&Follower);
        Copies += formatv("{0} = {{{1}, 0};\n", memberOf(Follower),
                          lvalueOf(Follower));
      }
      Code.line(Copies.empty() ? Add + ";"
                               : "if (" + Assigned + " && " + Add + ") {\n" +
                                     Copies + "}");
    } else if (keepsStart(S)) {
      Code.line(memberOf(S) + ".merge({" + lvalueOf(S) + "});");
    } else if (Origins.contains(&S)) {
      Code.line(memberOf(S) + ".value = " + lvalueOf(S) + " - " +
                Origins.at(&S) + ";");
    } else if ((S.Reduces || S.Result == Scalar::Scanned) && !isBound(S)) {
      Code.line(memberOf(S) + ".value = " + lvalueOf(S) + ";");
    }
  }
}

void BodyEmitter::keepFinalValues() {
  for (const Scalar &S : Facts.Scalars)
    if (S.Result == Scalar::Final)
      Code.line(memberOf(S) + ".set(" + lvalueOf(S) + ");");
}

} // namespace pemap
