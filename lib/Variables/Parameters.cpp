// A small slot as a kernel's parameter, so that a new value costs no copy and
// waits for no earlier kernel. The parameter has the slot's name, and hides it:
//
//   __device__ int f(int x)     __device__ int f(PEMAP_PARAMETER(slot), int x)
//   __global__ void k()         __global__ void k(PEMAP_PARAMETER(slot))
//   ... f(1) ...                ... f(slot, 1) ...
#include "Translation.h"

#include "clang/AST/TypeLoc.h"
#include "clang/Lex/Lexer.h"

using namespace clang;

namespace pemap::variables {
namespace {

/// Of the 4 KiB of parameters, the rest is left to the program.
constexpr int64_t MaxAddedBytes = 256, MaxOwnBytes = 3072;

struct CallSite {
  const FunctionDecl *Caller;
  const CallExpr *E;
};

/// A function as it is written, over all its instances.
struct Written {
  SmallVector<const FunctionDecl *, 1> Instances;
  SmallVector<CallSite> Calls;
  std::optional<bool> MayChange = std::nullopt;
  SmallVector<std::string> Slots = {};
  int64_t AddedBytes = 0;
};

class Threader {
public:
  explicit Threader(Translation &Unit);

  void add(const SmallSlot &Slot);
  void edit();

private:
  Written &writtenAs(const FunctionDecl &Function) {
    return Functions[asWritten(Function)->getFirstDecl()];
  }
  std::optional<Token> after(SourceLocation Where) const {
    return Lexer::findNextToken(Where, Sources, Unit.Whole.AST.getLangOpts());
  }
  bool isInBody(const Stmt *S, const FunctionDecl &Function) const;
  bool hasPlainBody(const FunctionDecl &Instance) const;
  bool knowsAllUses(const Written &Function) const;
  bool mayChange(Written &Function) const;
  void insertFirst(SourceLocation Open, const std::string &Text);

