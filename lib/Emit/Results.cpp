#include "Body.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace clang;
using llvm::formatv;

namespace pemap {
namespace {

/// Ties are settled by iteration where they can be told apart.
bool isOrdered(const Scalar &S) {
  return S.Reduces &&
         (S.Member.Type->isRealFloatingType() || S.Reduces->HasFollowers) &&
         (S.Reduces->Operator == Reduction::Least ||
          S.Reduces->Operator == Reduction::Greatest);
}

/// The class of <pemap/reductions.h> that collects \p S.
std::string collectorOf(const Scalar &S, Definitions &Defs) {
  const std::string Type = Defs.declareMutable(S.Member.Type);
  if (S.Result == Scalar::Scanned)
    return "pemap::Reduce<" + (S.Member.Type->isPointerType() ? "long" : Type) +
           ", pemap::Sum>";
  if (!S.Reduces)
    return "pemap::Last<" + Type + ">";
  if (!isOrdered(S))
    return formatv("pemap::Reduce<{0}, {1}>", Type,
                   operatorName(S.Reduces->Operator));
  return formatv("pemap::Extreme<{0}, {1}, pemap::{2}>", Type,
                 operatorName(S.Reduces->Operator),
                 S.Reduces->LaterWins ? "LaterWins" : "EarlierWins");
}

} // namespace

/// Defines \p Name to hold the running sums, or else the other results, and
/// clears it if there are none.
std::string BodyEmitter::structure(std::string &Name, bool Running) {
  std::string Members, Merges;
  llvm::StringSet<> Taken = {"merge", "other"};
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
                               : S.Reduces && !isOrdered(S);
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
    } else if ((S.Reduces || S.Result == Scalar::Scanned) && !isBound(S)) {
      Code.line(lvalueOf(S) + " = " + memberOf(S) +
                (isOrdered(S) ? ".identity();" : ".value;"));
    }
  }
  walk(Facts.Statement, [&](const Stmt *S) {
    if (const Expr *Target = assignedBy(S))
      Assignments[Target] = cast<Expr>(S);
    return true;
  });
  Code.OnAssignment = [this](const Expr &Target, std::string Text) {
    return assignment(Target, std::move(Text));
  };
}

/// The update of \p Target through its accumulator, or else \p Text.
std::string BodyEmitter::accumulated(Printer &In, const Expr &Target,
                                     std::string Text) {
  for (const auto [Own, Accumulator] : llvm::zip(Facts.Scatters, Accumulators))
    for (const Update &Change : Own.Updates) {
      if (Change.Target != &Target)
        continue;
      std::string Amount = Change.Subtracts ? "-1" : "1";
      if (Change.Operand)
        Amount = Change.Subtracts
                     ? "-(" + Defs.declareMutable(Target.getType()) + ")" +
                           In.operand(*Change.Operand)
                     : In.expression(*Change.Operand);
      return formatv("{0}.apply(&{1}, {2})", Accumulator, In.operand(Target),
                     Amount);
    }
  return Text;
}

/// Prints those callees again that make an update, or lead to one.
std::string BodyEmitter::calleesWithUpdates() {
  std::string Text;
  Code.Accumulators = Accumulators;
  for (const FunctionDecl *Callee : Surveys.of(*Facts.Statement).Callees) {
    const bool Updates = llvm::any_of(Facts.Scatters, [&](const Scatter &Own) {
      return llvm::any_of(Own.Updates, [&](const Update &Change) {
        return contains(Callee->getBody(),
                        [&](const Stmt *S) { return S == Change.Whole; });
      });
    });
    if (!Updates && llvm::none_of(Surveys.of(*Callee).Callees,
                                  [&](const FunctionDecl *Inner) {
                                    return Code.Versions.contains(Inner);
                                  }))
      continue;
    Code.Versions[Callee] =
        Defs.Identifiers.global(Defs.function(*Callee) + "_in_" + Names.Body);
    Text += printFunction(*Callee, Defs, Surveys, [&](Printer &Own) {
      Own.Versions = Code.Versions;
      Own.Accumulators = Accumulators;
      Own.OnAssignment = [this, &Own](const Expr &Target, std::string Plain) {
        return accumulated(Own, Target, std::move(Plain));
      };
    });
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
  Text = accumulated(Code, Target, std::move(Text));
  if (llvm::is_contained(Facts.Deferred, &Target)) {
    const auto *Op = dyn_cast<BinaryOperator>(&Whole);
    const std::string Place = Code.expression(Target);
    Code.Replaced[&Target] = formatv(
        "pemap::{0}<{1}>({2})",
        Op && Op->getOpcode() == BO_Assign ? "deferred" : "deferredUpdate",
        Commit, Place);
    Text = Code.expression(Whole);
    Code.Replaced.erase(&Target);
  }
  for (const Scalar &S : Facts.Scalars) {
    if (S.Mirrored == &Target)
      Text = "(" + lvalueOf(S) + " = " + Text + ")";
    else if (S.isUsedBy(&Target) && Flags.contains(&S))
      Text = tracked(S, Whole, Text);
    else if (S.isUsedBy(&Target) && S.Reduces && S.Reduces->RestartsAtNaN)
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
