// The exact model of a loop statement with affine control, from which a
// schedule is made. Its sets have inputs as parameters, named as in a Formula.
#ifndef PEMAP_ANALYSIS_SCOP_H
#define PEMAP_ANALYSIS_SCOP_H

#include "pemap/Analysis/Leaves.h"
#include "pemap/Analysis/Rotation.h"

#include <isl/cpp.h>

namespace pemap {

/// An isl object that may be null, which isl's own refuse to copy.
template <typename T> struct Nullable : T {
  Nullable() = default;
  Nullable(const T &Value) {
    if (!Value.is_null())
      T::operator=(Value);
  }
  Nullable(const Nullable &Other) : Nullable(static_cast<const T &>(Other)) {}
  Nullable &operator=(Nullable Other) {
    std::swap(this->ptr, Other.ptr);
    return *this;
  }
};

/// How far an access moves when one counter steps and the others stay.
enum class Stride { None, Adjacent, Far };

/// An array, or a scalar that leaves share, which is an array of rank 0.
struct Storage {
  /// Of a scalar.
  const clang::VarDecl *Variable = nullptr;
  InputId Base = 0;
  bool IsWritten = false;
  /// Whether its value may be read after the statement.
  bool IsLive = true;
  /// Whether it has a value before the statement.
  bool IsOutside = true;
  /// Whether it is the schedule's own, in place of one of the user's.
  bool IsTemporary = false;
  /// Of a scalar or a temporary.
  clang::QualType Element = {};
};

/// One read or one write that a leaf makes. `a[i] += x` has one of each.
struct Reference {
  unsigned Storage;
  bool Writes;
  /// Whether every instance of the leaf is sure to touch all its Cells.
  bool Always;
  /// From an instance to the elements that it may touch. Null where a read of
  /// unchanged memory cannot be followed.
  Nullable<isl::map> Cells;
  /// The same as a function, if it is an affine one; otherwise null.
  Nullable<isl::multi_aff> Subscripts;
  /// The lvalues in the leaf's text that make it, and which may be replaced.
  /// None if a callee or a definition does.
  std::vector<const clang::Expr *> Spellings;
  /// For each of the leaf's counters.
  std::vector<Stride> Strides;
  int64_t Bytes;
  /// Whether each instance in the domain of Cells is sure to touch them.
  bool Exact = false;
  /// Whether its spellings can be evaluated outside the leaf, because they name
  /// no variable that a leaf assigns.
  bool StandsAlone = true;
};

/// What a leaf does that reads and writes one element, and writes no other.
struct CellUpdate {
  /// All those to that element, and all their spellings.
  std::vector<unsigned> References;
  std::vector<const clang::Expr *> Spellings;
  bool AlwaysWrites = false;
  /// Set if the updates of one element may be made in any order and grouping.
  std::optional<Update> Regroups = {};
};

struct Leaf {
  LeafText Text;
  /// The values of the counters, in a tuple that is named after the leaf.
  isl::set Domain;
  /// Instances run in the lexicographic order of this.
  isl::multi_aff Time;
  std::vector<Reference> References;
  std::optional<CellUpdate> Updates = {};
  double Cycles = 0;
  /// Whether Text has a loop of its own that may be long.
  bool HasLongLoop = false;
};

struct Scop {
  const AnalysisContext &Context;
  std::vector<Leaf> Leaves = {};
  std::vector<Storage> Storages = {};
  DefinitionList Definitions = {};
  /// The inputs for which every leaf runs. A guard admits no others.
  isl::set Inputs = {};
  /// The values of the outermost counter.
  Nullable<isl::set> Outermost = {};
  /// If set, the loop has at least one period of steps, and the arrays of the
  /// handles count as written and have one shape.
  const Rotation *Rotates = nullptr;
  std::vector<InputId> Rotating = {};
};

enum class Planned {
  Nothing,
  Whole,
  /// Parts of the outermost loop may run as their data arrives.
  InParts,
};

/// Models \p Loop, and asks \p Plan for its schedule. The nest has the
/// footprint of the whole statement. Nothing if either cannot be had.
std::optional<Nest>
analyzeScop(const AnalysisContext &Context, const clang::Stmt &Loop,
            const clang::FunctionDecl &Owner,
            llvm::function_ref<Planned(const Scop &, Nest &)> Plan,
            const Rotation *Rotates = nullptr);

/// Whether two expressions are the same but for parentheses and conversions.
bool isSameExpression(const clang::Expr &A, const clang::Expr &B,
                      const clang::ASTContext &Context);

/// What to call the functions that a formula needs.
struct FormulaWords {
  const char *Min = "pemap::min", *Max = "pemap::max",
             *FloorDiv = "pemap::floorDiv";
};
Formula formulaOf(const isl::ast_expr &E, const FormulaWords &Words = {});

} // namespace pemap

#endif // PEMAP_ANALYSIS_SCOP_H
