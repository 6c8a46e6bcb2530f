#ifndef PEMAP_FRONTEND_TAGGEDMODULE_H
#define PEMAP_FRONTEND_TAGGEDMODULE_H

#include "pemap/Frontend/Regions.h"
#include "pemap/Frontend/Syntax.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueHandle.h"

namespace clang {
class CompilerInstance;
} // namespace clang

namespace pemap {
class Surveyor;

/// A variable-length dimension of a captured variable.
struct CapturedExtent {
  const clang::VarDecl *Variable;
  VariableExtent Extent;
};

/// A statement that may run outside its function, in that function's IR.
struct TaggedStatement {
  /// The statement's code is what lies between these two blocks' starts.
  llvm::BasicBlock *Begin = nullptr;
  llvm::BasicBlock *End = nullptr;
  /// The address of each variable of Survey::Captured.
  std::vector<llvm::Value *> Addresses;
  std::vector<CapturedExtent> Extents;
  /// The length of each of those.
  std::vector<llvm::Value *> Lengths;
};

/// Unoptimised IR of the regions and their callees, joined to the AST. It is
/// only analysed, never compiled.
class TaggedModule {
public:
  TaggedModule(clang::CompilerInstance &Compiler,
               llvm::ArrayRef<Region> Regions, Surveyor &Surveys);
  ~TaggedModule();

  llvm::Module &module() const { return *Module; }

  /// Null if \p S cannot run, or cannot move.
  const TaggedStatement *find(const clang::Stmt &S) const;

  /// The block that evaluates the condition of \p Loop.
  llvm::BasicBlock *conditionOf(const clang::Stmt &Loop) const;

  /// The storage of a local variable that is read or assigned somewhere.
  llvm::Value *addressOf(const clang::VarDecl &Local) const;

  /// The lvalue that \p Access loads or stores; null if that is not known.
  const clang::Expr *sourceOf(const llvm::Instruction &Access) const;
  /// The calls that were inlined around \p Access, outermost first. Nothing if
  /// one is the library's, or a constructor's.
  std::optional<std::vector<const clang::Expr *>>
  pathTo(const llvm::Instruction &Access) const;

private:
  friend class Tagger;
  void resolveMarkers();
  using CodeOfFunctions =
      llvm::MapVector<const clang::FunctionDecl *, llvm::WeakTrackingVH>;

  void resolveTags();
  void resolveCalls(const CodeOfFunctions &Emitted);
  void forgetExceptions();

  llvm::LLVMContext Context;
  std::unique_ptr<llvm::Module> Module;
  /// What the markers and the debug lines number; zero is nothing.
  std::vector<const clang::Stmt *> Nodes = {nullptr};
  llvm::DenseMap<const clang::Stmt *, TaggedStatement> Statements;
  llvm::DenseMap<const clang::Stmt *, llvm::BasicBlock *> Conditions;
  llvm::DenseMap<const clang::VarDecl *, llvm::Value *> Locals;
};

/// What keeps the statements of \p Function from moving; empty if nothing does.
llvm::StringRef whyNotAnalysable(const clang::FunctionDecl &Function);
inline bool isAnalysable(const clang::FunctionDecl &Function) {
  return whyNotAnalysable(Function).empty();
}

} // namespace pemap

#endif // PEMAP_FRONTEND_TAGGEDMODULE_H
