// Coordinates are isl parameters, like inputs. So a slice of a leaf's domain
// says which iteration of each enclosing step it belongs to, and the sets that
// become formulas have no dimensions.
#ifndef PEMAP_LIB_SCHEDULE_FORMULAS_H
#define PEMAP_LIB_SCHEDULE_FORMULAS_H

#include "pemap/Analysis/Scop.h"
#include "pemap/Schedule/Schedule.h"

#include <set>

namespace pemap {

isl::id idOf(isl::ctx Context, unsigned Coordinate);
/// As a function on \p Domain, which may have no dimensions.
isl::aff coordinateOn(const isl::set &Domain, unsigned Coordinate);
isl::aff dimensionOf(const isl::set &Domain, unsigned Dimension);
/// The points of \p Domain at which \p Dimension equals \p Coordinate.
isl::set bound(const isl::set &Domain, unsigned Dimension, unsigned Coordinate);
/// Those at which it lies from coordinate \p First to coordinate \p Last.
isl::set within(const isl::set &Domain, unsigned Dimension, unsigned First,
                unsigned Last);
isl::set withoutCoordinates(isl::set Values,
                            llvm::ArrayRef<unsigned> Coordinates);
/// One convex set that contains \p Values.
isl::basic_set hullOf(const isl::set &Values);

/// Turns sets and functions into text, and keeps that text within int.
class Formulas {
public:
  /// A new coordinate.
  unsigned add(const clang::VarDecl *Counter, const char *Suffix = "");

  Formula of(const isl::pw_aff &Value, const isl::set &Context);
  /// The test for \p Values; empty if \p Context implies it.
  Formula test(const isl::set &Values, const isl::set &Context);
  /// For each constraint of \p Values that \p Context does not imply, the test
  /// that it fails.
  std::vector<Formula> violations(const isl::basic_set &Values,
                                  const isl::set &Context);

  /// Bounds \p Coordinate in \p Values, and narrows \p Context to those bounds.
  Axis axis(unsigned Coordinate, const isl::set &Values, isl::set &Context);
  /// The same for each, with bounds that do not depend on the others.
  Axes box(llvm::ArrayRef<unsigned> Coordinates, const isl::set &Values,
           isl::set &Context);

  /// Bounds \p First in \p Values, and narrows \p Context to the stretches from
  /// there to \p Last that lie within those bounds.
  Axis stretch(unsigned First, unsigned Last, const isl::set &Values,
               isl::set &Context);

  /// The counters of \p Domain where its coordinates fix them, and else 0.
  std::vector<Formula> counters(const isl::set &Domain);

  /// Runs \p Instances, of leaves of \p Model, in the user's order.
  Code inOrder(const isl::union_set &Instances, const Scop &Model,
               const isl::set &Context);

  /// How large inputs and counters may be without an overflow in any formula.
  int64_t limit() const;

  std::vector<Coordinate> Coordinates;
  std::set<Formula> UsedInputs;

private:
  /// At most Factor times the limit, plus Constant.
  struct Magnitude {
    double Factor = 0, Constant = 0;
  };
  Magnitude measure(const isl::ast_expr &E);
  Formula text(const isl::ast_expr &E);
  Code codeOf(const isl::ast_node &Node, const Scop &Model);

  Magnitude Greatest = {2, 0};
};

/// The position in Scop::Leaves of the leaf that a tuple is named after.
unsigned leafNamed(llvm::StringRef Name);

} // namespace pemap

#endif // PEMAP_LIB_SCHEDULE_FORMULAS_H
