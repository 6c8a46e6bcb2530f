#ifndef PEMAP_LIB_ANALYSIS_ACCESSES_H
#define PEMAP_LIB_ANALYSIS_ACCESSES_H

#include "Evaluator.h"

#include "llvm/ADT/MapVector.h"

namespace pemap {

/// An outline with the means to reason about it.
struct Model {
  explicit Model(Outline &Nest)
      : Nest(Nest), Host(Nest, Table), Values(Nest, Table, Host) {}

  Outline &Nest;
  Symbols Table;
  HostValues Host;
  Evaluator Values;
};

/// One case of a load or store that other iterations, or the host, can see.
struct Access {
  enum {
    InLoop,
    /// Read once, on the host or by every iteration.
    Hoisted,
    /// The place of a slot, which only the host touches.
    OfSlot,
  } Origin;
  /// Null for a slot.
  const llvm::Instruction *Instruction;
  const clang::Expr *Source;
  bool Writes;
  InputId Base;
  Polynomial Offset; ///< In bytes.
  int64_t Bytes;
  std::vector<Polynomial> Strides;
  Set Points;
  /// Whether it happens at every one of Points.
  bool Exact;
  /// If Base is an array of rows: the entry of each table, outermost first.
  struct Entry {
    Polynomial Offset;
    std::vector<Polynomial> Strides;
    /// For a vector's row: how far after the entry the pointer to its end is.
    int64_t EndDistance = 0;
  };
  std::vector<Entry> Rows = {};
  /// Whether it loads such an entry; it then covers the end's pointer too.
  bool StartsVector = false;

  /// The entries of the tables, and then the offset in the row.
  std::vector<Entry> subscripts() const;
  bool comesFromData(const Symbols &Table) const;
};

using AccessesByBase = llvm::MapVector<InputId, std::vector<const Access *>>;

/// Each follows all that can precede it in one iteration. Fails where the array
/// behind a pointer is not known.
std::variant<std::vector<Access>, Refusal> collectAccesses(Model &M);

/// The base address that \p Address is an offset from, if there is just one.
std::optional<SymbolId> baseOf(const Polynomial &Address, const Symbols &Table);

/// The variable through which the nest reaches array \p Id.
const clang::VarDecl &rootOf(InputId Id, const Symbols &Table);

/// If pointer \p End is loaded from the entry that gives the row of \p A, just
/// after the row's own pointer, and \p A stays below it: how far after.
std::optional<int64_t> distanceToRowEnd(Model &M, const Access &A,
                                        SymbolId End);

/// The user's words for \p A, and where they are.
std::string describe(const Access &A, const Model &M);
clang::SourceLocation locate(const Access &A);

} // namespace pemap

#endif // PEMAP_LIB_ANALYSIS_ACCESSES_H
