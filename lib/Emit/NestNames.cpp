#include "NestNames.h"

#include "pemap/Frontend/Survey.h"

using namespace clang;

namespace pemap {

Passing passingOf(const Nest &Facts, const Capture &C) {
  const QualType Type = C.Variable->getType();
  const bool IsSimple = (Type->isRealType() &&
                         C.Variable->getASTContext().getTypeSize(Type) <= 64) ||
                        Type->isObjectPointerType();
  bool IsKept = false, MayStayUnset = Facts.Loops.empty();
  for (const Scalar &S : Facts.Scalars)
    if (S.Variable == C.Variable) {
      IsKept = IsKept || S.Result != Scalar::Dead;
      MayStayUnset = MayStayUnset || S.Result == Scalar::LastAssigned;
    }
  const bool IsInput =
      llvm::any_of(llvm::make_second_range(Facts.Inputs), [&](const Input &In) {
        return In.From && In.From->Base == C.Address;
      });
  if (C.Mode == Capture::Private && !IsKept && !C.Escapes && !IsInput)
    return Passing::Nothing;
  if (C.Variable->getStorageClass() == SC_Register)
    return IsSimple && !IsKept ? Passing::Value : Passing::Copy;
  // Copying a variable that has no value yet would draw a warning.
  const bool IsAssigned = llvm::is_contained(
      llvm::map_range(Facts.Scalars,
                      [](const Scalar &S) { return S.Variable; }),
      C.Variable);
  if (C.Escapes || !IsSimple || C.Mode == Capture::Memory ||
      (IsAssigned && MayStayUnset))
    return Passing::Address;
  return IsKept ? Passing::Copy : Passing::Value;
}

std::string passedType(QualType Type, const ASTContext &Context) {
  if (Type->isPointerType())
    return "void *";
  if (Type->isRealFloatingType())
    return Type.getCanonicalType().getUnqualifiedType().getAsString();
  const std::string Sign =
      Type->isUnsignedIntegerOrEnumerationType() ? "unsigned " : "";
  return Sign + (Context.getTypeSize(Type) > 32 ? "long" : "int");
}

std::vector<std::string> launcherTypes(const Nest &Facts,
                                       const ASTContext &Context) {
  std::vector<std::string> Types;
  for (const Capture &C : Facts.Captures)
    if (const Passing How = passingOf(Facts, C); How != Passing::Nothing)
      Types.push_back(How == Passing::Value
                          ? passedType(C.Variable->getType(), Context)
                          : "void *");
  Types.insert(Types.end(), extentsOf(Facts).size(), "long");
  return Types;
}

std::string titleOf(InputId Id, const Nest &Facts) {
  const Input &In = Facts.Inputs.at(Id);
  if (In.Kind == Input::Rows || In.Kind == Input::Values)
    return titleOf(In.Source, Facts) +
           (In.Kind == Input::Rows ? "_rows" : "_values");
  if (!In.From)
    return In.Variable ? In.Variable->getNameAsString() : "term";
  const std::string Base = titleOf(In.From->Base, Facts);
  return In.From->Member ? pathName(Base, *In.From->Member) : Base + "_element";
}

std::string operatorName(decltype(Reduction::Operator) Operator) {
  constexpr StringRef Names[] = {"Sum",      "Product",     "And",
                                 "Or",       "Xor",         "Least",
                                 "Greatest", "LeastNumber", "GreatestNumber"};
  return "pemap::" + Names[Operator].str();
}

std::string scatterArguments(const Scatter &Own, Definitions &Defs) {
  return Defs.declareMutable(Own.Updates.front().Target->getType()) + ", " +
         operatorName(Own.Updates.front().Operator);
}

SmallVector<unsigned> followersOf(unsigned Leader, const Nest &Facts) {
  SmallVector<unsigned> Followers;
  for (const auto [Index, S] : llvm::enumerate(Facts.Scalars))
    if (S.Result == Scalar::Follows && S.Leader == Leader)
      Followers.push_back(Index);
  return Followers;
}

bool fitsGpuScratch(StringRef Length, QualType Element,
                    const ASTContext &Context) {
  int64_t Count = 0;
  return !Length.getAsInteger(10, Count) &&
         Count * Context.getTypeSizeInChars(Element).getQuantity() <=
             MaxPrivateBytes;
}

std::vector<std::pair<Formula, QualType>> scratchOf(const Capture &C) {
  std::vector<std::pair<Formula, QualType>> All;
  All.reserve(C.Held.size());
  for (const HeldScratch &Own : C.Held)
    All.emplace_back(Own.Length, Own.Start.Type->getPointeeType());
  if (C.ScratchLength && All.empty())
    All.emplace_back(*C.ScratchLength, scratchElement(C));
  return All;
}

std::string pathText(const Part &Member, const NameTable &Identifiers) {
  std::string Text;
  for (const Part::Step &Step : Member.Path)
    Text += Step.Field ? "." + Identifiers.local(*Step.Field)
                       : "[" + std::to_string(Step.Index) + "]";
  return Text;
}

std::string pathName(StringRef Root, const Part &Member) {
  std::string Text = Root.str();
  for (const char C : spokenPath(Member))
    if (C != ']')
      Text += C == '.' || C == '[' ? '_' : C;
  return Text;
}

std::vector<std::pair<const VarDecl *, VariableExtent>>
extentsOf(const Nest &Facts) {
  std::vector<std::pair<const VarDecl *, VariableExtent>> All;
  for (const Capture &C : Facts.Captures)
    for (const VariableExtent &Extent : variableExtents(C.Variable->getType()))
      if (llvm::none_of(All, [&](const auto &Earlier) {
            return Earlier.second.Array->getSizeExpr() ==
                   Extent.Array->getSizeExpr();
          }))
        All.emplace_back(C.Variable, Extent);
  return All;
}

} // namespace pemap
