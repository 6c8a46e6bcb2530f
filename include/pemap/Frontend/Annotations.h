// __download__, __readback__ and __share__.
#ifndef PEMAP_FRONTEND_ANNOTATIONS_H
#define PEMAP_FRONTEND_ANNOTATIONS_H

#include "clang/AST/Attr.h"
#include "clang/AST/Decl.h"

#include <optional>

namespace pemap {

enum class Annotation { Download, Readback, Share };

inline constexpr Annotation Annotations[] = {
    Annotation::Download, Annotation::Readback, Annotation::Share};

inline llvm::StringRef spellingOf(Annotation Kind) {
  if (Kind == Annotation::Share)
    return "__share__";
  return Kind == Annotation::Download ? "__download__" : "__readback__";
}

/// The parse sees each annotation as this attribute, which any declaration may
/// carry and which, unlike `annotate`, leaves no trace in the IR.
using AnnotationAttr = clang::ExternalSourceSymbolAttr;

/// Directives that define the annotations for the parse.
inline std::string annotationMacros() {
  std::string Text;
  for (const Annotation Kind : Annotations)
    Text += ("#undef " + spellingOf(Kind) + "\n#define " + spellingOf(Kind) +
             " __attribute__((__external_source_symbol__(defined_in = \"" +
             spellingOf(Kind) + "\")))\n")
                .str();
  return Text;
}

inline std::optional<Annotation> annotationOf(const AnnotationAttr &Attribute) {
  for (const Annotation Kind : Annotations)
    if (Attribute.getDefinedIn() == spellingOf(Kind))
      return Kind;
  return std::nullopt;
}

/// From any declaration of \p Declaration.
inline std::optional<Annotation> annotationOf(const clang::Decl &Declaration) {
  const auto *Attribute =
      Declaration.getMostRecentDecl()->getAttr<AnnotationAttr>();
  return Attribute ? annotationOf(*Attribute) : std::nullopt;
}

} // namespace pemap

#endif // PEMAP_FRONTEND_ANNOTATIONS_H
