// Which object a kernel's pointer belongs to. It need not lie inside: it may be
// the object's end, or have been moved back, as for subscripts from 1.
#ifndef PEMAP_RUNTIME_VARIABLES_TARGETS_H
#define PEMAP_RUNTIME_VARIABLES_TARGETS_H

#include "registry.h"

#include <functional>

namespace pemap::runtime {

struct GivenPointer {
  Address value;
  /// The variable that the launch makes it from, if any.
  const char *name;
  unsigned use;
  /// The kernel touches no other addresses through it.
  Range reach;
  /// Whether another pointer of the launch leads to this object.
  std::function<bool(const Object *)> isOperand;
};

struct Owner {
  Object *object = nullptr;
  /// Set if the pointer may as well belong to this one.
  Object *rival = nullptr;
};

Owner ownerOf(const GivenPointer &pointer, Registry &registry);

/// An object that a pointer in none may have been moved back from, unnoticed.
Object *objectJustAbove(Address pointer, Registry &registry);

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_VARIABLES_TARGETS_H
