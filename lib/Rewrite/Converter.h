#ifndef PEMAP_REWRITE_CONVERTER_H
#define PEMAP_REWRITE_CONVERTER_H

#include "Names.h"
#include "Refusal.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/Expr.h"
#include "clang/AST/TypeLoc.h"

#include <set>

namespace pemap::rewrite {

/// Whether \p Type is, or points to, a variable-length array. The length that a
/// parameter loses by decaying does not count.
inline bool hasRunTimeSize(clang::QualType Type) {
  return Type.getCanonicalType()->isVariablyModifiedType();
}

inline bool hasConstMember(const clang::ASTContext &Context,
                           clang::QualType Type) {
  const auto *Record =
      Context.getBaseElementType(Type)->getAsCanonical<clang::RecordType>();
  return Record && Record->hasConstFields();
}

/// Edits C into C++ that means the same. A node is converted after its
/// children, so its edits enclose theirs and it may move their text.
class Converter : clang::DynamicRecursiveASTVisitor {
public:
  Converter(const PreprocessorLog &Log, clang::ASTContext &Context,
            Names &Renamed, TokenEdits &Edits)
      : Log(Log), Context(Context), Renamed(Renamed), Edits(Edits) {}

  /// Returns the definitions that must precede the program.
  std::string convert();

private:
  // Converter.cpp: the walk, keywords and statements.
  bool TraverseDecl(clang::Decl *Node) override;
  bool TraverseStmt(clang::Stmt *Node) override;
  bool TraverseTypeLoc(clang::TypeLoc Node, bool TraverseQualifier) override;
  bool TraverseCompoundStmt(clang::CompoundStmt *Block) override;
  void convertKeywords();
  void noteUses(const clang::Stmt &Parent);
  void convertStatement(const clang::Stmt &Node);
  void convertTypeLoc(clang::TypeLoc Node);
  void convertSwitch(const clang::SwitchStmt &Switch);
  void convertFor(const clang::ForStmt &Loop);
  void convertReturn(const clang::ReturnStmt &Return);

  // Types.cpp: types as C++ sees and spells them.
  std::string declare(clang::QualType Type, std::string Declarator = "");
  std::string spellParameters(clang::QualType FunctionType);
  std::string spellTag(const clang::TagDecl &Tag);
  bool canName(const clang::TypedefNameDecl &Typedef) const;
  clang::QualType typeOf(const clang::FunctionDecl &Function) const;
  clang::QualType typeOf(const clang::Expr *Value) const;
  clang::QualType parameterType(clang::QualType Declared) const;

  // Casts.cpp: conversions that C makes unasked.
  /// \p Like is an expression of type \p Target, for when that has a size known
  /// only at run time.
  void convertTo(const clang::Expr *Value, clang::QualType Target,
                 llvm::StringRef Like = "");
  void convertElement(const clang::Expr *Value, clang::QualType Target);
  std::string elementLike(clang::QualType Type) const;
  void addCast(const clang::Expr *Value, const llvm::Twine &Type);
  void addNumericCast(const clang::Expr *Value, clang::QualType Target);
  void keepType(const clang::Expr *Value);
  void promoteEnum(const clang::Expr *Operand);
  void convertCast(const clang::CastExpr &Cast);
  bool isNullInCxx(const clang::Expr *Value) const;
  std::string repeat(const clang::Expr *Value);

  // Expressions.cpp
  void convertExpression(const clang::Expr &Node);
  void convertAssignment(const clang::BinaryOperator &Assignment);
  void convertBinary(const clang::BinaryOperator &Operator);
  void convertUnary(const clang::UnaryOperator &Operator);
  void convertUpdate(const clang::Expr &Update, const clang::Expr *Target,
                     llvm::StringRef Operation, bool YieldsOldValue);
  void convertConditional(const clang::AbstractConditionalOperator &Choice);
  void convertReference(const clang::DeclRefExpr &Reference);
  void convertCall(const clang::CallExpr &Call);
  void convertTypeGenericCall(const clang::CallExpr &Call);
  void convertVariadic(const clang::VAArgExpr &Next);
  void convertOffset(const clang::OffsetOfExpr &Offset);
  void keepOnly(const clang::Expr &Whole, const clang::Expr *Part);
  void ensureDeclared(const clang::FunctionDecl &Callee);

