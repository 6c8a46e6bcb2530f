// The user's functions and annotated variables, and which calls may launch.
#ifndef PEMAP_LIB_VARIABLES_PROGRAM_H
#define PEMAP_LIB_VARIABLES_PROGRAM_H

#include "pemap/Frontend/Annotations.h"
#include "pemap/Frontend/Syntax.h"

#include "clang/AST/ExprCXX.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/SetVector.h"

namespace pemap {
class SourceEdits;
} // namespace pemap

namespace pemap::variables {

/// A call or a construction.
struct Call {
  static std::optional<Call> of(const clang::Stmt *S);

  /// Null for an argument that no parameter describes.
  clang::QualType parameterType(unsigned Index) const;
  llvm::StringRef name() const;

  const clang::Expr *E;
  /// Null if it is chosen at run time.
  const clang::FunctionDecl *Callee;
  /// What `this` is, or points to.
  const clang::Expr *Object;
  llvm::SmallVector<const clang::Expr *> Arguments;
};

enum class CallKind {
  Launch,
  /// Its body is here, and gets checks.
  Internal,
  /// It touches only what its arguments lead to.
  Library,
  /// It may touch anything that has escaped, and may launch.
  Foreign,
};

using FunctionSet = llvm::SetVector<const clang::FunctionDecl *>;

class Program {
public:
  Program(clang::ASTContext &AST, const SourceEdits &Edits);

  CallKind kindOf(const Call &Made) const;
  /// The definition, if the user wrote one.
  const clang::FunctionDecl *definitionOf(const clang::FunctionDecl *F) const;
  /// As opposed to a library's or the compiler's.
  bool isUsers(clang::SourceLocation Where) const;
  bool isForeign(const clang::FunctionDecl *F) const;
  /// Whether a kernel may start while \p S, or \p F, runs.
  bool mayLaunch(const clang::Stmt *S) const;
  bool mayLaunch(const clang::FunctionDecl *F) const {
    return Launching.contains(F);
  }
  /// The user's functions that \p Roots name, at any depth.
  FunctionSet reachedFrom(llvm::ArrayRef<const clang::Stmt *> Roots) const;

  bool runsOnHost(const clang::FunctionDecl *F) const {
    return OnHost.contains(F);
  }
  bool runsOnDevice(const clang::FunctionDecl *F) const {
    return OnDevice.contains(F);
  }

  /// Whether statements and objects with destructors may be added to \p F.
  bool isHostOnly(const clang::FunctionDecl *F) const;

  /// Where the user's files have this identifier, in any code or directive.
  llvm::ArrayRef<clang::SourceLocation> spellingsOf(llvm::StringRef Name) const;

  void error(clang::SourceLocation Where, const llvm::Twine &Text) const;
  /// Of a write that the annotation of \p Variable rules out.
  void wrongSide(clang::SourceLocation Where, const clang::VarDecl &Variable,
                 const llvm::Twine &Writer) const;

  clang::ASTContext &AST;
  /// Definitions, with instances in place of templates.
  FunctionSet Functions;
  /// Every declaration that carries or inherits an annotation.
  llvm::SetVector<const clang::VarDecl *> Annotated;
  /// Canonical, of those that something other than a call names.
  llvm::DenseSet<const clang::FunctionDecl *> AddressTaken;
  /// Canonical, of those that are used other than by loads and assignments.
  llvm::DenseSet<const clang::VarDecl *> Aliased;
  /// Canonical, of those that the initialiser of a global names.
  llvm::DenseSet<const clang::VarDecl *> NamedByInitializers;
  /// Of the host's globals and of fields: code that is in no function.
  llvm::SetVector<const clang::Expr *> Initializers;
  /// By their starts. In an instance, a `new` may not know where it ends.
  llvm::DenseMap<clang::SourceLocation, clang::SourceLocation> EndsOfNew;

private:
  class Collector;
  void checkDeclaration(const clang::Decl &Declaration) const;
  void findSides();
  bool takesLaunchingCallback(const Call &Made) const;

  const SourceEdits &Edits;
  llvm::DenseSet<const clang::FunctionDecl *> Launching;
  FunctionSet OnHost, OnDevice;
  mutable llvm::DenseSet<clang::SourceLocation> Reported;
  mutable llvm::StringMap<llvm::SmallVector<clang::SourceLocation, 2>>
      Spellings;
};

/// The body of \p F, and the initialisers that run before it.
llvm::SmallVector<const clang::Stmt *> codeOf(const clang::FunctionDecl &F);

/// Like walk(), but into defaults, and not into lambdas' bodies.
void walkEvaluated(const clang::Stmt *S,
                   llvm::function_ref<void(const clang::Stmt *)> Visit);
llvm::SmallVector<const clang::Stmt *> evaluatedChildren(const clang::Stmt *S);

/// The runtime's stand-in for a function that allocates; otherwise empty.
std::string trackerOf(const Call &Made);

const clang::CXXDestructorDecl *destructorOf(clang::QualType Type);
/// The destructors that run because of \p S itself.
llvm::SmallVector<const clang::FunctionDecl *>
destructorsOf(const clang::Stmt *S);

/// The template of an instance; any other function itself.
const clang::FunctionDecl *asWritten(const clang::FunctionDecl &Function);

/// Whether an object of \p Type has a data pointer or a reference in it.
bool holdsPointers(clang::QualType Type);
/// Whether \p Type could be, or be part of, an annotated object.
bool isBytewise(clang::QualType Type, const clang::ASTContext &AST);

/// As code at the end of the file names it.
std::string qualifiedName(const clang::NamedDecl &Named);
/// Whether a name stands for a constant, and reaches no memory.
template <class Name> bool isConstantValue(const Name &Use) {
  return Use.isNonOdrUse() &&
         !llvm::cast<clang::ValueDecl>(Use.getReferencedDeclOfCallee())
              ->getType()
              ->isReferenceType();
}

/// With the qualifiers that it is written with.
std::string sourceName(const clang::DeclRefExpr &Name);
std::string literal(llvm::StringRef Text);
/// Tells \p F from the program's other functions with external linkage.
std::string symbolOf(const clang::FunctionDecl &F);

} // namespace pemap::variables

#endif // PEMAP_LIB_VARIABLES_PROGRAM_H
