#include "SystemNames.h"

#include "pemap/Rewrite/ReservedNames.h"
#include "clang/Basic/TargetInfo.h"
#include "clang/Frontend/ASTUnit.h"
#include "clang/Lex/HeaderSearch.h"
#include "clang/Tooling/Tooling.h"

using namespace clang;

namespace pemap::rewrite {

static std::string returnType(const FunctionDecl &Function) {
  return Function.getReturnType().getCanonicalType().getAsString();
}

static std::unique_ptr<ASTUnit> parseHeaders(const PreprocessorLog &Log,
                                             DiagnosticConsumer &Ignored) {
  std::string Source;
  for (StringRef Header :
       {"assert.h", "ctype.h", "errno.h", "limits.h", "math.h", "stddef.h",
        "stdint.h", "stdio.h", "stdlib.h", "string.h", "time.h"})
    Source += "#include <" + Header.str() + ">\n";
  for (const Inclusion &Included : Log.Inclusions)
    if (Included.IsSystem && !isOnlyForC(Included.Name) &&
        !Log.PP.getLangOpts().CPlusPlus)
      Source += "#include <" + Included.Name + ">\n";

  std::vector<std::string> Flags = {
      "--target=" + Log.PP.getTargetInfo().getTriple().str(), "-nostdinc",
      "-D_GNU_SOURCE", "-w", "-ferror-limit=0"};
  const HeaderSearch &Search = Log.PP.getHeaderSearchInfo();
  for (const DirectoryLookup &Folder : Search.search_dir_range())
    if (Folder.isSystemHeaderDirectory())
      Flags.insert(Flags.end(), {"-isystem", Folder.getName().str()});
  return tooling::buildASTFromCodeWithArgs(
      Source, Flags, "pemap-system-names.c", "clang",
      std::make_shared<PCHContainerOperations>(),
      tooling::getClangStripDependencyFileAdjuster(), {}, &Ignored);
}

SystemNames::SystemNames(const PreprocessorLog &Log) {
  IgnoringDiagConsumer Ignored;
  std::unique_ptr<ASTUnit> Headers = parseHeaders(Log, Ignored);
  if (!Headers)
    llvm::reportFatalInternalError("cannot parse the C library's headers");
  CharIsSigned = Headers->getLangOpts().CharIsSigned;
  for (const auto &[Name, State] : Headers->getPreprocessor().macros())
    if (Name->hasMacroDefinition())
      Macros.insert(Name->getName());
  for (const Decl *Member :
       Headers->getASTContext().getTranslationUnitDecl()->decls()) {
    if (const auto *Named = dyn_cast<NamedDecl>(Member);
        Named && Named->getIdentifier())
      Globals.insert(Named->getName());
    if (const auto *Enum = dyn_cast<EnumDecl>(Member))
      for (const EnumConstantDecl *Constant : Enum->enumerators())
        Globals.insert(Constant->getName());
    if (const auto *Function = dyn_cast<FunctionDecl>(Member))
      ReturnTypes[Function->getName()] = returnType(*Function);
  }
}

bool SystemNames::isGlobal(StringRef Name) const {
  return Globals.contains(Name) || isGlobalInCuda(Name);
}

bool SystemNames::isDisplaced(const FunctionDecl &Function) const {
  auto Found = ReturnTypes.find(Function.getName());
  return Found != ReturnTypes.end() && Found->second != returnType(Function);
}

} // namespace pemap::rewrite