  // Initializers.cpp
  struct Layout;
  void convertList(const clang::InitListExpr &List);
  void layOut(const clang::InitListExpr &List, Layout &Out);
  void layOutRecord(const clang::InitListExpr &List, Layout &Out);
  void layOutAssignments(const clang::Expr *Element, const std::string &Place,
                         Layout &Out);
  void layOutMemberAssignments(const clang::InitListExpr &List,
                               const std::string &Object, Layout &Out);
  std::string spellMember(const clang::FieldDecl &Field) const;
  void layOutElement(const clang::Expr *Element, Layout &Out);
  void rewriteList(TokenRange Braces, const Layout &Wanted);
  bool isSelfContained(const clang::InitListExpr &List,
                       TokenRange Braces) const;
  void convertString(const clang::StringLiteral &String);
  bool mentionsCurrentDeclaration(const clang::Stmt *Node) const;
  void convertCompoundLiteral(const clang::CompoundLiteralExpr &Literal);

  // Declarations.cpp
  /// What replaces a declarator with its specifiers, and what follows its ';'.
  struct Redeclaration {
    std::string Head;
    std::string Tail;
  };
  void convertDeclaration(const clang::Decl &Node);
  void convertTag(const clang::TagDecl &Tag);
  void convertFileScopeGroup(llvm::ArrayRef<clang::Decl *> Group);
  void convertLocalGroup(const clang::DeclStmt &Group);
  void redeclare(
      llvm::ArrayRef<clang::Decl *> Group, unsigned Start,
      llvm::function_ref<Redeclaration(const clang::DeclaratorDecl &)> Spell);
  void initializeConstant(const clang::VarDecl &Variable);
  void supplyInt(const clang::NamedDecl &Named, clang::TypeLoc Type);
  void convertRunTimeTypedefs(const clang::DeclStmt &Group);
  void eraseKeyword(clang::tok::TokenKind Keyword, TokenRange Range);
  void convertVariable(const clang::VarDecl &Variable);
  void hoist(const clang::TagDecl &Tag);
  unsigned declaratorEnd(const clang::NamedDecl &Named) const;

  // Functions.cpp
  void convertFunction(const clang::FunctionDecl &Defined);
  void convertParameter(const clang::ParmVarDecl &Parameter);
  void rewriteParameters(const clang::FunctionDecl &Defined,
                         clang::FunctionTypeLoc Written);
  std::string receive(const clang::ParmVarDecl &Parameter,
                      clang::QualType Passed);
  void declareAhead(const clang::FunctionDecl &Function);
  void collectJumps(const clang::Stmt *Body);

  TokenRange range(const clang::Stmt *Node) const {
    return Edits.range(Node->getSourceRange());
  }
  /// Refuses, unless a system macro wrote it: that has a C++ form of its own.
  void refuse(clang::SourceLocation Loc, const llvm::Twine &Construct) const {
    if (!Log.isSpelledBySystem(Loc))
      rewrite::refuse(Log, Loc, Construct);
  }

  const PreprocessorLog &Log;
  clang::ASTContext &Context;
  Names &Renamed;
  TokenEdits &Edits;

  /// Where the walk is.
  struct Position {
    /// The first tokens of the file-scope declaration and of the innermost
    /// statement or declaration: new declarations go before them.
    unsigned FileScopeStart = 0;
    unsigned StatementStart = 0;
    unsigned BlockEnd = 0;
    const clang::FunctionDecl *Function = nullptr;
    const clang::RecordDecl *Record = nullptr;
    const clang::VarDecl *Variable = nullptr;
    bool MayDefineTag = true;
  } Here;

  /// What parents have noted about their children.
  llvm::DenseSet<const clang::Stmt *> Called, Discarded, NeedObject, Measured,
      BracedStrings;
  llvm::DenseMap<const clang::Stmt *, const clang::ForStmt *> LoopStarts;

  /// From and to, as token indices, in the current function.
  std::vector<std::pair<unsigned, unsigned>> Jumps;
  /// Locals that stand for parameters of the current function.
  std::string Receivers;
  llvm::DenseMap<const clang::TagDecl *, unsigned> TagStatements;
  llvm::DenseMap<const clang::TagDecl *, std::string> InventedTags;
  llvm::DenseSet<const clang::Decl *> Walked, Hoisted, Declared;
  /// Tokens that several declarators share, once they are converted.
  llvm::DenseSet<clang::SourceLocation> Converted;
  bool UsesLiteralHelper = false;
  bool UsesAtomics = false;
};

} // namespace pemap::rewrite

#endif // PEMAP_REWRITE_CONVERTER_H
