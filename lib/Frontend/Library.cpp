#include "pemap/Frontend/Library.h"

#include "pemap/Frontend/Cxx.h"
#include "pemap/Frontend/Syntax.h"

#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace pemap {
namespace {

using Table = llvm::StringMap<LibraryFunction>;

void forEachWord(StringRef Words, llvm::function_ref<void(std::string)> Add) {
  for (const StringRef Word : llvm::split(Words, ' '))
    Add(Word.str());
}

void addMath(Table &Known) {
  auto AddFamily = [&](StringRef Prefix, bool OnGpu, bool SetsErrno) {
    return [=, &Known](const std::string &Name) {
      for (const char *Suffix : {"", "f", "l"})
        Known[Name + Suffix] = {LibraryFunction::Pure,
                                Prefix.str() + Name + Suffix,
                                OnGpu && *Suffix != 'l', SetsErrno};
    };
  };
  forEachWord("fabs ceil floor trunc round rint nearbyint lround llround lrint "
              "llrint fmin fmax copysign cbrt atan tanh asinh erf fma frexp "
              "modf logb",
              AddFamily("", true, false));
  forEachWord("sqrt exp exp2 exp10 expm1 log log2 log10 log1p pow sin cos tan "
              "sincos asin acos atan2 sinh cosh acosh atanh hypot erfc tgamma "
              "lgamma fmod remainder remquo fdim ldexp scalbn ilogb nextafter "
              "j0 j1 jn y0 y1 yn",
              AddFamily("", true, true));
  // <pemap/complex.h> has these; GPUs have only the first two groups.
  forEachWord("creal cimag conj", AddFamily("pemap::builtin::", true, false));
  forEachWord("cabs carg cexp clog csqrt",
              AddFamily("pemap::builtin::", true, true));
  forEachWord("cpow csin ccos ctan csinh ccosh ctanh casin cacos catan cproj",
              AddFamily("pemap::builtin::", false, true));
}

Table buildTable() {
  Table Known;
  addMath(Known);
  forEachWord("abs labs llabs memcpy memset", [&](const std::string &Name) {
    Known[Name] = {LibraryFunction::Pure, Name, true};
  });
  // <pemap/builtins.h> has these for both host and device.
  forEachWord("isnan isinf isinf_sign isfinite isnormal signbit fpclassify "
              "isgreater isgreaterequal isless islessequal islessgreater "
              "isunordered expect popcount popcountl popcountll clz clzl clzll "
              "ctz ctzl ctzll bswap16 bswap32 bswap64",
              [&](const std::string &Name) {
                Known[Name] = {LibraryFunction::Pure, "pemap::builtin::" + Name,
                               true};
              });
  forEachWord("printf fprintf puts fputs putchar putc fputc fflush perror "
              "clock time timespec_get clock_gettime gettimeofday "
              "omp_get_wtime srand srand48 srandom",
              [&](const std::string &Name) {
                Known[Name] = {LibraryFunction::Stateful};
              });
  forEachWord("rand random drand48 lrand48 mrand48",
              [&](const std::string &Name) {
                Known[Name] = {LibraryFunction::Generator};
              });
  Known["__assert_fail"] = {LibraryFunction::Assertion};
  Known["__errno_location"] = {LibraryFunction::Errno};
  return Known;
}

/// Follows each function in source order. A library call that may fail, or an
/// assignment to errno, hides any earlier math error.
class ErrnoReadFinder : public ConstDynamicRecursiveASTVisitor {
public:
  explicit ErrnoReadFinder(ASTContext &Context) : Context(Context) {}

  /// What is learnt of one function can change its callers and callees.
  bool findsRead() {
    do {
      Learnt = Reads = false;
      TraverseAST(Context);
    } while (!std::exchange(IsCalledKnown, true) || Learnt);
    return Reads;
  }

  bool TraverseDecl(const Decl *D) override {
    if (!D || isFromLibrary(*D))
      return true;
    const auto *Function = dyn_cast<FunctionDecl>(D);
    if (!Function)
      return ConstDynamicRecursiveASTVisitor::TraverseDecl(D);
    Function = Function->getCanonicalDecl();
    const llvm::SaveAndRestore Scope(Current, Function);
    const llvm::SaveAndRestore State(MayBeMathError,
                                     startsAfterMath(*Function));
    return ConstDynamicRecursiveASTVisitor::TraverseDecl(D);
  }

  /// An iteration follows the one before it.
  bool TraverseStmt(const Stmt *S) override {
    const bool WasClear = !MayBeMathError;
    ConstDynamicRecursiveASTVisitor::TraverseStmt(S);
    if (WasClear && MayBeMathError && (asLoop(S) || isa<CXXForRangeStmt>(S)))
      ConstDynamicRecursiveASTVisitor::TraverseStmt(S);
    return true;
  }

