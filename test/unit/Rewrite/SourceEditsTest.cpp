#include "pemap/Rewrite/SourceEdits.h"
#include "pemap/Rewrite/ReservedNames.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Tooling/Tooling.h"
#include "gmock/gmock.h"

using namespace clang;
using testing::HasSubstr;
using testing::Not;

namespace pemap {
namespace {

/// A parsed program, for a test to edit.
struct Program {
  SourceEdits &Edits;
  ASTContext &Context;

  const Stmt *statement(StringRef Function, unsigned Index) const {
    const auto *Found = Context.getTranslationUnitDecl()
                            ->lookup(&Context.Idents.get(Function))
                            .find_first<FunctionDecl>();
    return cast<CompoundStmt>(Found->getBody())->body_begin()[Index];
  }
};

using Editor = std::function<std::string(const Program &)>;

class EditAction : public ASTFrontendAction {
public:
  EditAction(const Editor &Edit, std::string &Out) : Edit(Edit), Out(Out) {}

private:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &Compiler,
                                                 StringRef) override {
    Edits.emplace(Compiler.getPreprocessor());
    return std::make_unique<ASTConsumer>();
  }
  void EndSourceFileAction() override {
    Out = Edit({*Edits, getCompilerInstance().getASTContext()});
  }

  const Editor &Edit;
  std::string &Out;
  std::optional<SourceEdits> Edits;
};

std::string edit(StringRef Source, const Editor &Edit,
                 const tooling::FileContentMappings &Headers = {},
                 const std::vector<std::string> &Flags = {"-w"},
                 StringRef Path = "/src/main.c") {
  std::string Out;
  EXPECT_TRUE(tooling::runToolOnCodeWithArgs(
      std::make_unique<EditAction>(Edit, Out), Source, Flags, Path, "clang",
      std::make_shared<PCHContainerOperations>(), Headers));
  return Out;
}

std::string host(const Program &Parsed) { return Parsed.Edits.renderHost(); }

TEST(SourceEdits, KeepsEveryByteButTheByteOrderMark) {
  EXPECT_EQ(edit("\xEF\xBB\xBF/* caf\xE9 */\r\nint x;", host, {}, {"-w"},
                 "/a \"b\"\xE9.c"),
            "#line 1 \"/a \\\"b\\\"\\351.c\"\n/* caf\xE9 */\r\nint x;\n");
}

TEST(SourceEdits, NestsWrapsByRangeAndThenByOrder) {
  EXPECT_THAT(
      edit("void f(int a) { a = 1; }",
           [](const Program &Parsed) {
             const auto *Store = cast<BinaryOperator>(Parsed.statement("f", 0));
             Parsed.Edits.replace(Store->getRHS()->getSourceRange(), "2");
             Parsed.Edits.wrap(Store->getRHS()->getSourceRange(), "R(", ")r");
             Parsed.Edits.wrap(Store->getLHS()->getSourceRange(), "L(", ")l");
             Parsed.Edits.wrap(Store->getSourceRange(), "A(", ")a");
             Parsed.Edits.wrap(Store->getSourceRange(), "B(", ")b");
             return host(Parsed);
           }),
      HasSubstr("{ A(B(L(a)l = R(2)r)b)a; }"));
}

TEST(SourceEdits, WrapsWholeMacrosOnly) {
  EXPECT_THAT(edit("#define SET(x) x = 1\nvoid f(int a) { SET(a); }",
                   [](const Program &Parsed) {
                     const auto *Store =
                         cast<BinaryOperator>(Parsed.statement("f", 0));
                     EXPECT_FALSE(Parsed.Edits.canWrap(
                         Store->getLHS()->getSourceRange()));
                     EXPECT_TRUE(Parsed.Edits.canWrap(Store->getSourceRange()));
                     Parsed.Edits.wrap(Store->getSourceRange(), "[", "]");
                     return host(Parsed);
                   }),
              HasSubstr("{ [SET(a)]; }"));
}

TEST(SourceEdits, KeepsTheLinesOfWhatItReplaces) {
  EXPECT_THAT(edit("void f(int a) { a =\n 1; }",
                   [](const Program &Parsed) {
                     Parsed.Edits.replace(
                         Parsed.statement("f", 0)->getSourceRange(), "g()");
                     return host(Parsed);
                   }),
              HasSubstr("{ g()\n; }"));
}

TEST(SourceEdits, SplicesHeadersOnlyIfOneIsEdited) {
  constexpr StringRef Source =
      "#include \"lib/a.h\"\n#include \"lib/b.h\"\nint z;\n";
  const tooling::FileContentMappings Headers = {
      {"/src/lib/a.h", "#include \"b.h\"\nvoid f(int a) { a = 1; }"},
      {"/src/lib/b.h", "#pragma once\nint y;\n"}};
  EXPECT_EQ(edit(Source, host, Headers),
            "#line 1 \"/src/main.c\"\n" + Source.str());
  EXPECT_EQ(edit(
                Source,
                [](const Program &Parsed) {
                  Parsed.Edits.wrap(Parsed.statement("f", 0)->getSourceRange(),
                                    "(", ")");
                  return host(Parsed);
                },
                Headers),
            "#line 1 \"/src/main.c\"\n"
            "#line 1 \"/src/lib/a.h\"\n"
            "#line 1 \"/src/lib/b.h\"\n\nint y;\n"
            "#line 1 \"/src/lib/a.h\"\n\nvoid f(int a) { (a = 1); }\n"
            "#line 1 \"/src/main.c\"\n\n\nint z;\n");
}

TEST(SourceEdits, MakesTheCommandLineExplicitInCuda) {
  std::string Out =
      edit("int x = N;",
           [](const Program &Parsed) {
             return Parsed.Edits.renderCuda(Parsed.Context);
           },
           {{"/src/first.h", "void *p; int *q(void) { return p; }\n"}},
           {"-DN=4", "-Uunix", "-include", "/src/first.h"});
  EXPECT_THAT(Out,
              HasSubstr("#define N 4\n#undef unix\n#line 1 \"/src/first.h\"\n"
                        "void *p; int *q(void) { return (int *)p; }\n"));
}

TEST(SourceEdits, RenamesAndConvertsAroundInsertedText) {
  EXPECT_THAT(
      edit("void f(int *new, void *p) { new = p; }",
           [](const Program &Parsed) {
             const auto *Store = cast<BinaryOperator>(Parsed.statement("f", 0));
             Parsed.Edits.wrap(Store->getSourceRange(),
                               "if (g(new, \"new\")) {} else ", "");
             Parsed.Edits.wrap(Store->getLHS()->getSourceRange(), "W(", ")");
             Parsed.Edits.wrap(Store->getRHS()->getSourceRange(), "R(", ")");
             return Parsed.Edits.renderCuda(Parsed.Context);
           }),
      HasSubstr("{ if (g(new_, \"new\")) {} else W(new_) = (int *)R(p); }"));
}

TEST(SourceEdits, ReplacesAPragmaInCuda) {
  std::string Out =
      edit("void f(void) {\n#pragma scop\n}", [](const Program &Parsed) {
        const SourceManager &Sources = Parsed.Context.getSourceManager();
        FileID Main = Sources.getMainFileID();
        Parsed.Edits.replace({Sources.translateLineCol(Main, 2, 1),
                              Sources.translateLineCol(Main, 2, 9)},
                             "enter();");
        return Parsed.Edits.renderCuda(Parsed.Context);
      });
  EXPECT_THAT(Out, HasSubstr("{\nenter();\n}"));
  EXPECT_THAT(Out, Not(HasSubstr("scop")));
}

TEST(ReservedNames, TellReservedFromGlobalFromFree) {
  for (StringRef Name : {"class", "xor", "threadIdx", "M_PI", "cudaMalloc"})
    EXPECT_TRUE(isReservedInCuda(Name)) << Name.str();
  for (StringRef Name : {"min", "float3", "make_uchar4", "rsqrtf", "dim3"}) {
    EXPECT_FALSE(isReservedInCuda(Name)) << Name.str();
    EXPECT_TRUE(isGlobalInCuda(Name)) << Name.str();
  }
  for (StringRef Name : {"n", "cuda", "float5", "classes", "M"})
    EXPECT_FALSE(isReservedInCuda(Name) || isGlobalInCuda(Name)) << Name.str();
}

} // namespace
} // namespace pemap
