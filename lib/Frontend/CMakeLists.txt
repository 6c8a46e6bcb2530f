pemap_add_library(PemapFrontend
  SOURCES Diagnostics.cpp Library.cpp Regions.cpp Survey.cpp Syntax.cpp
          TaggedModule.cpp
  DEPENDS PemapClang
  PRECOMPILE <clang/AST/ASTContext.h> <clang/AST/Attr.h> <clang/AST/ExprCXX.h>
             <clang/AST/StmtCXX.h> <clang/Lex/Preprocessor.h>)