  bool TraverseLambdaExpr(const LambdaExpr *Lambda) override {
    MayBeMathError = true;
    return ConstDynamicRecursiveASTVisitor::TraverseLambdaExpr(Lambda);
  }

  bool VisitBinaryOperator(const BinaryOperator *Op) override {
    if (Op->getOpcode() != BO_Assign)
      return true;
    const auto *Target = dyn_cast<UnaryOperator>(Op->getLHS()->IgnoreParens());
    if (Target)
      Assigned = Target->getSubExpr()->IgnoreParens();
    return true;
  }

  bool VisitDeclRefExpr(const DeclRefExpr *Name) override {
    learn(AfterMath, dyn_cast<FunctionDecl>(Name->getDecl()));
    return true;
  }

  /// A call comes after its arguments.
  bool TraverseCallExpr(const CallExpr *Call) override {
    if (!Call->getDirectCallee())
      TraverseStmt(Call->getCallee());
    for (const Expr *Argument : Call->arguments())
      TraverseStmt(Argument);
    return VisitCallExpr(Call);
  }

  bool VisitCallExpr(const CallExpr *Call) override {
    const FunctionDecl *Callee = Call->getDirectCallee();
    if (Callee && !isFromLibrary(*Callee)) {
      learn(Called, Callee);
      if (MayBeMathError && IsCalledKnown)
        learn(AfterMath, Callee);
    }
    const auto Known = Callee ? libraryFunction(*Callee) : std::nullopt;
    if (Known && (Known->Behaviour == LibraryFunction::Errno ||
                  Callee->getName() == "perror")) {
      if (Call == Assigned)
        MayBeMathError = false;
      Reads = Reads || MayBeMathError;
    } else if (Known ? Known->SetsErrno : !Callee || mayDoMath(*Callee)) {
      MayBeMathError = true;
      learn(DoMath, Current);
    } else if (!Known && isFromLibrary(*Callee) && mayFail(*Callee)) {
      MayBeMathError = false;
    }
    return true;
  }

private:
  using Functions = llvm::DenseSet<const FunctionDecl *>;

  void learn(Functions &Into, const FunctionDecl *Function) {
    if (Function && Into.insert(Function->getCanonicalDecl()).second)
      Learnt = true;
  }

  /// A plain function that the file calls is taken to have no other callers.
  bool startsAfterMath(const FunctionDecl &Function) const {
    return !Function.isMain() &&
           (isa<CXXMethodDecl>(Function) || !Called.contains(&Function) ||
            AfterMath.contains(&Function));
  }

  bool mayDoMath(const FunctionDecl &Callee) const {
    if (!isFromLibrary(Callee))
      return !Callee.hasBody() || isa<CXXMethodDecl>(Callee) ||
             Callee.isTemplateInstantiation() ||
             DoMath.contains(Callee.getCanonicalDecl());
    const auto Overloaded = Callee.getIdentifier() && Callee.isInStdNamespace()
                                ? libraryFunction(Callee.getName())
                                : std::nullopt;
    return Overloaded && Overloaded->SetsErrno;
  }

  /// Of C++'s library, only streams are asked why they failed.
  static bool mayFail(const FunctionDecl &Callee) {
    const auto *Class = dyn_cast<CXXRecordDecl>(Callee.getParent());
    return Callee.isExternC() ||
           (Class && (Class->getName().ends_with("stream") ||
                      Class->getName() == "basic_ios"));
  }

  ASTContext &Context;
  Functions Called, AfterMath, DoMath;
  const FunctionDecl *Current = nullptr;
  const Expr *Assigned = nullptr;
  bool MayBeMathError = true, IsCalledKnown = false;
  bool Learnt = false, Reads = false;
};

} // namespace

std::optional<LibraryFunction> libraryFunction(StringRef Name) {
  static const Table Known = buildTable();
  Name.consume_front("__builtin_");
  const auto Found = Known.find(Name);
  if (Found == Known.end())
    return std::nullopt;
  return Found->second;
}

std::optional<LibraryFunction> libraryFunction(const FunctionDecl &F) {
  const SourceManager &Sources = F.getASTContext().getSourceManager();
  const FunctionDecl *Definition = F.getDefinition();
  if (!F.getIdentifier() ||
      (Definition && !Sources.isInSystemHeader(Definition->getLocation())))
    return std::nullopt;
  const bool FromSystem = llvm::any_of(F.redecls(), [&](const Decl *D) {
    return Sources.isInSystemHeader(D->getLocation());
  });
  if (!F.getBuiltinID() && !(FromSystem && F.isExternC()))
    return std::nullopt;
  return libraryFunction(F.getName());
}

bool readsMathErrno(ASTContext &Context) {
  return Context.getLangOpts().MathErrno &&
         ErrnoReadFinder(Context).findsRead();
}

} // namespace pemap
