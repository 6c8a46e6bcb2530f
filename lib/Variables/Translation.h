// What the stages of a CUDA source's translation share.
#ifndef PEMAP_LIB_VARIABLES_TRANSLATION_H
#define PEMAP_LIB_VARIABLES_TRANSLATION_H

#include "Accesses.h"
#include "Exposures.h"
#include "KernelEffects.h"
#include "Reach.h"

#include <map>

namespace pemap::variables {

/// Edits to the user's text, each made once however many instances of a
/// template ask for it.
class Rewrites {
public:
  /// Of edits with one range, the later kinds enclose the earlier.
  enum Kind {
    Replacement,
    Conversion,
    Shift,
    Allocation,
    Reading,
    Writing,
    Passing,
    Lifetime,
    BeforeCall,
    Settling,
    Origin,
    // These take a statement with its semicolon.
    InBlock,
    LoopChecks,
    AfterStatement,
  };

  /// If instances ask for different texts, all are used.
  void add(Kind What, clang::SourceRange Range, const llvm::Twine &Before,
           const llvm::Twine &After = "");
  void before(const clang::Expr *E, const llvm::Twine &Check) {
    add(BeforeCall, E->getSourceRange(), "(" + Check + ", ", ")");
  }
  void applyTo(SourceEdits &Edits) const;

private:
  using Key = std::tuple<Kind, clang::SourceLocation, clang::SourceLocation>;
  std::map<Key, llvm::SmallVector<std::pair<std::string, std::string>, 1>> All;
};

struct Translation {
  /// Whether all calls, or launches, of \p Function are in this file, by name.
  bool isOnlyCalledHere(const clang::FunctionDecl &Function) const;

  const Program &Whole;
  llvm::MapVector<const clang::FunctionDecl *, FunctionFacts> Facts = {};
  llvm::MapVector<const clang::FunctionDecl *, KernelEffects> Kernels = {};
  /// The statements that the runtime may run elsewhere, without their checks.
  llvm::DenseSet<const clang::Stmt *> Nests = {};
  /// Where those start that may leave nothing with their region.
  llvm::DenseSet<clang::SourceLocation> LoneNests = {};
  Exposures Risks{Whole};
  /// The functions that tell of pointers that they move back.
  FunctionSet Shifting = {};
  std::map<const clang::FunctionDecl *, KernelReach> Reaches = {};
  /// The slots that a function gets as its first parameters.
  std::map<const clang::FunctionDecl *, llvm::SmallVector<std::string>>
      PassedSlots = {};
  /// Whether a pointer may lie before its object, with no record of that.
  bool MayShiftUnseen = false;
  bool HasRegions = false;
  bool IsWholeProgram = false;
  Rewrites Edits = {};
  std::string Prologue = {};
  /// Statements that run before main.
  std::string StartUp = {};
};

void recordShifts(Translation &Unit);

/// Gives inline functions and templates with checks symbols of their own, and
/// notes those that must do without.
void separateSymbols(Translation &Unit);
void guardUncheckedCalls(const clang::FunctionDecl &Function,
                         Translation &Unit);

/// If a jump passes \p Declaration, tells the runtime of \p Variable where the
/// jump lands, and returns the text that is to follow the declaration.
std::optional<std::string>
declareAcrossJumps(const clang::VarDecl &Variable,
                   const clang::DeclStmt &Declaration,
                   llvm::StringRef Arguments, Translation &Unit);

/// Tells the runtime of objects, and of the host's uses of them.
void checkHostCode(Translation &Unit);

/// Moves the check of \p Use before a loop if it can, and says whether it did.
bool hoistCheck(const Access &Use, const clang::FunctionDecl &Function,
                Translation &Unit);
/// \p E as text that may be evaluated once more, just before it.
std::optional<std::string> repeatable(const clang::Expr *E,
                                      const clang::ASTContext &AST);
/// What makes a pointer to, or from, \p E acceptable to a template.
inline std::string pointerCast(const clang::Expr &E) {
  return E.getType()->isVariablyModifiedType() ? "(pemap::host::Pointer)" : "";
}
/// How often the loops of \p Path run what they hold, if that is a constant.
std::optional<uint64_t> constantTrips(llvm::ArrayRef<const clang::Stmt *> Path,
                                      const clang::ASTContext &AST);
/// Whether \p Last, below \p Path, runs whenever the loops of \p Path do.
bool isUnconditional(llvm::ArrayRef<const clang::Stmt *> Path,
                     const clang::Stmt *Last);

/// A pointer that a kernel gets, as pemap::device::Link.
struct Link {
  /// Adds those in an object of \p Type, which is an argument if \p Depth is 0.
  static void collect(clang::QualType Type, const Usage &Of, bool DropsConst,
                      unsigned Depth, const clang::ASTContext &AST,
                      std::vector<Link> &Into);
  std::string text(unsigned Argument, llvm::StringRef Name) const;

  unsigned Use;
  int64_t Offset = 0;
  int64_t Stride = 0;
  std::vector<Link> Inner = {};
  unsigned Depth = 0;
};
std::string useText(unsigned Uses);
/// What the runtime knows a kernel's overloads and instances by.
std::string kernelKey(const clang::FunctionDecl &Kernel);
/// Tells those apart. Never zero.
unsigned instanceKey(const clang::FunctionDecl &Kernel);

/// A slot with a value that device code only loads.
struct SmallSlot {
  std::string Name;
  int64_t Bytes;
  llvm::SmallVector<std::pair<const clang::Expr *, const clang::FunctionDecl *>>
      Mentions;
};
/// Hands the slots down from the launches, where the functions on the way can
/// take more parameters.
void passAsParameters(llvm::ArrayRef<SmallSlot> Slots, Translation &Unit);

/// Hands each launch to the runtime, and starts copies early.
void editLaunches(Translation &Unit);

/// Lets device code reach variables by name, and declares the kernels.
void editDeviceCode(Translation &Unit);

} // namespace pemap::variables

#endif // PEMAP_LIB_VARIABLES_TRANSLATION_H
