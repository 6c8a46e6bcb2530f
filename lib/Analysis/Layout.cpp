#include "pemap/Analysis/Layout.h"

#include "pemap/Frontend/Cxx.h"

using namespace clang;

namespace pemap {
namespace {

constexpr size_t MaxParts = 32;

/// Whether its members each have bytes of their own, and a name.
bool hasMembers(QualType Type) {
  const auto *Class = Type->getAsCXXRecordDecl();
  return Type->isAnyComplexType() ||
         (Type->isRecordType() && !Type->isUnionType() &&
          (!Class || hasPlainLayout(*Class)));
}

bool collectParts(const ASTContext &Context, const Part &Whole,
                  std::vector<Part> &Parts) {
  const auto Descend = [&](QualType Type, int64_t Offset, Part::Step Step) {
    Part Inner{Type, Whole.Offset + Offset, Whole.Path};
    Inner.Path.push_back(Step);
    return collectParts(Context, Inner, Parts);
  };
  if (const auto *Array = Context.getAsConstantArrayType(Whole.Type)) {
    const QualType Element = Array->getElementType();
    const int64_t Stride = Context.getTypeSizeInChars(Element).getQuantity();
    return llvm::all_of(llvm::seq<int64_t>(Array->getSExtSize()), [&](auto I) {
      return Descend(Element, I * Stride, {nullptr, I});
    });
  }
  if (hasMembers(Whole.Type))
    return llvm::all_of(membersOf(Context, Whole.Type), [&](const Member &Own) {
      return !Own.Field->isBitField() &&
             Descend(Own.Type, Own.Offset, {Own.Field, 0});
    });
  Parts.push_back(Whole);
  return Whole.Type->isScalarType() && !Whole.Type->isMemberPointerType() &&
         Parts.size() <= MaxParts;
}

} // namespace

std::optional<int64_t> constantSize(const ASTContext &Context, QualType Type) {
  if (Type->isIncompleteType() || Type->isFunctionType() ||
      !Type->isConstantSizeType())
    return std::nullopt;
  return Context.getTypeSizeInChars(Type).getQuantity();
}

std::optional<Part> partAt(const ASTContext &Context, QualType Type,
                           int64_t Offset, int64_t Bytes) {
  Part Found{Type, Offset, {}};
  while (true) {
    const int64_t Size = constantSize(Context, Found.Type).value_or(0);
    if (Offset < 0 || Offset + Bytes > Size)
      return std::nullopt;
    if (const auto *Array = Context.getAsConstantArrayType(Found.Type)) {
      const int64_t Stride = Size / Array->getSExtSize();
      Found.Type = Array->getElementType();
      Found.Path.push_back({nullptr, Offset / Stride});
      Offset %= Stride;
      continue;
    }
    if (!hasMembers(Found.Type)) {
      if (Size != Bytes || Found.Type->isRecordType())
        return std::nullopt;
      return Found;
    }
    std::optional<Member> Holder;
    for (const Member &Own : membersOf(Context, Found.Type))
      if (Own.Offset <= Offset)
        Holder = Own;
    if (!Holder || Holder->Field->isBitField())
      return std::nullopt;
    Found.Type = Holder->Type;
    Found.Path.push_back({Holder->Field, 0});
    Offset -= Holder->Offset;
  }
}

std::string spokenPath(const Part &Member) {
  std::string Text;
  for (const Part::Step &Step : Member.Path)
    if (!Step.Field)
      Text += "[" + std::to_string(Step.Index) + "]";
    else if (!isUnspoken(*Step.Field))
      Text += "." + plainName(*Step.Field);
  return Text;
}

std::optional<std::vector<Part>> scalarParts(const ASTContext &Context,
                                             QualType Type) {
  std::vector<Part> Parts;
  if (!constantSize(Context, Type) ||
      !collectParts(Context, {Type, 0, {}}, Parts))
    return std::nullopt;
  return Parts;
}

} // namespace pemap