  Translation &Unit;
  const SourceManager &Sources;
  llvm::MapVector<const FunctionDecl *, Written> Functions;
};

Threader::Threader(Translation &Unit)
    : Unit(Unit), Sources(Unit.Whole.AST.getSourceManager()) {
  for (const FunctionDecl *Function : Unit.Whole.Functions)
    writtenAs(*Function).Instances.push_back(Function);
  for (const auto &[Caller, Facts] : Unit.Facts)
    for (const PlacedCall &Placed : Facts.Calls)
      if (const FunctionDecl *Callee =
              Unit.Whole.definitionOf(Placed.Made.Callee))
        writtenAs(*Callee).Calls.push_back(
            {Caller, dyn_cast<CallExpr>(Placed.Made.E)});
}

/// A default argument or a field's initialiser is elsewhere.
bool Threader::isInBody(const Stmt *S, const FunctionDecl &Function) const {
  const SourceRange Body = Function.getBody()->getSourceRange();
  return Sources.isPointWithin(Sources.getFileLoc(S->getBeginLoc()),
                               Sources.getFileLoc(Body.getBegin()),
                               Sources.getFileLoc(Body.getEnd()));
}

bool Threader::hasPlainBody(const FunctionDecl &Instance) const {
  const Program &Whole = Unit.Whole;
  CharUnits OwnBytes;
  for (const ParmVarDecl *Parameter : Instance.parameters())
    OwnBytes += Whole.AST.getTypeSizeInChars(Parameter->getType());
  return !isa<CXXMethodDecl>(Instance) && Instance.getIdentifier() &&
         !Instance.isConstexpr() && !Whole.runsOnHost(&Instance) &&
         !Instance.hasAttr<CUDAHostAttr>() &&
         OwnBytes.getQuantity() <= MaxOwnBytes &&
         Unit.isOnlyCalledHere(Instance);
}

/// Any other use of the name may be a call in code that was not instantiated,
/// or not parsed.
bool Threader::knowsAllUses(const Written &Function) const {
  const FunctionDecl &Pattern = *asWritten(*Function.Instances.front());
  llvm::DenseSet<SourceLocation> Known;
  for (const FunctionDecl *Declaration : Pattern.redecls()) {
    const FunctionTypeLoc Type = Declaration->getFunctionTypeLoc();
    if (!Type || !Type.getLParenLoc().isFileID())
      return false;
    Known.insert(Declaration->getLocation());
  }
  for (const auto &[Caller, E] : Function.Calls) {
    const auto *Name = dyn_cast<DeclRefExpr>(E->getCallee()->IgnoreImpCasts());
    if (!Name || !Name->getEndLoc().isFileID() || !isInBody(E, *Caller))
      return false;
    const std::optional<Token> Open = after(Name->getEndLoc());
    if (!isa<CUDAKernelCallExpr>(E) && !(Open && Open->is(tok::l_paren)))
      return false;
    Known.insert(Name->getLocation());
  }
  return llvm::all_of(
      Unit.Whole.spellingsOf(Pattern.getName()),
      [&](SourceLocation Where) { return Known.contains(Where); });
}

bool Threader::mayChange(Written &Function) const {
  if (!Function.MayChange)
    Function.MayChange = llvm::all_of(Function.Instances,
                                      [&](const FunctionDecl *Instance) {
                                        return hasPlainBody(*Instance);
                                      }) &&
                         knowsAllUses(Function);
  return *Function.MayChange;
}

void Threader::add(const SmallSlot &Slot) {
  llvm::SetVector<Written *> Users;
  for (const auto &[E, Function] : Slot.Mentions) {
    if (!isInBody(E, *Function))
      return;
    Users.insert(&writtenAs(*Function));
  }
  // A kernel that cannot change hands the slot in constant memory on.
  SmallVector<Written *> Changed;
  for (size_t Next = 0; Next < Users.size(); ++Next) {
    Written &User = *Users[Next];
    const bool IsKernel = User.Instances.front()->hasAttr<CUDAGlobalAttr>();
    if (mayChange(User) && User.AddedBytes + Slot.Bytes <= MaxAddedBytes)
      Changed.push_back(&User);
    else if (!IsKernel)
      return;
    for (const CallSite &Site : User.Calls)
      if (!IsKernel)
        Users.insert(&writtenAs(*Site.Caller));
  }
  const auto IsKernel = [](const Written *User) {
    return User->Instances.front()->hasAttr<CUDAGlobalAttr>();
  };
  if (llvm::none_of(Changed, IsKernel))
    return;
  for (Written *User : Changed) {
    User->Slots.push_back(Slot.Name);
    User->AddedBytes += Slot.Bytes;
    for (const FunctionDecl *Instance : User->Instances)
      Unit.PassedSlots[Instance] = User->Slots;
  }
}

void Threader::insertFirst(SourceLocation Open, const std::string &Text) {
  const Token First = after(Open).value_or(Token());
  const bool IsVoid =
      First.is(tok::raw_identifier) && First.getRawIdentifier() == "void" &&
      after(First.getLocation()).value_or(Token()).is(tok::r_paren);
  if (IsVoid)
    Unit.Edits.add(Rewrites::Replacement, First.getLocation(), Text);
  else
    Unit.Edits.add(Rewrites::Replacement, Open,
                   "(" + Text + (First.is(tok::r_paren) ? "" : ", "));
}

void Threader::edit() {
  for (const auto &[Pattern, Function] : Functions) {
    if (Function.Slots.empty())
      continue;
    for (const FunctionDecl *Declaration : Pattern->redecls())
      insertFirst(Declaration->getFunctionTypeLoc().getLParenLoc(),
                  "PEMAP_PARAMETER(" +
                      llvm::join(Function.Slots, "), PEMAP_PARAMETER(") + ")");
    for (const auto &[Caller, E] : Function.Calls)
      if (const auto Open = after(E->getCallee()->getEndLoc());
          Open && !isa<CUDAKernelCallExpr>(E))
        insertFirst(Open->getLocation(), llvm::join(Function.Slots, ", "));
  }
}

} // namespace

void passAsParameters(ArrayRef<SmallSlot> Slots, Translation &Unit) {
  Threader Threads(Unit);
  for (const SmallSlot &Slot : Slots)
    Threads.add(Slot);
  Threads.edit();
}

} // namespace pemap::variables
