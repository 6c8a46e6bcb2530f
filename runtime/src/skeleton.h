#ifndef PEMAP_RUNTIME_SKELETON_H
#define PEMAP_RUNTIME_SKELETON_H

#include "cost_model.h"
#include "settings.h"
#include "threads.h"

#include <functional>
#include <optional>

namespace pemap::runtime {

class Workspace;

/// How a nest runs whose iterations are not simply independent. It lives for
/// one offer.
class Skeleton {
public:
  /// Whether threads should still be used, now that more is known of the cost.
  using Judge = std::function<bool(const Overheads &)>;

  virtual ~Skeleton() = default;

  virtual Overheads overheads() const = 0;

  /// Nothing, with nothing changed, if it cannot.
  virtual std::optional<ThreadsOutcome>
  runOnThreads(const Judge &isWorthwhile) = 0;

  /// Called once the arrays have their places on the device. False declines.
  virtual bool prepareLaunches(Workspace & /*workspace*/) { return true; }
  /// Called when the last of the nest's launches is queued.
  virtual void finishLaunches(Workspace & /*workspace*/) {}

  /// The only target to try, or Auto.
  Target boundTo = Target::Auto;
  /// Whether this pass stores nothing, and another one follows.
  bool isRehearsal = false;
};

} // namespace pemap::runtime

#endif // PEMAP_RUNTIME_SKELETON_H
