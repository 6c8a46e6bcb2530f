// The text inside a schedule's steps: its formulas, and the user's statements
// at given values of their counters.
#ifndef PEMAP_LIB_EMIT_LEAFPRINTER_H
#define PEMAP_LIB_EMIT_LEAFPRINTER_H

#include "NestNames.h"
#include "Printer.h"
#include "pemap/Schedule/Schedule.h"

namespace pemap {

/// Expressions of the user's, and what to print for them.
using Substitutes = std::map<const clang::Expr *, std::string>;
void substitute(Substitutes &Into, const Spellings &All,
                const std::string &Text);

class LeafPrinter {
public:
  /// Adds the parameters for the captures to \p Names.
  LeafPrinter(const Nest &Facts, NestNames &Names, Definitions &Defs,
              Surveyor &Surveys);

  /// What the schedule's function declares first.
  std::string start();

  /// Brings a coordinate into scope, until the next leave(), and names it.
  std::string enter(unsigned Coordinate);
  /// The same for each, as the parameters of a lambda.
  llvm::SmallVector<std::string> enter(const Axes &Box);
  size_t depth() const { return InScope.size(); }
  void leave(size_t Depth) { InScope.resize(Depth); }
  /// Lets \p Coordinate be printed as \p Text.
  void define(unsigned Coordinate, std::string Text);

  /// A name of ours, the same for each call with \p Wanted.
  std::string helper(llvm::StringRef Wanted);

  std::string formula(llvm::StringRef Rest,
                      llvm::ArrayRef<Formula> Counters = {});
  /// "{first, last}"
  std::string span(const Axis &Own);
  std::string box(const Axes &Box);

  /// "[=](parameters) {...}", with what \p Body needs of the captures.
  std::string lambda(llvm::ArrayRef<std::string> Parameters,
                     const std::string &Body, llvm::StringRef Result = "");

  /// From now on these temporaries are variables, which the result declares.
  std::string useRegisters(llvm::ArrayRef<unsigned> Temporaries);
  /// Makes a variable that exists already stand for one.
  void useRegister(unsigned Temporary, const std::string &Name);
  /// The temporary that \p Lvalue of \p Own is in, if it is.
  std::optional<unsigned> temporaryOf(const Instance &Own,
                                      const clang::Expr *Lvalue) const;

  /// The statements of \p Own, after the definitions that they use.
  std::string statements(const Instance &Own, const Substitutes &Instead = {});
  /// What \p Use makes of the text of \p Values, after the definitions that
  /// those use. It does not open a block.
  std::string
  expressions(const Instance &Own, llvm::ArrayRef<const clang::Expr *> Values,
              llvm::function_ref<std::string(llvm::ArrayRef<std::string>)> Use,
              const Substitutes &Instead = {});
  /// \p Body, with \p Run for each of its instances.
  std::string code(const Code &Body,
                   llvm::function_ref<std::string(const Instance &)> Run);
  std::string code(const Code &Body, const Substitutes &Instead = {});

  std::string typeOf(const clang::Expr &E) {
    return Defs.declareMutable(E.getType());
  }

  const Schedule &Plan;
  /// The pointer to the results, and each temporary in memory.
  std::string ResultsName;
  std::vector<std::string> TemporaryNames;

private:
  void nameVariables();
  void declareCapture(const Capture &C);
  std::string input(InputId Id);
  std::string placeOf(const Redirect &Place, const Instance &Own);
  std::string prepare(const Instance &Own,
                      llvm::ArrayRef<const clang::Stmt *> Roots,
                      const Substitutes &Instead);
  std::string copy(const Instance &Own);

  const Nest &Facts;
  NestNames &Names;
  Definitions &Defs;
  Surveyor &Surveys;
  Printer User;
  /// The names that a coordinate would hide, or be hidden by.
  llvm::StringSet<> Reserved;
  llvm::StringMap<std::string> Helpers;
  std::vector<std::string> InScope;
  std::map<unsigned, std::string> CoordinateNames, Registers;
  /// For captures that a lambda's constant copy would not serve: the name, and
  /// its declaration.
  std::vector<std::pair<std::string, std::string>> Preambles;
};

} // namespace pemap

#endif // PEMAP_LIB_EMIT_LEAFPRINTER_H
