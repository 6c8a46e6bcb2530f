#ifndef PEMAP_FRONTEND_SURVEY_H
#define PEMAP_FRONTEND_SURVEY_H

#include "pemap/Frontend/Diagnostics.h"

#include "clang/AST/ASTContext.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallPtrSet.h"

#include <map>
#include <optional>

namespace pemap {

/// What a statement needs in order to be printed outside its function.
/// Variables are canonical declarations.
struct Survey {
  /// Declared outside the statement, and used by it or by its callees.
  llvm::SetVector<const clang::VarDecl *> Captured;
  /// Declared outside too, but with a value that is known now.
  llvm::SetVector<const clang::VarDecl *> Constants;
  /// Definitions, each after those that it calls.
  llvm::SetVector<const clang::FunctionDecl *> Callees;
  std::optional<Refusal> Obstacle;
  std::optional<Refusal> HostOnly;
  /// Set when the program reads an errno that the statement may set.
  bool KeepsErrno = false;
  /// Whether it may assign anything but its own variables.
  bool WritesOutside = false;
};

class Surveyor {
public:
  explicit Surveyor(clang::ASTContext &Context);

  const Survey &of(const clang::Stmt &S);
  const Survey &of(const clang::FunctionDecl &Definition);

  /// Whether \p Variable always holds its constant initialiser, and so can be
  /// defined again in generated code.
  bool isConstant(const clang::VarDecl &Variable);

private:
  void collect(const clang::Stmt &S, const clang::FunctionDecl *Owner,
               Survey &Into);
  void checkNode(const clang::Stmt &S, Survey &Into);
  void checkType(clang::QualType Type, clang::SourceLocation Where,
                 Survey &Into);
  void checkLocal(const clang::VarDecl &Variable, Survey &Into);
  void addCall(const clang::CallExpr &Call, Survey &Into);

  clang::ASTContext &Context;
  bool ReadsMathErrno;
  std::map<const void *, Survey> Surveys;
  llvm::SmallPtrSet<const clang::FunctionDecl *, 8> InProgress;
  llvm::DenseMap<const clang::VarDecl *, bool> KnownConstant;
};

/// Whether generated code spells the value of \p Call, a built-in such as
/// __builtin_inf, instead of calling it.
bool foldsToConstant(const clang::CallExpr &Call,
                     const clang::ASTContext &Context);

/// Whether \p S, apart from its children, is something that kernels may hold.
bool isPrintable(const clang::Stmt &S);

/// Whether generated code can define \p Type again.
bool isPrintableType(clang::QualType Type);

/// The most private storage that one variable takes in a GPU thread.
constexpr int64_t MaxPrivateBytes = 16384;

} // namespace pemap

#endif // PEMAP_FRONTEND_SURVEY_H
