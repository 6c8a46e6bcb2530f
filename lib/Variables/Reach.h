// Which part of each array a kernel can touch. The kernel is interpreted once,
// with its callees, and its integers become formulas for the launch:
//
//   int i = threadIdx.x;      v1 = atMost(as<int>(launch.thread(0)), n - 1);
//   if (i < n) a[i] = 0;      launch.writes(0, v1 * 4, 4);
//
// An array whose address goes where it is not followed is used as a whole.
#ifndef PEMAP_LIB_VARIABLES_REACH_H
#define PEMAP_LIB_VARIABLES_REACH_H

#include "Formulas.h"
#include "Program.h"

namespace pemap::variables {

/// A variable that a kernel names.
struct NamedSlot {
  unsigned Index;
  bool HasValue;
};
/// By canonical declaration.
using NamedSlots = std::map<const clang::VarDecl *, NamedSlot>;

struct KernelReach {
  /// The body of a function of `Reach &launch`. Empty if nothing is bounded.
  std::string Text;
  /// For each parameter or variable whose writes are bounded, the arguments
  /// that choose where they go.
  std::map<const clang::VarDecl *, std::set<unsigned>> Written;
};

KernelReach findReach(const clang::FunctionDecl &Kernel,
                      const NamedSlots &Named, const Program &Whole);

/// Reach.cpp has its statements, and ReachValues.cpp its expressions.
class ReachFinder {
public:
  ReachFinder(const NamedSlots &Named, const Program &Whole)
      : Named(Named), Whole(Whole), AST(Whole.AST) {}

  KernelReach run(const clang::FunctionDecl &Kernel);

private:
  using Id = Formulas::Id;

  /// An integer; or, with a root, the offset of a pointer or of an lvalue.
  struct Value {
    std::optional<Id> Formula = std::nullopt;
    const clang::VarDecl *Root = nullptr;
    bool operator==(const Value &) const = default;
  };

  /// At one point of a function. A variable without a value is absent.
  struct State {
    bool IsReached = false;
    std::map<const clang::VarDecl *, Value> Variables = {};
    Formulas::Facts Known = {};
  };

  struct Frame {
    const clang::FunctionDecl *Function;
    Value This;
    /// Variables that are used other than by loads and assignments.
    llvm::DenseSet<const clang::VarDecl *> Untracked = {};
    /// What a Boolean variable shows if it is true, and if it is false.
    std::map<const clang::VarDecl *, std::array<Formulas::Facts, 2>> Tests = {};
    State Returned = {}, Broken = {}, Continued = {};
  };

  struct Use {
    const clang::VarDecl *Root;
    Id Offset;
    int64_t Bytes;
    bool Writes;
  };

  void escape(Value Lost);
  void escapeNamed();
  void access(Value Where, clang::QualType Type, bool Writes);
  Value joined(Value First, const State &AtFirst, Value Second,
               const State &AtSecond);
  void join(State &Into, State Other);

  void enter(const clang::FunctionDecl &Function, Value This);
  bool isTracked(const clang::VarDecl *Variable) const;
  void bind(const clang::VarDecl &Variable, Value Given);
  Value inlineCall(const clang::FunctionDecl &Callee, Value This,
                   llvm::ArrayRef<Value> Arguments);
  /// Goes on where it holds, and returns the state where it does not.
  State branch(const clang::Expr *Condition);
  void compare(clang::BinaryOperatorKind Relation, Id Left, Id Right,
               State &Where);
  bool keepsItsTest(const clang::VarDecl &Variable) const;
  void declare(const clang::DeclStmt &Declarations);
  llvm::SmallVector<const clang::VarDecl *> widen(const LoopSyntax &Loop);
  void runLoop(const LoopSyntax &Loop, const clang::Stmt *BeforeBody);
  void runSwitch(const clang::SwitchStmt &Switch);
  void execute(const clang::Stmt *S);

  Id integer(Value Given, clang::QualType Type);
  Value converted(Value Given, clang::QualType From, clang::QualType To);
  Value moved(Value Pointer, Value Index, clang::QualType IndexType,
              clang::QualType Element, bool Back);
  Value arithmetic(clang::BinaryOperatorKind Operation, Value Left,
                   clang::QualType LeftType, Value Right,
                   clang::QualType RightType);
  std::optional<Value> builtIn(const clang::Expr *E);
  Value choose(const clang::ConditionalOperator &Choice, bool Loads);
  Value load(const clang::Expr *LValue);
  Value assign(const clang::Expr *E);
  Value call(const Call &Made);
  Value callLibrary(const Call &Made, llvm::ArrayRef<Value> Arguments);
  Value evaluateName(const clang::ValueDecl *Declaration);
  Value evaluateMember(const clang::MemberExpr &Member);
  Value evaluateCast(const clang::CastExpr &Cast);
  Value evaluateBinary(const clang::BinaryOperator &Binary);
  Value evaluate(const clang::Expr *E);
  void discard(const clang::Expr *E);

  const NamedSlots &Named;
  const Program &Whole;
  const clang::ASTContext &AST;
  Formulas Made;
  State Now = {true};
  std::vector<Frame> Frames;
  std::vector<Use> Uses;
  llvm::DenseSet<const clang::VarDecl *> Escaped;
  unsigned Steps = 0;
  bool HasFailed = false;
};

/// As <pemap/reach.h> takes it; empty unless it is an ordinary integer type.
std::string integerName(clang::QualType Type, const clang::ASTContext &AST);
/// Without parentheses, and conversions that only add qualifiers.
const clang::Expr *bare(const clang::Expr *E);

} // namespace pemap::variables

#endif // PEMAP_LIB_VARIABLES_REACH_H
