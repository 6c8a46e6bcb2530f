#include "pemap/Analysis/Layout.h"

using namespace clang;

namespace pemap {
namespace {

constexpr size_t MaxParts = 32;

int64_t offsetOf(const ASTContext &Context, const FieldDecl &Field) {
  return static_cast<int64_t>(Context.getFieldOffset(&Field) / 8);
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
  if (const RecordDecl *Record = Whole.Type->getAsRecordDecl())
    return !Record->isUnion() &&
           llvm::all_of(Record->fields(), [&](const FieldDecl *Field) {
             return !Field->isBitField() &&
                    Descend(Field->getType(), offsetOf(Context, *Field),
                            {Field, 0});
           });
  if (Whole.Type->isAnyComplexType())
    return false;
  Parts.push_back(Whole);
  return Whole.Type->isScalarType() && Parts.size() <= MaxParts;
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
    const RecordDecl *Record = Found.Type->getAsRecordDecl();
    if (!Record) {
      if (Size != Bytes || Found.Type->isAnyComplexType())
        return std::nullopt;
      return Found;
    }
    const FieldDecl *Holder = nullptr;
    for (const FieldDecl *Field : Record->fields())
      if (offsetOf(Context, *Field) <= Offset)
        Holder = Field;
    if (!Holder || Holder->isBitField() || Record->isUnion())
      return std::nullopt;
    Found.Type = Holder->getType();
    Found.Path.push_back({Holder, 0});
    Offset -= offsetOf(Context, *Holder);
  }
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
