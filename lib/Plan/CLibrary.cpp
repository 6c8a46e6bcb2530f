#include "CLibrary.h"

#include "pemap/Frontend/Library.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace pemap {
namespace {

constexpr StringRef SelfContained =
    "malloc aligned_alloc sprintf snprintf fclose";
constexpr StringRef TextReaders =
    "strlen strcmp atoi atol atof fopen puts fputs perror";
constexpr StringRef ReadingStandIns = "memcmp fwrite";
constexpr StringRef WritingStandIns = "memcpy memmove memset fread calloc free";
/// These may touch more, but have done with it when they return.
constexpr StringRef Forgetful =
    "realloc posix_memalign scanf fscanf sscanf fgets fgetc fseek ftell feof "
    "ferror strtol strtoul strtod strcpy strncpy strcat strncmp strchr qsort";

bool isListed(const FunctionDecl &Function, StringRef Names) {
  const SourceManager &Sources = Function.getASTContext().getSourceManager();
  const auto IsSystem = [&](const Decl *D) {
    return Sources.isInSystemHeader(D->getLocation());
  };
  return Function.getIdentifier() && Function.isExternC() &&
         llvm::is_contained(llvm::split(Names, ' '), Function.getName()) &&
         llvm::any_of(Function.redecls(), IsSystem);
}

} // namespace

bool touchesOnlyArguments(const FunctionDecl &Function) {
  return libraryFunction(Function) || isListed(Function, SelfContained) ||
         isListed(Function, TextReaders);
}

bool hasStandIn(const FunctionDecl &Function, bool IfItWrites) {
  return isListed(Function, IfItWrites ? WritingStandIns : ReadingStandIns);
}

bool mayWriteOnDevice(const FunctionDecl &Function) {
  return isListed(Function, "memcpy memmove memset");
}

bool keepsNoAddress(const FunctionDecl &Function) {
  return touchesOnlyArguments(Function) ||
         isListed(Function, ReadingStandIns) ||
         isListed(Function, WritingStandIns) || isListed(Function, Forgetful);
}

bool readsTextAt(const CallExpr &Call, unsigned Position) {
  const FunctionDecl &Callee = *Call.getDirectCallee();
  if (isListed(Callee, TextReaders))
    return true;
  if (!isListed(Callee, "printf fprintf sprintf snprintf") ||
      Position < Callee.getNumParams())
    return false;
  const auto *Format = dyn_cast<StringLiteral>(
      Call.getArg(Callee.getNumParams() - 1)->IgnoreParenImpCasts());
  static const llvm::Regex OtherUse("%[^a-gi-km-su-y%]*[pn]|\\.[0-9*$]*s");
  return Format && Format->isOrdinary() && !OtherUse.match(Format->getString());
}

bool readsClock(const CallSite &Site) {
  return Site.Callee &&
         (isListed(*Site.Callee, "clock timespec_get clock_gettime "
                                 "gettimeofday omp_get_wtime") ||
          (Site.Callee->getIdentifier() && Site.Callee->getName() == "now" &&
           isFromLibrary(*Site.Callee)));
}

} // namespace pemap
