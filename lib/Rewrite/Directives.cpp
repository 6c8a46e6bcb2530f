#include "Directives.h"

#include "Refusal.h"
#include "pemap/Rewrite/ReservedNames.h"
#include "clang/AST/ASTContext.h"
#include "clang/Lex/PreprocessorOptions.h"

#include <set>

using namespace clang;

namespace pemap::rewrite {

static bool startsWithAny(StringRef Name, ArrayRef<StringRef> Prefixes) {
  return llvm::any_of(
      Prefixes, [&](StringRef Prefix) { return Name.starts_with(Prefix); });
}

/// Whether nvcc could find \p Tested otherwise than Clang did.
static bool mayDiffer(const PreprocessorLog &Log, const SystemNames &System,
                      const TestedName &Tested) {
  const LangOptions &Language = Log.PP.getLangOpts();
  if (Language.CUDA && startsWithAny(Tested.Name, {"__CUDA", "__NVCC", "CUDA"}))
    return false;
  if (!Tested.Definition)
    return System.isMacro(Tested.Name) || isReservedInCuda(Tested.Name) ||
           startsWithAny(Tested.Name, {"__cplusplus", "__cpp_", "__GNUG__",
                                       "__GXX_", "_GLIBCXX", "__EXCEPTIONS"}) ||
           startsWithAny(Tested.Name, {"__CUDA", "__NVCC"});
  // Which compiler builds the output is for that compiler to say.
  if (startsWithAny(Tested.Name, {"__clang", "__llvm", "__GNUC",
                                  "__has_attribute", "__has_builtin"}))
    return false;
  SourceLocation Defined = Tested.Definition->getDefinitionLoc();
  return !Log.isUsers(Defined) &&
         (Defined.isInvalid() || Tested.Name.starts_with("__") ||
          !Log.Sources.isWrittenInCommandLineFile(Defined));
}

/// Whether the preprocessor of C++ would reject the definition.
static bool usesOperatorWord(const MacroEvent &Macro) {
  return isOperatorInCxx(Macro.Name) ||
         llvm::any_of(Macro.Definition->params(),
                      [](const IdentifierInfo *Name) {
                        return isOperatorInCxx(Name->getName());
                      });
}

/// Whether the invocation must be written out to keep its value.
static bool changesValue(const PreprocessorLog &Log, const MacroEvent &Macro) {
  // __COUNTER__ would skip the invocations that are expanded for other reasons.
  if (llvm::is_contained<StringRef>(
          {"__COUNTER__", "__BASE_FILE__", "__INCLUDE_LEVEL__"}, Macro.Name))
    return true;
  if (Log.PP.getLangOpts().CPlusPlus)
    return false;
  // C's isinf tells the sign too.
  return Macro.Name == "isinf" || Macro.Name.starts_with("__STDC_") ||
         (Log.isUsers(Macro.Definition->getDefinitionLoc()) &&
          usesOperatorWord(Macro));
}

/// Brings in the names of <atomic> that the program took from <stdatomic.h>.
static std::string atomicNames(const PreprocessorLog &Log,
                               const ASTContext &Context) {
  std::set<StringRef> Used;
  auto Use = [&](StringRef Name, SourceLocation Defined) {
    if (startsWithAny(Name, {"atomic_", "memory_order", "kill_dependency"}) &&
        !Log.isUsers(Defined))
      Used.insert(Name);
  };
  for (const MacroEvent &Macro : Log.Expansions)
    Use(Macro.Name, Macro.Definition->getDefinitionLoc());
  for (const Token &Word : Log.Tokens)
    if (Word.is(tok::identifier))
      for (const NamedDecl *Meant :
           Context.getTranslationUnitDecl()->lookup(Word.getIdentifierInfo()))
        Use(Meant->getName(), Meant->getLocation());
  std::string Text;
  for (StringRef Name : Used)
    Text += "using std::" + Name.str() + ";\n";
  return Text;
}

/// What stands in for one of the headers of isOnlyForC. The functions of
/// <complex.h> are declared where they are first used.
static std::string replacementOf(StringRef Header, const PreprocessorLog &Log,
                                 const ASTContext &Context) {
  if (Header == "stdatomic.h")
    return atomicNames(Log, Context);
  if (Header == "stdnoreturn.h")
    return "#define noreturn __attribute__((__noreturn__))\n";
  std::string Text = Header == "tgmath.h" ? "#include <math.h>\n" : "";
  return Text + "#define complex _Complex\n"
                "#define _Complex_I ((float _Complex){0.0f, 1.0f})\n"
                "#define I _Complex_I\n";
}

void convertDirectives(const PreprocessorLog &Log, const SystemNames &System,
                       const ASTContext &Context, TokenEdits &Edits,
                       Splices &Changes) {
  bool IsC = !Context.getLangOpts().CPlusPlus;
  Changes.spliceHeaders();
  for (const Inclusion &Included : Log.Inclusions)
    if (IsC && Included.IsSystem && isOnlyForC(Included.Name) &&
        Log.isUsers(Included.Hash) && !Included.IsNext)
      Changes.replace(Log.restOfDirective(Included.Hash),
                      replacementOf(Included.Name, Log, Context));

  for (const Condition &Tested : Log.Conditions)
    if (llvm::any_of(Tested.Names, [&](const TestedName &Name) {
          return mayDiffer(Log, System, Name);
        }))
      Changes.pin(Tested);

  for (const MacroEvent &Macro : Log.Definitions) {
    if (usesOperatorWord(Macro)) {
      Changes.replace(Log.restOfDirective(Macro.Where),
                      "PEMAP_EXPANDED_" + Macro.Name.str());
    } else if (System.isMacro(Macro.Name)) {
      StringRef Source =
          Log.Sources.getBufferData(Log.Sources.getFileID(Macro.Where));
      size_t Offset = Log.Sources.getFileOffset(Macro.Where);
      size_t Back = Offset - Source.rfind('#', Offset);
      Changes.insert(Macro.Where.getLocWithOffset(-static_cast<int>(Back)),
                     "#undef " + Macro.Name.str() + '\n');
    }
  }
  for (const MacroEvent &Macro : Log.Expansions)
    if (changesValue(Log, Macro))
      Edits.expand(Macro.Where);
}

std::string keepCodeGeneration(const PreprocessorLog &Log,
                               const SystemNames &System) {
  const LangOptions &Language = Log.PP.getLangOpts();
  std::pair<bool, StringRef> Flags[] = {
      {Language.CharIsSigned != System.isCharSigned(),
       Language.CharIsSigned ? "-fsigned-char" : "-funsigned-char"},
      {Language.ShortEnums, "-fshort-enums"},
      {Language.WCharSize == 2, "-fshort-wchar"},
      {Language.PackStruct != 0, "-fpack-struct"},
      {Language.OpenMP != 0, "-fopenmp"}};
  for (auto [IsSet, Flag] : Flags)
    if (IsSet)
      refuse(Log, Log.Sources.getLocForStartOfFile(Log.Sources.getMainFileID()),
             "a program built with " + Flag);
  return Language.isSignedOverflowDefined()
             ? "#pragma GCC optimize(\"wrapv\")\n"
             : "";
}

std::string renderCommandLine(const PreprocessorLog &Log,
                              const SystemNames &System,
                              const Splices &Changes) {
  std::string Text;
  for (const auto &[Flag, IsUndef] : Log.PP.getPreprocessorOpts().Macros) {
    auto [Head, Body] = StringRef(Flag).split('=');
    StringRef Name = Head.split('(').first;
    // Clang's driver adds reserved names of its own.
    if (Name.starts_with("__") &&
        llvm::none_of(Log.Expansions, [&](const MacroEvent &Macro) {
          return Macro.Name == Name;
        }))
      continue;
    if (IsUndef || System.isMacro(Name))
      Text += "#undef " + Name.str() + '\n';
    if (!IsUndef)
      Text += "#define " + Head.str() + ' ' +
              (Head == Flag ? "1" : Body.split('\n').first).str() + '\n';
  }
  for (const Inclusion &Included : Log.Inclusions) {
    // Only Clang needs its stand-ins for what nvcc has built in.
    if (Log.isUsers(Included.Hash) ||
        StringRef(Included.Name).contains("__clang_cuda") ||
        StringRef(Included.Name).ends_with("cuda_for_clang.h"))
      continue;
    if (Included.IsSystem)
      Text += "#include <" + Included.Name + ">\n";
    else if (Included.Entered.isValid())
      Text += Changes.render(Included.Entered);
  }
  return Text;
}

} // namespace pemap::rewrite
