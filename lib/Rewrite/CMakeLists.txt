pemap_add_library(PemapRewrite
  SOURCES
    PreprocessorLog.cpp
    ReservedNames.cpp
    SourceEdits.cpp
    Splicing.cpp
  DEPENDS PemapClang
  PRECOMPILE
    <clang/AST/ASTContext.h>
    <clang/AST/Attr.h>
    <clang/AST/DynamicRecursiveASTVisitor.h>
    <clang/AST/ExprCXX.h>
    <clang/AST/TypeLoc.h>
    <clang/Lex/Preprocessor.h>)
