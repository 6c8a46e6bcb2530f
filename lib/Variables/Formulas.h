// Arithmetic on intervals that is left to the launch, as in <pemap/reach.h>.
#ifndef PEMAP_LIB_VARIABLES_FORMULAS_H
#define PEMAP_LIB_VARIABLES_FORMULAS_H

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace pemap::variables {

/// Each formula stands for one integer of a thread, so that what a test shows
/// of it holds wherever it is used.
class Formulas {
public:
  using Id = unsigned;
  /// What the tests on a path have made of some formulas.
  using Facts = std::map<Id, Id>;

  /// Text with a `$` for each operand.
  struct Line {
    std::string Format;
    llvm::SmallVector<Id, 2> Operands = {};
  };

  Id constant(const llvm::APSInt &Value);
  Id constant(int64_t Value) { return constant(llvm::APSInt::get(Value)); }
  Id argument(unsigned Index);
  /// The same in all threads, unless \p Varies.
  Id given(std::string Text, bool Varies);
  /// Of an operation whose operands determine its result.
  Id apply(std::string Format, llvm::ArrayRef<Id> Operands);
  /// Of an integer that equals no other.
  Id fresh(std::string Format, llvm::ArrayRef<Id> Operands = {});
  Id convert(Id Source, const std::string &Type);

  static Id refined(Id Formula, const Facts &Known);
  /// Notes that \p Formula is "atMost" or "atLeast" \p Bound.
  void bound(Id Formula, const char *Relation, Id Bound, Facts &Known);
  /// \p AtStart holds in each iteration only if it contains \p AtEnd.
  void assume(Id AtStart, Id AtEnd) { Assumptions[AtStart] = AtEnd; }

  /// Adds the arguments that move \p Formula, other than as its bounds.
  void findArguments(Id Formula, std::set<unsigned> &Into) const;
  /// Statements for \p Uses, and for what they need.
  std::string print(std::vector<Line> Uses) const;

private:
  struct Node {
    Line Text;
    bool Varies = false;
    bool HasBound = false;
    std::optional<unsigned> Argument = std::nullopt;
    /// Set if it converts its operand.
    std::string Type = {};
  };

  void narrow(Id Formula, Id Narrower, Facts &Known);

  std::vector<Node> Nodes;
  std::map<std::pair<std::string, std::vector<Id>>, Id> ByText;
  std::map<Id, Id> Assumptions;
};

} // namespace pemap::variables

#endif // PEMAP_LIB_VARIABLES_FORMULAS_H
